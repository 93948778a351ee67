"""Makes imports reach the copy, and notes which patched files are executed.

This runs at the start of every Python process in the sandbox, those that tests start included.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

from ..places import (
    COPY,
    GUEST,
    GUEST_PACKAGE,
    INSTALLED,
    MAIN_CHECKOUT,
    ORIGINAL,
    in_nested_library,
    is_within,
    project_path,
)
from ..watching import audit
from ..watching.logs import Log
from ..watching.opened import OPENED_VARIABLE, note_opened_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Sequence

PATCHED_VARIABLE = "REFLEXION_PATCHED"
"""The patched paths, one a line."""
LOADED_LOG = Log("loaded")
_REDIRECTED = [root for root in (ORIGINAL, MAIN_CHECKOUT) if root and root != COPY]


def start() -> None:
    """Redirect imports, and start what the job wants recorded. Our `sitecustomize` calls this."""
    if _REDIRECTED or INSTALLED:
        sys.path[:] = [in_copy(entry) for entry in sys.path]
        _Redirect().install()
        _forget_originals()
    note_patched_files()
    if OPENED_VARIABLE in os.environ:
        note_opened_files()
    if scope := os.environ.get("REFLEXION_ACCESSES"):
        from ..watching.accesses import AccessLog

        AccessLog().watch(sees_all=scope == "all", is_job=False)
    if "REFLEXION_LINES" in os.environ:
        from ..watching.tracer import trace_subprocess

        trace_subprocess()
    _run_hidden_sitecustomize()


def note_patched_files() -> None:
    """Log each patched file that runs. The copy holds no bytecode, so its name is proof enough."""
    awaited = set(os.environ.get(PATCHED_VARIABLE, "").split("\n")) - {""}

    def on_exec(event: str, arguments: tuple[Any, ...]) -> None:
        if awaited:
            path = project_path(getattr(arguments[0], "co_filename", ""))
            if path in awaited:
                awaited.remove(path)
                LOADED_LOG.append(f"{path}")

    if awaited:
        audit.listen(["exec"], on_exec)


def in_copy(path: str) -> str:
    """The copy's counterpart of a path in the real project; any other path as it is."""
    if not _REDIRECTED or not isinstance(path, str) or not os.path.isabs(path):
        return path
    real = os.path.realpath(path)
    root = next((root for root in _REDIRECTED if is_within(real, root)), None)
    if root is None or is_within(real, COPY) or in_nested_library(real, root):
        return path
    return COPY + real[len(root) :]


class _Redirect:
    """Asks the other finders, then moves their answer into the copy."""

    def __init__(self) -> None:
        self._find_on_path = PathFinder.find_spec
        self._asking: set[str] = set()

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        # pytest's assertion hook goes ahead of every finder, and calls this one directly.
        setattr(PathFinder, "find_spec", staticmethod(self._find_in_copy))  # noqa: B010

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: Any = None
    ) -> ModuleSpec | None:
        if name in self._asking:
            return None
        self._asking.add(name)
        try:
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                find = getattr(finder, "find_spec", None)
                spec = find(name, path, target) if find else None
                if spec is not None:
                    return spec if finder is PathFinder else _moved(spec)
            return None
        finally:
            self._asking.discard(name)

    def _find_in_copy(
        self, name: str, path: Sequence[str] | None = None, target: Any = None
    ) -> ModuleSpec | None:
        entries = sys.path if path is None else path
        if any(is_within(str(entry), root) for entry in entries for root in _REDIRECTED):
            path = [in_copy(entry) for entry in entries]
        spec = self._find_on_path(name, path, target)
        return spec and _moved(spec, installed_only=True)


def _moved(spec: ModuleSpec, installed_only: bool = False) -> ModuleSpec:
    folders = spec.submodule_search_locations
    if not spec.has_location or not spec.origin:
        if folders:
            moved = [_source_of(folder) or in_copy(folder) for folder in folders]
            if moved != list(folders):
                kept = [folder for folder in folders if _source_of(folder)]
                spec.submodule_search_locations = moved + kept
        return spec
    source = _source_of(spec.origin)
    origin = source or (spec.origin if installed_only else in_copy(spec.origin))
    if origin == spec.origin:
        return spec
    from importlib.util import spec_from_file_location

    found = spec_from_file_location(spec.name, origin) or spec
    if source and folders and found.submodule_search_locations is not None:
        # Extensions and generated modules may exist in the installed package alone.
        found.submodule_search_locations.extend(folders)
    return found


def _source_of(path: str) -> str | None:
    for installed, source in INSTALLED.items():
        if is_within(path, installed) and os.path.exists(source + path[len(installed) :]):
            return source + path[len(installed) :]
    return None


def _forget_originals() -> None:
    """Drop the real project's modules, which `.pth` files may have imported before we ran."""
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        is_ours = name.partition(".")[0] in (GUEST_PACKAGE, "sitecustomize")
        if isinstance(file, str) and not is_ours and (_source_of(file) or in_copy(file) != file):
            del sys.modules[name]


def _run_hidden_sitecustomize() -> None:
    ours = os.path.dirname(GUEST)
    sys.path[:] = [entry for entry in sys.path if entry != ours]
    spec = PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
