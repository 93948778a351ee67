"""Writes a patch to the project: all of it, or none.

Each file is written in place. Replacing it would cut its hard links, and lose its owner and
extended attributes.
"""

import os
import stat
from contextlib import ExitStack, suppress
from io import FileIO
from pathlib import Path

from reflexion_engine.errors import CannotRun
from reflexion_engine.patch import FileChange, Patch


def is_read_only(path: Path) -> bool:
    """Whether a file may not be written. Its mode counts too, since root can write anything."""
    try:
        return not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK))
    except OSError:
        return False


def check_patch(root: Path, patch: Patch) -> None:
    """Raises CannotRun unless each file may be written, and is what the patch was made from."""
    for change in patch.changes:
        path = (root / change.path).resolve()
        try:
            current = path.read_bytes() if path.exists() else None
        except OSError as error:
            raise _not_written(error) from None
        if current != change.before_bytes() or not path.is_relative_to(root.resolve()):
            raise CannotRun(
                f"{change.path} changed during the run, so nothing was applied. Run it again."
            )
        if is_read_only(path):
            raise CannotRun(
                f"{change.path} is read-only, so nothing was applied. "
                "Make it writable, then run this again."
            )


def apply_patch(root: Path, patch: Patch) -> None:
    """Write the patch, or put every file back and raise CannotRun."""
    check_patch(root, patch)
    try:
        with ExitStack() as closing, ExitStack() as undoing:
            files = [_open(root, change, closing, undoing) for change in patch.changes]
            for file, change in zip(files, patch.changes, strict=True):
                undoing.callback(_put_back, file, change.before_bytes() or b"")
                _overwrite(file, change.after_bytes())
            # No file shrinks until all are written, so that going back needs no free space.
            for file in files:
                file.truncate()
            undoing.pop_all()
    except OSError as error:
        raise _not_written(error) from None


def _open(root: Path, change: FileChange, closing: ExitStack, undoing: ExitStack) -> FileIO:
    path = (root / change.path).resolve()
    if change.before is not None:
        closing.callback(_keep_mode, path, path.stat().st_mode)
        return closing.enter_context(FileIO(path, "r+"))
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir()
            undoing.callback(folder.rmdir)
    file = closing.enter_context(FileIO(path, "x"))
    undoing.callback(path.unlink)
    undoing.callback(file.close)  # Windows cannot delete an open file.
    return file


def _overwrite(file: FileIO, data: bytes) -> None:
    file.seek(0)
    while data:
        data = data[file.write(data) :]
    os.fsync(file.fileno())  # Some file systems report a full disk only now.


def _put_back(file: FileIO, data: bytes) -> None:
    try:
        _overwrite(file, data)
        file.truncate()
    except OSError as error:
        raise CannotRun(
            f"Could not write the patch, nor put {file.name} back: {error}. Restore that file."
        ) from None


def _keep_mode(path: Path, mode: int) -> None:
    """Restore a file's mode, since writing clears the set-user and set-group bits."""
    with suppress(OSError):
        if path.stat().st_mode != mode:
            path.chmod(stat.S_IMODE(mode))


def _not_written(error: OSError) -> CannotRun:
    return CannotRun(
        f"Could not write the patch: {error}. Mend that, or apply the diff with `git apply`."
    )
