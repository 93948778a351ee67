"""The files of the project that this process has imported or opened."""

from __future__ import annotations

import os
import sys
from typing import Any

from ..loading.modules import imported_files
from ..places import project_path
from ..watching import audit


class UsedFiles:
    def __init__(self) -> None:
        self._opened: list[Any] = []
        self._modules: set[str] = set()
        audit.listen(["open"], self._on_open)

    def take(self) -> frozenset[str]:
        """The files that were used since the last call."""
        opened, self._opened = self._opened, []
        imported = set(sys.modules) - self._modules
        self._modules |= imported
        files = [os.path.abspath(os.fsdecode(file)) for file in set(opened)]
        files += [file for _, file in imported_files(list(imported))]
        return frozenset(filter(None, map(project_path, files)))

    def _on_open(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not isinstance(arguments[0], int):
            self._opened.append(arguments[0])
