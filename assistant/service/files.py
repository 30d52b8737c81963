"""Users' files: taken in as a stream, kept by hash while something holds them, and then removed."""

import errno
import hashlib
import logging
import shutil
import tempfile
import threading
import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from assistant.intake import sniff
from assistant.service.logs import mask_file
from assistant.service.records import StoredFile
from assistant.service.refusals import DiskFull, StorageDown, TooLarge
from assistant.service.settings import MB, ServiceSettings
from assistant.service.storage import LocalStorage, open_storage
from assistant.service.store import Store
from diagnoses.errors import BadInput

log = logging.getLogger(__name__)

NO_ROOM_ERRNOS = (errno.ENOSPC, errno.EDQUOT)
_NAME_BYTES = 240
_ROOM_CHECK_BYTES = 16 * MB
# A worker stores its files a while before the server hears of them.
_STRAY_SECONDS = 24 * 3600
# The owner of files that were let go while storage was down. Its holds keep nothing: they are a reminder.
_REMOVAL = "removal"


def safe_name(name: str) -> str:
    """The last part of a name, changed as little as can be: a model finds its external data by name."""
    last = name.replace("\\", "/").rpartition("/")[2]
    last = "".join(c for c in last if unicodedata.category(c) not in ("Cc", "Cf", "Cs", "Zl", "Zp")).strip()
    if len(last.encode()) > _NAME_BYTES:
        suffix = PurePosixPath(last).suffix[:10]
        last = last.encode()[: _NAME_BYTES - len(suffix.encode())].decode(errors="ignore") + suffix
    return last if last.strip(".") else "upload"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def refusing_when_full() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM_ERRNOS:
            raise DiskFull from error
        raise


