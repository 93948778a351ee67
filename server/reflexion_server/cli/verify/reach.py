"""Which projects of a checkout a change can affect. In doubt, a project is judged."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from reflexion_engine.records import Task
from reflexion_engine.workspace.difference import changed_paths
from reflexion_server.cli.verify.checkout import listed_files
from reflexion_server.cli.verify.layout import TELLING_FILES, TOP, find_projects, holder, is_sample
from reflexion_server.roots import toml_table

_PROSE = (".md", ".rst")
_CONFIGURATION = (".toml", ".cfg", ".ini", ".txt", ".in")
_WORD = re.compile(r"[\w-]+")
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from|import)[ \t]+(\w.*)")
_QUOTED_NAME = re.compile(r"""(?:["']|\.\./)([\w-]+)["'/.]""")
_COMMON_NAMES = frozenset({"src", "test", "tests", "conftest", "setup", "__init__"})


@dataclass(frozen=True)
class Project:
    """A suite to run for a change."""

    root: Path
    """Where its settings and its environment are."""
    copied: Path
    """The folder to copy: the root, or the whole checkout if the tests need more of it."""
    inner: tuple[str, ...] = ()
    """Projects inside the root, whose tests have a run of their own."""

    @property
    def folder(self) -> str:
        """The root, named from the top of the copy."""
        return self.root.relative_to(self.copied).as_posix()


def affected_projects(top: Path, within: Path, change: Task) -> list[Project]:
    """Those at or below the folder `within`, or else that folder itself."""
    alone = [Project(within, within)]
    if find_projects(top, listed_files(top, *TELLING_FILES)) == [TOP]:
        return alone
    changed = list(map(PurePosixPath, changed_paths(top, change.base, change.staged)))
    files = list({*listed_files(top), *changed})  # A project whose tests were deleted is still one.
    folders = find_projects(top, files)
    parts = {folder: _Part(top, folder) for folder in (TOP, *folders)}
    for file in files:
        parts[holder(file, folders)].files.append(file)
    wanted = [parts[folder] for folder in folders if (top / folder).is_relative_to(within)]
    if not wanted:
        return alone
    touched = {holder(path, folders) for path in changed if path.suffix not in _PROSE}
    touched = touched or {holder(path, folders) for path in changed}
    # Any project may read a file that lies outside them all.
    is_outside = TOP in touched and TOP not in folders and within == top
    affected = _with_users([parts[folder] for folder in touched], [parts[f] for f in folders])
    around = touched if is_outside else touched & set(folders)
    affected += [part for part in wanted if not around.isdisjoint(part.folder.parents)]
    chosen = (
        p for p in wanted if p in affected and (p.folder in touched or not is_sample(p.folder))
    )
    return [_project(part, list(parts.values()), is_outside) for part in chosen]


def _project(part: "_Part", parts: Sequence["_Part"], needs_the_checkout: bool) -> Project:
    others = (other for other in parts if not other.folder.is_relative_to(part.folder))
    inner = (other.folder for other in parts if part.folder in other.folder.parents)
    root = part.top / part.folder
    return Project(
        root,
        part.top if needs_the_checkout or any(map(part.uses, others)) else root,
        tuple(str(folder.relative_to(part.folder)) for folder in inner),
    )


@dataclass(eq=False)
class _Part:
    """The files of one project, or those outside every project."""

    top: Path
    folder: PurePosixPath
    files: list[PurePosixPath] = field(default_factory=list)

    def uses(self, other: "_Part") -> bool:
        """Whether it imports the other's code, or names its folder or its distribution."""
        imported, named = self._mentions
        own = self._modules | self._names
        return bool(imported & (other._modules - own) or (imported | named) & (other._names - own))

    @cached_property
    def _modules(self) -> set[str]:
        """The names under which its code may be imported."""
        code = [file.relative_to(self.folder) for file in self.files if file.suffix == ".py"]
        packages = {file.parent for file in code if file.name == "__init__.py"}
        names = set()
        for file in code:
            around = [folder.name for folder in file.parents if folder in packages]
            names |= {around[-1] if around else file.stem, file.parts[0]}
        return _normal(names)

    @cached_property
    def _names(self) -> set[str]:
        distribution = str(toml_table(self.top / self.folder, "project").get("name", ""))
        if self.folder != TOP:
            return _normal({distribution, self.folder.name})
        return _normal({distribution, *(f.parts[0] for f in self.files if f.parent != TOP)})

    @cached_property
    def _mentions(self) -> tuple[set[str], set[str]]:
        """The words of its imports, and those that may name a folder or a distribution."""
        imported: set[str] = set()
        named: set[str] = set()
        for file in self.files:
            path = self.top / file
            if path.is_symlink():
                named.update(Path(os.readlink(path)).parts)
            elif file.suffix == ".py" and path.is_file():
                text = path.read_text("utf-8-sig", "replace")
                imported.update(_WORD.findall(" ".join(_IMPORT.findall(text))))
                named.update(_QUOTED_NAME.findall(text))
            elif file.suffix in _CONFIGURATION and file.parent == self.folder and path.is_file():
                named.update(_WORD.findall(path.read_text("utf-8-sig", "replace")))
        return _normal(imported), _normal(named)


def _with_users(touched: list[_Part], projects: Sequence[_Part]) -> list[_Part]:
    """The parts, and every project that uses one of them, however indirectly."""
    for used in touched:
        touched += [part for part in projects if part not in touched and part.uses(used)]
    return touched


def _normal(names: set[str]) -> set[str]:
    return {name.lower().replace("-", "_") for name in names if name} - _COMMON_NAMES
