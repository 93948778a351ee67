"""What has been imported: what is safe to import ahead of time, and what missed the copy."""

from __future__ import annotations

import importlib
import os
import sys
import warnings
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import PathFinder
from typing import Iterable, Iterator

from ..places import COPY, GUEST, LIBRARIES, ORIGINAL, in_nested_library, is_within, project_path
from ..wire.tests import Imported, RootOrder, Survey
from .imports import LOADED_LOG

_STANDARD_LIBRARY = (
    *map(os.path.dirname, (os.__file__, os.path.realpath(os.__file__))),
    # The standard library's compiled part, on Windows.
    os.path.join(sys.base_prefix, "DLLs"),
    *(entry for entry in sys.path if entry.endswith("python{}{}.zip".format(*sys.version_info))),
)
_SOURCE_FOLDERS = ("", "src", "lib")
_ACT_ON_IMPORT = frozenset({"this", "antigravity", "__main__", "readline", "rlcompleter"})


def add_root(order: RootOrder) -> None:
    if order == "none":
        return
    sys.path.insert(len(sys.path) if order == "last" else 0, COPY)
    hidden = _hidden_in_root() if order == "over" else []
    for name in [name for name in sys.modules if name.partition(".")[0] in hidden]:
        del sys.modules[name]


def imported(root_order: RootOrder) -> Imported:
    loaded = frozenset([*LOADED_LOG.read(), *imported_at_start()])
    return Imported(loaded, frozenset(_bypassed(root_order in ("first", "over"))))


def survey(inherited: set[str]) -> Survey:
    """What the job has imported, beyond the modules that it inherited from its worker."""
    files = dict(imported_files([name for name in list(sys.modules) if name not in inherited]))
    new = [name for name in files if is_library(files[name])]
    return Survey(
        tuple(name for name in new if _is_runners(name, files[name])),
        tuple(name for name in new if not _is_runners(name, files[name])),
        _other_root_order(files),
    )


def preload(names: Iterable[str]) -> None:
    with warnings.catch_warnings(record=True):
        filters = list(warnings.filters)
        for name in names:
            if name.rpartition(".")[2] not in _ACT_ON_IMPORT:
                with suppress(Exception, SystemExit):
                    importlib.import_module(name)
        added = [entry for entry in warnings.filters if entry not in filters]
    warnings.filters[:0] = added  # type: ignore[index]
    sys.stdout.flush()  # Else each job would print what imports left in the buffer.


def has_imported_project() -> bool:
    """Whether a file that a patch or a later edit could change has been imported."""
    return bool(_imported_project_files())


@lru_cache(maxsize=None)
def imported_at_start() -> list[str]:
    """The project files that start-up imported. The first call must come before any job."""
    return [path for path in map(project_path, _imported_project_files()) if path]


def is_library(file: str) -> bool:
    return any(is_within(file, folder) for folder in LIBRARIES) and not _is_project(file)


def forget_project_listings() -> None:
    for entry in list(sys.path_importer_cache):
        if not is_library(entry):
            del sys.path_importer_cache[entry]


def _imported_project_files() -> list[str]:
    files = (file for _, file in imported_files(list(sys.modules)) if not is_library(file))
    return [file for file in files if _is_project(os.path.realpath(file))]


def imported_files(names: list[str]) -> Iterator[tuple[str, str]]:
    for name in names:
        # Plain attribute access would wake lazy modules.
        with suppress(AttributeError, TypeError):
            file = object.__getattribute__(sys.modules.get(name), "__dict__").get("__file__")
            if isinstance(file, str):
                yield name, file


def _is_project(file: str) -> bool:
    return any(
        is_within(file, root) and not in_nested_library(file, root) for root in (COPY, ORIGINAL)
    )


def is_standard(file: str) -> bool:
    return file.startswith(_STANDARD_LIBRARY) and "-packages" not in file


def _is_runners(name: str, file: str) -> bool:
    return is_standard(file) or name.startswith("_pytest.")


def _bypassed(root_first: bool) -> Iterator[str]:
    tops = {}
    for folder in _SOURCE_FOLDERS[0 if root_first else 1 :]:
        with suppress(OSError):
            names = os.listdir(os.path.join(COPY, folder))
            tops.update({os.path.splitext(name)[0]: folder for name in names})
    for name, file in imported_files([n for n in list(sys.modules) if n.partition(".")[0] in tops]):
        file = os.path.realpath(file)
        if COPY != ORIGINAL and is_within(file, ORIGINAL) and _is_project(file):
            if not is_within(file, COPY):
                yield os.path.relpath(file, ORIGINAL).replace(os.sep, "/")
            continue
        top = name.partition(".")[0]
        if _is_project(file) or is_standard(file) or is_within(file, GUEST):
            continue
        ending = "/__init__.py" if file.endswith("__init__.py") else ".py"
        path = f"{tops[top]}/{name.replace('.', '/')}{ending}".lstrip("/")
        if os.path.isfile(os.path.join(COPY, path)):
            yield path


def _other_root_order(files: dict[str, str]) -> RootOrder | None:
    """Another place for the root on `sys.path`, if a module there shares a library's name."""
    if any(_hides_library(name, file) for name, file in files.items()):
        return "last"
    return "over" if _hidden_in_root() else None


def _hidden_in_root() -> list[str]:
    """The root's modules, such as a `calendar.py`, whose names Python's own have taken."""
    names = [name[: -len(".py")] for name in os.listdir(COPY) if name.endswith(".py")]
    return [name for name, file in imported_files(names) if is_standard(file)]


def _hides_library(name: str, file: str) -> bool:
    """Whether only `python -m pytest`, which puts the root first, would import this file."""
    stem = COPY + os.sep + name
    if file not in (f"{stem}.py", f"{stem}{os.sep}__init__.py"):
        return False
    other = PathFinder.find_spec(name, [entry for entry in sys.path if entry not in ("", COPY)])
    return other is not None and other.origin not in (None, file)
