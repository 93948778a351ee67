"""Which projects of a checkout a change can affect. In doubt, a project is judged."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path, PurePosixPath

from reflexion_engine.records import Task
from reflexion_engine.source import decode_text
from reflexion_engine.workspace.difference import base_text, both_listings, new_text
from reflexion_sandbox.workspace.listing import is_env_file
from reflexion_server.cli.verify.checkout import listed_files
from reflexion_server.cli.verify.layout import (
    DECIDING_NAMES,
    MARKER_GLOBS,
    TOP,
    Layout,
    holder,
    is_sample,
    is_test,
    marked_folders,
)

_Paths = set[PurePosixPath]
_PROSE = (".md", ".rst")
_CONFIGURATION = (".toml", ".cfg", ".ini", ".txt", ".in", ".yaml", ".yml", ".json", ".sh")
_LONGEST_CONFIGURATION = 100_000
_WORD = re.compile(r"[\w-]+")
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from|import)[ \t]+(\w[^(\n]*(?:\([^)]*)?)")
_QUOTED = re.compile(r"""(["'])([^"'\n]*)\1""")
_COMMON_NAMES = frozenset(
    {"src", "test", "tests", "conftest", "setup", "__init__", "__main__", "readme", "license"}
)


@dataclass(frozen=True)
class Project:
    """A suite of tests, and how a change affects it."""

    root: Path
    """Where its settings and its environment are."""
    copy_root: Path
    """The folder to copy: the root, or the whole checkout if the tests need more of it."""
    inner: tuple[str, ...] = ()
    """Projects inside the root, whose tests have a run of their own."""
    is_affected: bool = True
    is_removed: bool = False

    @property
    def folder(self) -> str:
        """The root, named from the top of the copy."""
        return self.root.relative_to(self.copy_root).as_posix()


def find_projects(top: Path, within: Path, change: Task) -> list[Project]:
    """The projects at or below the folder `within`, or else that folder itself.

    A change does not choose its judge: if it moves the borders, the old projects judge it too.
    """
    found: dict[Path, Project] = {}
    if marked_folders(listed_files(top, change.base, *MARKER_GLOBS)):
        task = Task(top, base=change.base, staged=change.staged)
        old, new, changed = (set(map(PurePosixPath, paths)) for paths in both_listings(task))
        kept = {folder for file in new for folder in file.parents}
        for layout in _layouts(task, old, new, changed, kept):
            for project in _projects(layout, within, changed, kept):
                if project.root not in found or not found[project.root].is_affected:
                    found[project.root] = project
    return list(found.values()) or [Project(within, within)]


def _layouts(task: Task, old: _Paths, new: _Paths, changed: _Paths, kept: _Paths) -> list[Layout]:
    """The old layout, if the borders have moved, and the new one. Deleted tests count in both."""
    tested = {folder for file in old if is_test(file) for folder in file.parents}
    deciding = {file for file in changed if file.name in DECIDING_NAMES}
    moved = {file for file in deciding if file.parent in tested}

    @cache
    def read_new(file: PurePosixPath) -> str:
        return decode_text(new_text(task, str(file)) or b"")

    @cache
    def read_old(file: PurePosixPath) -> str:
        return decode_text(base_text(task, str(file)) or b"") if file in moved else read_new(file)

    files = old | new
    before = Layout(task.root, files - (moved - old), read_old)
    after = Layout(task.root, files - {f for f in deciding - new if f.parent in kept}, read_new)
    return [before, after] if moved else [after]


def _projects(layout: Layout, within: Path, changed: _Paths, kept: _Paths) -> list[Project]:
    """One layout's projects within a folder. `kept` are the folders that still hold a file."""
    folders, top = layout.projects(), layout.top
    if folders == [TOP]:
        return [Project(within, within)]
    parts = {folder: _Part(layout, folder) for folder in (TOP, *folders)}
    for file in layout.files:
        parts[holder(file, folders)].files.append(file)
    touched = {holder(path, folders) for path in changed}
    # Prose may hold its own project's doctests, but others hardly read it.
    in_code = {holder(path, folders) for path in changed if path.suffix not in _PROSE}
    spreading = in_code or touched
    # Any project may read a file that lies outside them all.
    is_outside = TOP in spreading and TOP not in folders and within == top
    users = _with_users([parts[folder] for folder in spreading], [parts[f] for f in folders])
    has_only_samples = all(map(is_sample, folders))

    def project(part: _Part) -> Project:
        folder, root = part.folder, top / part.folder
        # An example's own dependencies are seldom installed.
        if is_sample(folder) and not (has_only_samples or layout.has_own_set_up(folder)):
            is_affected = folder in in_code
        else:
            is_affected = folder in touched or is_outside or part in users
        others = (parts[other] for other in parts if not other.is_relative_to(folder))
        is_removed = folder not in kept
        needs_more = is_removed or is_outside or (is_affected and any(map(part.uses, others)))
        inner = (str(other.relative_to(folder)) for other in folders if folder in other.parents)
        return Project(root, top if needs_more else root, tuple(inner), is_affected, is_removed)

    return [project(parts[folder]) for folder in folders if (top / folder).is_relative_to(within)]


@dataclass(eq=False)
class _Part:
    """The files of one project, or those outside every project."""

    layout: Layout
    folder: PurePosixPath
    files: list[PurePosixPath] = field(default_factory=list)

    def uses(self, other: "_Part") -> bool:
        """Whether this part mentions a name of the other, or the other is a plugin."""
        imported, named = self._mentions
        is_plugin = bool(other.layout.table(other.folder, "project", "entry-points"))
        # Two projects may share a package, and each hold some of its modules.
        shares = not (self._names & other._names).isdisjoint(imported)
        is_imported = shares and not imported.isdisjoint(other._modules - self._modules)
        is_named = not (other._names - self._names).isdisjoint(imported | named)
        return is_plugin or is_imported or is_named

    @cached_property
    def _modules(self) -> set[str]:
        code = (file.with_suffix("") for file in self.files if file.suffix == ".py")
        return _normal({name for file in code for name in file.parts})

    @cached_property
    def _names(self) -> set[str]:
        """Its folder, its distribution, its commands, and what it puts on the import path."""
        declared = self.layout.table(self.folder, "project")
        commands = self.layout.table(self.folder, "project", "scripts")
        commands |= self.layout.table(self.folder, "tool", "poetry", "scripts")
        names = {self.folder.name, str(declared.get("name", "")), *commands}
        files = [file.relative_to(self.folder) for file in self.files]
        packages = {file.parent for file in files if file.name == "__init__.py"}
        for file in files:
            if self.folder == TOP and is_env_file(str(file)):
                names.add("env")
            elif file.suffix == ".py" or (self.folder == TOP and str(file) not in DECIDING_NAMES):
                parts = file.with_suffix("").parts
                names.add(parts[1] if parts[0] in ("src", "lib") and parts[1:] else parts[0])
        outermost = (p for p in packages if p.parent not in packages and "tests" not in p.parts)
        return _normal(names | {package.name for package in outermost})

    @cached_property
    def _mentions(self) -> tuple[set[str], set[str]]:
        """The words of its imports, and those of its strings, links and configuration."""
        imported: list[str] = []
        named: list[str] = []
        for path in (self.layout.top / file for file in self.files):
            if path.is_symlink():
                named.append(os.readlink(path))
            elif path.suffix == ".py" and path.is_file():
                text = decode_text(path.read_bytes())
                imported += _IMPORT.findall(text)
                named += (words for _, words in _QUOTED.findall(text))
            elif path.suffix in _CONFIGURATION and path.is_file():
                with path.open("rb") as file:
                    named.append(decode_text(file.read(_LONGEST_CONFIGURATION)))
        return _words(imported), _words(named)


def _with_users(touched: list[_Part], projects: Sequence[_Part]) -> list[_Part]:
    """The parts, and every project that uses one of them, however indirectly."""
    for used in touched:
        touched += [part for part in projects if part not in touched and part.uses(used)]
    return touched


def _words(texts: list[str]) -> set[str]:
    return _normal(set(_WORD.findall(" ".join(texts))))


def _normal(names: set[str]) -> set[str]:
    return {name.lower().replace("-", "_") for name in names if name} - _COMMON_NAMES
