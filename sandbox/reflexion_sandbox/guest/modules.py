"""What has been imported: what is safe to import ahead of time, and what missed the copy."""

from __future__ import annotations

import importlib
import os
import sys
import warnings
from contextlib import suppress
from importlib.machinery import PathFinder
from typing import Iterable, Iterator

from .places import COPY, GUEST, LIBRARIES, ORIGINAL, in_nested_library, is_within
from .wire import Message

LOADED_LOG = os.environ.get("REFLEXION_LOADED", "")
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_SOURCE_FOLDERS = ("", "src", "lib")
_ACT_ON_IMPORT = frozenset({"this", "antigravity", "__main__", "readline", "rlcompleter"})


def reached(root_first: bool) -> Message:
    """The patched files that have run, and the project's files that something else stands in for."""
    try:
        with open(LOADED_LOG, "rb") as file:
            loaded = os.fsdecode(file.read(1 << 20)).splitlines()
    except OSError:
        loaded = []
    return {"loaded": loaded, "bypassed": sorted(_bypassed(dict(_files()), root_first))}


def survey(before: set[str]) -> Message:
    """`before` are the modules that the job inherited from its worker."""
    files = dict(_files())
    new = [name for name in files if name not in before and _is_library(files[name])]
    own = [name for name in new if _is_standard(files[name]) or name.startswith("_pytest.")]
    return {
        "standard_modules": own,
        "library_modules": [name for name in new if name not in own],
        "root_hides_library": any(_hides_library(name, files[name]) for name in files),
    }


def preload(names: Iterable[str]) -> None:
    with warnings.catch_warnings(record=True):
        filters = list(warnings.filters)
        for name in names:
            if name.rpartition(".")[2] not in _ACT_ON_IMPORT:
                with suppress(Exception, SystemExit):
                    importlib.import_module(name)
        added = [entry for entry in warnings.filters if entry not in filters]
    warnings.filters[:0] = added  # type: ignore[index]


def is_pure() -> bool:
    """Whether no file that a patch or a later edit could change has been imported."""
    return not any(_is_project(file) for _, file in _files())


def forget_project_listings() -> None:
    for entry in list(sys.path_importer_cache):
        if not _is_library(entry):
            del sys.path_importer_cache[entry]


def _files() -> Iterator[tuple[str, str]]:
    for name, module in list(sys.modules.items()):
        # Plain attribute access would wake lazy modules.
        with suppress(AttributeError, TypeError):
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str):
                yield name, file


def _is_project(file: str) -> bool:
    return any(
        is_within(file, root) and not in_nested_library(file, root) for root in (COPY, ORIGINAL)
    )


def _is_library(file: str) -> bool:
    return any(is_within(file, folder) for folder in LIBRARIES) and not _is_project(file)


def _is_standard(file: str) -> bool:
    return file.startswith(_STANDARD_LIBRARY) and "-packages" not in file


def _bypassed(files: dict[str, str], root_first: bool) -> Iterator[str]:
    tops = {}
    for folder in _SOURCE_FOLDERS[0 if root_first else 1 :]:
        with suppress(OSError):
            names = os.listdir(os.path.join(COPY, folder))
            tops.update({os.path.splitext(name)[0]: folder for name in names})
    for name, file in files.items():
        if COPY != ORIGINAL and is_within(file, ORIGINAL) and _is_project(file):
            if not is_within(file, COPY):
                yield os.path.relpath(file, ORIGINAL).replace(os.sep, "/")
            continue
        top = name.partition(".")[0]
        if top not in tops or _is_project(file) or _is_standard(file) or is_within(file, GUEST):
            continue
        ending = "/__init__.py" if file.endswith("__init__.py") else ".py"
        path = f"{tops[top]}/{name.replace('.', '/')}{ending}".lstrip("/")
        if os.path.isfile(os.path.join(COPY, path)):
            yield path


def _hides_library(name: str, file: str) -> bool:
    """Whether only `python -m pytest`, which puts the root first, would import this file."""
    stem = os.path.join(COPY, name)
    if file not in (f"{stem}.py", os.path.join(stem, "__init__.py")):
        return False
    other = PathFinder.find_spec(name, [entry for entry in sys.path if entry not in ("", COPY)])
    return other is not None and other.origin not in (None, file)
