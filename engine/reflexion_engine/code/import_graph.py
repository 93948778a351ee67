"""Which files import which, read from their import lines, since parsing all takes too long."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from reflexion_engine.code.project import Project

_IMPORT = re.compile(rb"(?m)^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*|.*)")
_DOTTED = re.compile(r"(?<![\w.])(?<!as )[\w.]+")


def import_distances(project: Project, starts: Iterable[str]) -> dict[str, int]:
    """For each file that imports one of `starts`, the length of its chain of imports.

    A conftest.py counts as imported by the files below it. The starts may no longer exist.
    """
    distances = dict.fromkeys(starts, 0)
    importers = _importers(project, {*project.python_files, *distances})
    waiting = list(distances)
    for path in waiting:
        folder, name = posixpath.split(path)
        below = (
            (p for p in project.python_files if p.startswith(folder))
            if name == "conftest.py"
            else ()
        )
        for importer in (*importers[path], *below):
            if importer not in distances:
                distances[importer] = distances[path] + 1
                waiting.append(importer)
    return distances


def _importers(project: Project, paths: set[str]) -> dict[str, set[str]]:
    # Any folder may be on the path, so a module goes by each ending of its dotted name.
    modules: dict[str, list[str]] = defaultdict(list)
    for path in (path for path in paths if path.endswith(".py")):
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        for start in range(len(parts)):
            is_in_a_package = "/".join([*parts[:start], "__init__.py"]) in paths
            if not (start and is_in_a_package):
                modules[".".join(parts[start:])].append(path)
    importers: dict[str, set[str]] = defaultdict(set)
    for path in project.python_files:
        for name in set(_imported_names(path, project.files[path])):
            for module in modules.get(name, ()):
                importers[module].add(path)
    return importers


def _imported_names(path: str, data: bytes) -> Iterator[str]:
    """The dotted names that the file may import, with the packages around them."""
    for source, listed in _IMPORT.findall(data):
        base = source.decode()
        if dots := len(base) - len(base.lstrip(".")):
            base = ".".join(filter(None, [*path.split("/")[:-dots], base[dots:]]))
        for name in ("", *_DOTTED.findall(listed.decode(errors="replace"))):
            parts = [*filter(None, base.split(".")), *filter(None, name.split("."))]
            yield from (".".join(parts[:count]) for count in range(1, len(parts) + 1))
