"""Sizes that the client and the services agree on."""

from collections.abc import Iterator

MAX_MESSAGE_BYTES = 64 * 2**20
MAX_BATCH_WINDOWS = 100_000
MAX_STREAM_PMUS = 50_000
CHUNK_BYTES = 2**20


def chunks(data: bytes) -> Iterator[bytes]:
    """A file in pieces that fit any gRPC client's default limit. An empty file is one piece."""
    for start in range(0, max(len(data), 1), CHUNK_BYTES):
        yield data[start : start + CHUNK_BYTES]
