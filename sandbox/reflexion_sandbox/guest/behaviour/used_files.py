"""The files of the project that this process has imported or opened."""

from __future__ import annotations

import os
import sys
from types import ModuleType
from typing import Any

from ..places import project_path


class UsedFiles:
    def __init__(self) -> None:
        self._opened: list[Any] = []
        self._modules: set[str] = set()
        sys.addaudithook(self._audit)

    def take(self) -> list[str]:
        """Those since it was last asked."""
        opened, self._opened = self._opened, []
        imported = set(sys.modules) - self._modules
        self._modules |= imported
        files = [os.path.abspath(os.fsdecode(file)) for file in set(opened)]
        files += [file_of(sys.modules.get(name)) for name in imported]
        return list(filter(None, map(project_path, files)))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            self._opened.append(arguments[0])


def file_of(module: Any) -> str:
    # Plain attribute access would wake lazy modules.
    return str(vars(module).get("__file__") or "") if type(module) is ModuleType else ""
