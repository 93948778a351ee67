"""Writes a patch to the project: all of it, or none."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from reflexion_engine.errors import CannotRun
from reflexion_engine.patch import Patch


def apply_patch(root: Path, patch: Patch) -> None:
    root = root.resolve()
    targets = {change.path: (root / change.path).resolve() for change in patch.changes}
    staged: dict[str, Path] = {}
    try:
        for change in patch.changes:
            target = targets[change.path]
            current = target.read_bytes() if target.exists() else None
            if current != change.before_bytes() or not target.is_relative_to(root):
                raise CannotRun(
                    f"{change.path} changed during the run, so nothing was applied. Run it again."
                )
        # Everything that can run out of space happens before the first file is replaced.
        for change in patch.changes:
            target = targets[change.path]
            target.parent.mkdir(parents=True, exist_ok=True)
            staged[change.path] = target.with_name(f".{target.name}.{os.getpid()}.reflexion")
            _write_like(target, staged[change.path], change.after_bytes())
        for path, temporary in staged.items():
            temporary.replace(targets[path])
    except OSError as error:
        raise CannotRun(
            f"Could not write the patch: {error}. Mend that, or apply the diff with `git apply`."
        ) from None
    finally:
        for temporary in staged.values():
            temporary.unlink(missing_ok=True)


def _write_like(model: Path, path: Path, data: bytes) -> None:
    path.write_bytes(data)
    if model.exists():
        shutil.copymode(model, path)
        if hasattr(os, "chown"):
            with suppress(PermissionError):
                os.chown(path, model.stat().st_uid, model.stat().st_gid)