class Files:
    def __init__(self, settings: ServiceSettings, store: Store) -> None:
        self.settings = settings
        self.storage = open_storage(settings)
        self.scratch = settings.data_dir / "incoming"
        self.scratch.mkdir(exist_ok=True)
        self.reachable = True
        """As `probe` last found the storage. While it is not, nothing waits for it to time out."""
        self._store = store
        # Keeps a file from being removed between a new hold on it and the look at whether it is there.
        self._removal = threading.Lock()

    def probe(self) -> None:
        self.reachable = self.storage.is_reachable()
        if self.reachable and self._awaiting_removal():
            self.drop(_REMOVAL)

    def check_reachable(self) -> None:
        if not self.reachable:
            raise StorageDown

    def store(self, name: str, chunks: Iterable[bytes], *, owner: str) -> StoredFile:
        with self.upload(name, owner=owner) as upload:
            for chunk in chunks:
                upload.write(chunk)
            return upload.finish()

    @contextmanager
    def upload(self, name: str, *, owner: str) -> Iterator["Upload"]:
        self.check_room()
        self.check_reachable()
        with refusing_when_full(), tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            path = Path(folder) / safe_name(name)
            with path.open("wb") as file:
                yield Upload(self, path, file, owner)

    @contextmanager
    def local(self, file: StoredFile) -> Iterator[Path]:
        """A path to read the file from, which does not bear its name."""
        if isinstance(self.storage, LocalStorage):
            yield self.storage.path(file.sha256)
            return
        self.check_reachable()
        with refusing_when_full(), tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            path = Path(folder) / file.sha256
            self.storage.fetch(file.sha256, path)
            yield path

    def exists(self, file: StoredFile) -> bool:
        return self._held(file.sha256)

    def has_room(self, size: int = 0) -> bool:
        return shutil.disk_usage(self.scratch).free - size >= self.settings.min_free_mb * MB

    def check_room(self, size: int = 0) -> None:
        if not self.has_room(size):
            raise DiskFull

    def hold(self, owner: str, hashes: Iterable[str], expires: float | None = None) -> None:
        """Hold files that nothing may hold yet. Those that are in storage after this stay there."""
        with self._removal:
            self._add_holds(owner, hashes, expires)

    def require(self, files: Iterable[StoredFile]) -> None:
        for file in files:
            if not self.exists(file):
                raise BadInput(f"{file.name} has expired or was deleted. Send it again.")

    def share(self, owner: str, files: Sequence[StoredFile], expires: float | None = None) -> None:
        """Hold files that were stored before."""
        with self._store.transaction():
            self.require(files)
            self._add_holds(owner, [file.sha256 for file in files], expires)

    def release(self, owner: str) -> list[str]:
        """Let go of an owner's files. Pass the result to `collect` once the transaction is committed."""
        with self._store.transaction() as db:
            return [
                row[0] for row in db.execute("DELETE FROM holds WHERE owner = ? RETURNING sha256", [owner])
            ]

    def drop(self, owner: str) -> None:
        self.collect(self.release(owner))

    def collect(self, hashes: Iterable[str]) -> None:
        """Remove those of the files that nothing holds."""
        unique = set(hashes)
        try:
            for sha256 in unique:
                with self._removal:
                    if not self._held(sha256):
                        self.check_reachable()
                        self.storage.delete(sha256)
        except StorageDown:
            if not self._awaiting_removal():
                log.warning("Storage is down; unused files are removed when it is back.")
            with suppress(DiskFull):  # Then they go as strays.
                self._add_holds(_REMOVAL, unique, None)

    def expire(self, now: float) -> None:
        with self._store.transaction() as db:
            freed = db.execute("DELETE FROM holds WHERE expires <= ? RETURNING sha256", [now]).fetchall()
        self.collect(row[0] for row in freed)

    def collect_strays(self, now: float) -> None:
        """Remove what a crash left in storage with no hold on it."""
        self.collect(self.storage.older_than(now - _STRAY_SECONDS))

    def clear_scratch(self) -> None:
        for folder in self.scratch.iterdir():
            shutil.rmtree(folder, ignore_errors=True)

    def _add_holds(self, owner: str, hashes: Iterable[str], expires: float | None) -> None:
        with self._store.transaction() as db:
            db.conn.executemany(
                "INSERT OR REPLACE INTO holds (owner, sha256, expires) VALUES (?, ?, ?)",
                [(owner, sha256, expires) for sha256 in hashes],
            )

    def _held(self, sha256: str) -> bool:
        holds = self._store.db.execute(
            "SELECT 1 FROM holds WHERE sha256 = ? AND owner != ?", [sha256, _REMOVAL]
        )
        return bool(holds.fetchone())

    def _awaiting_removal(self) -> bool:
        return bool(self._store.db.execute("SELECT 1 FROM holds WHERE owner = ?", [_REMOVAL]).fetchone())


class Upload:
    """One file on its way in. Nothing is kept unless `finish` is called."""

    def __init__(self, files: Files, path: Path, file: BinaryIO, owner: str) -> None:
        self.size = 0
        self._files = files
        self._path = path
        self._file = file
        self._owner = owner
        self._hash = hashlib.sha256()
        self._checked = 0

    def write(self, chunk: bytes) -> None:
        self.size += len(chunk)
        limit = self._files.settings.max_upload_mb
        if self.size > limit * MB:
            raise TooLarge(f"{self._path.name} is over this server's limit of {limit} MB.")
        if self.size - self._checked >= _ROOM_CHECK_BYTES:
            self._files.check_room(len(chunk))
            self._checked = self.size
        self._hash.update(chunk)
        with refusing_when_full():
            self._file.write(chunk)

    def finish(self) -> StoredFile:
        with refusing_when_full():
            self._file.close()
            self._files.check_room()
            kind = sniff(self._path)
            masked = mask_file(self._path, kind)
            stored = StoredFile(
                name=self._path.name,
                sha256=sha256_of(self._path) if masked else self._hash.hexdigest(),
                size=self._path.stat().st_size,
                kind=kind,
            )
            files = self._files
            files.hold(self._owner, [stored.sha256], time.time() + files.settings.retention_seconds)
            if not files.storage.exists(stored.sha256):
                files.storage.put(stored.sha256, self._path)
        return stored
