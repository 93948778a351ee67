"""Finds where a name is defined, in the project or in the libraries that it has installed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.localise import assignments
from reflexion_engine.diagnose.mentions import module_file
from reflexion_sandbox.installation import inspect_installation

Span = tuple[str, int, int]
"""A file, with a first and a last line."""

LIBRARY_FOLDER = re.compile(r".*/(?:(?:site|dist)-packages|(?i:lib)/python[\d.]+|Python\d+/Lib)/")
_MOST_HOPS = 5
"""How many imports are followed to reach a definition."""


class Libraries(Mapping[str, bytes]):
    """The Python source of installed packages and the standard library, by path within them.

    Nothing is imported. No other kind of file is read, and no link leads out of these folders.
    """

    def __init__(self, python: Path, root: Path) -> None:
        self._folders: list[Path] = []
        if installation := inspect_installation(str(python), str(root)):
            standard = "lib/python{}.{}".format(*installation.version)
            folders = [*(Path(it, standard) for it in installation.prefixes)]
            folders += map(Path, installation.site_folders)
            self._folders = [folder.resolve() for folder in folders]

    def __getitem__(self, path: str) -> bytes:
        for folder in self._folders:
            with suppress(OSError, ValueError, RuntimeError):
                file = (folder / path).resolve()
                if file.suffix == ".py" and file.is_relative_to(folder) and file.is_file():
                    return file.read_bytes()
        raise KeyError(path)

    def __iter__(self) -> Iterator[str]:
        return iter(())  # They are looked up, and never listed.

    def __len__(self) -> int:
        return 0


def defined_in(project: Project, paths: Sequence[str], name: str) -> Iterator[Span]:
    """The definitions in these files whose full dotted name ends with this one."""
    last = name.rpartition(".")[2]
    for path in paths:
        if last.encode("utf-8", "replace") in project.files[path]:
            module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            symbols = project.symbols(path)
            named = [(symbol.name, symbol.start, symbol.end) for symbol in symbols]
            for assigned, start, end in assignments(project.tree(path)):
                owners = [
                    symbol.node.name for symbol in symbols if symbol.start < start <= symbol.end
                ]
                named.append((".".join([*owners, assigned]), start, end))
            for own, start, end in named:
                if f".{module}.{own}".endswith(f".{name}"):
                    yield path, start, end


def imported_as(project: Project, path: str, name: str) -> str | None:
    """The absolute dotted name that a name in a file stands for, if the file imports it."""
    first, dot, rest = name.partition(".")
    if not (dotted := project.view(path).imports.get(first)):
        return None
    level = len(dotted) - len(dotted.lstrip("."))
    package = path.split("/")[:-level] if level else []
    return ".".join([*package, dotted[level:]]) + dot + rest


def locate(
    homes: Sequence[Project], dotted: str, hops: int = _MOST_HOPS
) -> tuple[Project, list[Span]] | None:
    """What an absolute dotted name stands for, in the first of the homes that has its module."""
    parts = dotted.split(".")
    for home in homes:
        for count in range(len(parts), 0, -1):
            if path := module_file(home, ".".join(parts[:count]), ""):
                name = ".".join(parts[count:])
                if not name:
                    return home, [(path, 1, len(home.lines(path)))]
                if spans := list(defined_in(home, [path], f"{parts[count - 1]}.{name}")):
                    return home, spans
                origin = imported_as(home, path, name)
                return locate(homes, origin, hops - 1) if origin and hops else None
    return None
