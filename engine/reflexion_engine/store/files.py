"""Where stored files live, and how they are written: private, atomic, versioned and bounded."""

import contextlib
import hashlib
import json
import os
import re
import time
from pathlib import Path
from typing import Literal, TypeVar

from reflexion_engine.store.codec import decode, encode

Kind = Literal["cache", "data", "state"]
_Record = TypeVar("_Record")

_APPLICATION = "reflexion"
_MOST_PROJECTS = 50
_TEMPORARY = ".tmp"
_ABANDONED_SECONDS = 3600
_VERSION = re.compile(rb'\s*\{\s*"version":\s*(\d+)')
"""Matches the version, with which every format starts, now and later."""


def user_folder(kind: Kind) -> Path:
    """Our folder of this kind, which need not exist. Raises OSError if there is no home."""
    # platformdirs does not read the XDG variables on every platform.
    chosen = os.environ.get(f"XDG_{kind.upper()}_HOME", "")
    if os.path.isabs(chosen):
        return Path(chosen, _APPLICATION)
    import platformdirs

    try:
        folder = Path(getattr(platformdirs, f"user_{kind}_dir")(_APPLICATION, appauthor=False))
    except RuntimeError as error:
        raise FileNotFoundError(str(error)) from error
    if not folder.is_absolute():
        raise FileNotFoundError("there is no home folder")
    return folder


def project_folder(kind: Kind, topic: str, root: Path) -> Path:
    real = Path(os.path.realpath(root))
    digest = hashlib.sha256(os.fsencode(os.path.normcase(real))).hexdigest()[:16]
    label = re.sub(r"[^A-Za-z0-9_-]", "_", real.name)[:40]
    return user_folder(kind) / topic / f"{label}-{digest}"


def make_private_folder(folder: Path) -> None:
    """Creates a folder and its missing parents, all readable by the user alone."""
    if not folder.parent.exists():
        make_private_folder(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)


def create_private(path: Path, content: bytes, *, durable: bool = False) -> None:
    """Creates a file that only the user can read. Raises FileExistsError if there is one."""
    make_private_folder(path.parent)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def read_record(path: Path, kind: type[_Record], version: int) -> _Record | None:
    """The stored record, or None if the file is missing, damaged or of another version."""
    try:
        stored = json.loads(path.read_bytes())
        return decode(kind, stored) if stored["version"] == version else None
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return None


def write_record(path: Path, record: object, version: int) -> None:
    """Stores a record atomically. Raises OSError, also if the file is of a newer version."""
    if is_newer(path, version):
        raise FileExistsError(f"{path} is from a newer version of reflexion-lsp")
    temporary = path.with_name(f"{path.name}.{os.urandom(4).hex()}{_TEMPORARY}")
    try:
        content = json.dumps({"version": version} | encode(record)).encode()
        create_private(temporary, content, durable=True)
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def is_newer(path: Path, version: int) -> bool:
    try:
        with path.open("rb") as file:
            found = _VERSION.match(file.read(64))
    except OSError:
        return False
    return found is not None and int(found[1]) > version


def prune(folder: Path, version: int, most_files: int, most_bytes: int) -> None:
    """Keep the newest files that fit, always the newest of all, and those of newer versions."""
    remove_abandoned(folder)
    stored = [entry for entry in _newest_first(folder) if entry[0].suffix != _TEMPORARY]
    total = 0
    for rank, (path, status) in enumerate(stored):
        total += status.st_size
        if rank and (rank >= most_files or total > most_bytes) and not is_newer(path, version):
            with contextlib.suppress(OSError):
                path.unlink()


def prune_projects(topic_folder: Path, version: int) -> None:
    """Forget the projects that have gone longest without a run."""
    for folder, _ in _newest_first(topic_folder)[_MOST_PROJECTS:]:
        with contextlib.suppress(OSError):
            for path in folder.iterdir():
                if not is_newer(path, version):
                    path.unlink()
            folder.rmdir()


def remove_abandoned(folder: Path) -> None:
    """Remove what writers that crashed have left."""
    for path in folder.glob(f"*{_TEMPORARY}"):
        with contextlib.suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()


def _newest_first(folder: Path) -> list[tuple[Path, os.stat_result]]:
    entries = []
    for path in folder.iterdir():
        with contextlib.suppress(OSError):  # Another editor may be pruning too.
            entries.append((path, path.stat()))
    return sorted(entries, key=lambda entry: (entry[1].st_mtime_ns, entry[0].name), reverse=True)
