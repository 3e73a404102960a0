"""Blobs as objects in MinIO or any other S3."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager

import urllib3
from minio import Minio
from minio.error import MinioException, S3Error
from minio.helpers import MAX_PART_SIZE

from gridward.errors import InvalidInputError, UnavailableError
from gridward_services.runtime.artifacts import Blob
from gridward_services.runtime.outage import OutageError
from gridward_services.runtime.settings import Settings


class Bucket:
    """One bucket, which is made if it does not exist."""

    def __init__(self, settings: Settings) -> None:
        self._name = settings.s3_bucket
        # The client's own defaults would wait five minutes for a dead server, five times.
        http = urllib3.PoolManager(
            timeout=urllib3.Timeout(connect=5, read=60),
            retries=urllib3.Retry(
                total=3, backoff_factor=0.2, status_forcelist=[500, 502, 503, 504]
            ),
            maxsize=10,
        )
        try:
            self._client = Minio(
                settings.s3_endpoint or "",
                access_key=settings.s3_access_key,
                secret_key=settings.s3_secret_key.get_secret_value(),
                secure=settings.s3_tls,
                http_client=http,
            )
            with _translated(unless="BucketAlreadyOwnedByYou"):
                if not self._client.bucket_exists(self._name):
                    self._client.make_bucket(self._name)
        except ValueError as error:
            raise InvalidInputError(
                f"GRIDWARD_S3_ENDPOINT must be host:port, and GRIDWARD_S3_BUCKET a bucket: {error}"
            ) from None

    def write(self, key: str, data: bytes) -> None:
        # In one part, because the parts of a writer that dies stay behind where no listing shows.
        with _translated():
            self._client.put_object(
                self._name, key, io.BytesIO(data), len(data), part_size=MAX_PART_SIZE
            )

    def read(self, key: str) -> bytes | None:
        with (
            _translated(unless="NoSuchKey"),
            self._client.get_object(self._name, key) as reply,
        ):
            return bytes(reply.read())
        return None

    def list_under(self, prefix: str) -> Iterator[Blob]:
        with _translated():
            for item in self._client.list_objects(self._name, f"{prefix}/", recursive=True):
                written_at_s = item.last_modified.timestamp() if item.last_modified else math.inf
                yield Blob(str(item.object_name), item.size or 0, written_at_s)

    def delete(self, key: str) -> None:
        with _translated():
            self._client.remove_object(self._name, key)

    def delete_under(self, prefix: str) -> None:
        for blob in self.list_under(prefix):
            self.delete(blob.key)


@contextmanager
def _translated(unless: str = "") -> Iterator[None]:
    """Translate the client's errors, which cannot be pickled. The S3 code `unless` is ignored."""
    try:
        yield
    except S3Error as error:
        if error.code != unless:
            cause = f"{error.code}: {error.message}"
            raise UnavailableError(f"the artifact store refused: {cause}") from None
    except (MinioException, urllib3.exceptions.HTTPError) as error:
        raise OutageError(f"the artifact store is unavailable: {error}") from None
