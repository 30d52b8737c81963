"""Where files lie, by their SHA-256: a local folder, or an S3-compatible bucket."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Protocol

from assistant.service.settings import ServiceSettings


class Storage(Protocol):
    """A missing file raises FileNotFoundError, and storage that cannot be reached StorageDown."""

    def put(self, sha256: str, source: Path) -> None:
        """Take over `source`, which lies in the data folder. Nobody ever sees half a file."""

    def fetch(self, sha256: str, destination: Path) -> None: ...

    def open(self, sha256: str) -> BinaryIO: ...

    def exists(self, sha256: str) -> bool: ...

    def delete(self, sha256: str) -> None: ...

    def older_than(self, moment: float) -> Iterator[str]: ...

    def is_reachable(self) -> bool:
        """Answers within seconds."""


class LocalStorage:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def path(self, sha256: str) -> Path:
        return self._folder / sha256

    def put(self, sha256: str, source: Path) -> None:
        _sync(source)
        source.chmod(0o444)
        source.replace(self.path(sha256))
        _sync(self._folder)

    def fetch(self, sha256: str, destination: Path) -> None:
        # A copy, since ONNX refuses external data that is a link of either kind.
        shutil.copyfile(self.path(sha256), destination)

    def open(self, sha256: str) -> BinaryIO:
        return self.path(sha256).open("rb")

    def exists(self, sha256: str) -> bool:
        return self.path(sha256).exists()

    def delete(self, sha256: str) -> None:
        self.path(sha256).unlink(missing_ok=True)

    def older_than(self, moment: float) -> Iterator[str]:
        for path in self._folder.iterdir():
            try:
                if path.stat().st_mtime < moment:
                    yield path.name
            except FileNotFoundError:
                continue

    def is_reachable(self) -> bool:
        return True


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def open_storage(settings: ServiceSettings) -> Storage:
    if settings.s3_bucket:
        from assistant.service.s3 import S3Storage

        return S3Storage(settings.s3_bucket, settings.s3_endpoint_url)
    return LocalStorage(settings.data_dir / "files")
