"""Settings, from `GRIDWARD_*` environment variables. The defaults need no other server."""

from enum import StrEnum
from pathlib import Path

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from gridward.errors import InvalidInputError
from gridward.wire.credentials import Credentials


class LogFormat(StrEnum):
    """Of each line of the log."""

    TEXT = "text"
    JSON = "json"


class Settings(BaseSettings):
    """docs/operations.md describes each of these."""

    model_config = SettingsConfigDict(env_prefix="GRIDWARD_", env_ignore_empty=True, frozen=True)

    home: Path = Path("~/.gridward")
    database_url: SecretStr | None = None
    s3_endpoint: str | None = None
    s3_bucket: str = "gridward"
    s3_access_key: str = ""
    s3_secret_key: SecretStr = SecretStr("")
    s3_tls: bool = True
    simulation_address: str | None = None
    training_address: str | None = None
    inference_address: str | None = None
    cascade_address: str | None = None
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    tls_ca_file: Path | None = None
    tls_client_ca_file: Path | None = None
    access_file: Path | None = None
    token: SecretStr = SecretStr("")
    token_file: Path | None = None
    max_calls: int = Field(default=256, ge=1)
    max_streams: int = Field(default=1000, ge=1)
    max_transfers: int = Field(default=8, ge=1)
    max_queued_jobs: int = Field(default=1000, ge=1)
    stall_timeout_s: float = Field(default=60.0, gt=0)
    shutdown_grace_s: float = Field(default=20.0, ge=0)
    ray_address: str | None = Field(default=None, pattern=r"^[\w.:\[\]-]+:\d+$")
    ray_cpus: int | None = Field(default=None, ge=1)
    log_format: LogFormat = LogFormat.TEXT
    job_lease_s: float = Field(default=30.0, ge=1)
    job_max_failures: int = Field(default=3, ge=1)

    @classmethod
    def from_environment(cls) -> "Settings":
        """Read the settings, naming any variable that is wrong but never its value."""
        try:
            return cls()
        except ValidationError as error:
            first = error.errors()[0]
            raise InvalidInputError(
                f"GRIDWARD_{str(first['loc'][0]).upper()}: {first['msg']}"
            ) from None

    @property
    def credentials(self) -> Credentials:
        """What this process presents and trusts when it calls a service."""
        return Credentials(
            token=self.token.get_secret_value(),
            token_file=self.token_file,
            ca_file=self.tls_ca_file,
            cert_file=self.tls_cert_file,
            key_file=self.tls_key_file,
        )

    def without_credentials(self) -> "Settings":
        """For services that call only each other."""
        files = dict.fromkeys(("token_file", "tls_ca_file", "tls_cert_file", "tls_key_file"))
        return self.model_copy(update={**files, "token": SecretStr("")})

    @property
    def folder(self) -> Path:
        """`home`, made if need be, and private to its owner because grid models are sensitive."""
        folder = self.home.expanduser().absolute()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder
