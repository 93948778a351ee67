"""Empties the sandbox's private home and temporary folders between jobs."""

from __future__ import annotations

import os
import stat
from typing import Iterator


class TemporaryFolders:
    def __init__(self) -> None:
        self._folders = os.environ["REFLEXION_TEMPORARY"].split("\n")
        # Mount points, and the folders and links that lead to them.
        self._kept = {path: _identity(path) for top in self._folders for path in _walk(top)}

    def clean(self) -> bool:
        """Empty the folders, and say whether they are as they were at the start."""
        try:
            for folder in self._folders:
                self._clean(folder, self._kept[folder][0])
            return all(_identity(path) == identity for path, identity in self._kept.items())
        except (OSError, RecursionError):
            return False

    def _clean(self, path: str, device: int) -> None:
        status = os.lstat(path)
        if status.st_dev != device:
            return
        is_folder = stat.S_ISDIR(status.st_mode)
        if is_folder:
            if path not in self._kept:
                os.chmod(path, 0o700)
            for name in os.listdir(path):
                self._clean(os.path.join(path, name), device)
        if path not in self._kept:
            (os.rmdir if is_folder else os.unlink)(path)


def _walk(path: str, device: int | None = None) -> Iterator[str]:
    status = os.lstat(path)
    yield path
    if stat.S_ISDIR(status.st_mode) and device in (None, status.st_dev):
        for name in os.listdir(path):
            yield from _walk(os.path.join(path, name), status.st_dev)


def _identity(path: str) -> tuple[int, int, int]:
    status = os.lstat(path)
    return status.st_dev, status.st_ino, status.st_mode
