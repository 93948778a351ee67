"""A tree that git has recorded, and its files as a checkout would write them."""

import os
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from reflexion_engine.workspace.trees.files import TooLarge, read_entry
from reflexion_engine.workspace.trees.repository import (
    ATTRIBUTES_FILE,
    EXECUTABLE,
    SUBMODULE,
    Records,
    Repository,
)
from reflexion_sandbox.request import Entry
from reflexion_sandbox.workspace.git import GitRefused, fields, joined

_CONVERSIONS = ("filter", "text", "eol", "crlf", "ident", "working-tree-encoding")
_LARGE_FILE_POINTER = re.compile(rb"version https://git-lfs\.\S+\r?\noid sha256:([0-9a-f]{64})\s")
# Or git would write a shared index beside the user's.
_PLAIN_INDEX = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")


class RecordedTree:
    def __init__(self, repository: Repository, records: Records, hollow: Collection[str]) -> None:
        """`hollow` names the submodules that are not checked out, whose files are left out."""
        self._repository = repository
        self._own = records
        self._submodules: dict[str, RecordedTree] = {}
        self.records = dict(records)
        """The tree's records, with those of its submodules."""
        self.unknown: set[str] = set()
        """Submodules whose commit is not on this machine."""
        for path, record in records.items():
            if record.mode == SUBMODULE and path not in hollow:
                self._add_submodule(path, record.id, _beneath(path, hollow))

    def check_out(self, paths: Collection[str], in_place: bool) -> dict[str, Entry]:
        """The files as a checkout would write them. Those that cannot be rebuilt are left out.

        `in_place` says that the working tree has this tree's attributes, so that filters can start
        there and find their scripts.
        """
        entries: dict[str, Entry] = {}
        for folder, submodule in self._submodules.items():
            inner = submodule.check_out(_beneath(folder, paths), in_place)
            entries |= {f"{folder}/{path}": entry for path, entry in inner.items()}
        if own := [path for path in paths if path in self._own]:
            written = Path(tempfile.mkdtemp(dir=self._repository.scratch))
            for path in _check_out(self._with_index(own, in_place), own, written):
                with suppress(OSError, TooLarge):
                    entries[path] = self._entry(path, written)
        return entries

    def conversions(self, paths: Collection[str]) -> dict[str, dict[str, str]]:
        """For each file, the attributes that decide how it is checked out."""
        found: dict[str, dict[str, str]] = {}
        for folder, submodule in self._submodules.items():
            inner = submodule.conversions(_beneath(folder, paths))
            found |= {f"{folder}/{path}": attributes for path, attributes in inner.items()}
        own = [path for path in paths if path in self._own]
        return found | (conversions(self._with_index((), in_place=False), own) if own else {})

    def _entry(self, path: str, written: Path) -> Entry:
        entry = read_entry(written / path)
        if entry.mode == "link":
            return entry
        data = entry.data
        if pointer := _LARGE_FILE_POINTER.match(data):
            name = pointer[1].decode()
            shared = self._repository.line("rev-parse", "--git-common-dir")
            store = self._repository.top / shared / "lfs/objects"
            data = read_entry(store / name[:2] / name[2:4] / name).data
        return Entry(data, "executable" if self._own[path].mode == EXECUTABLE else "file")

    def _with_index(self, paths: Collection[str], in_place: bool) -> Repository:
        """The repository with a private index, which holds these files and the attributes."""
        folder = Path(tempfile.mkdtemp(dir=self._repository.scratch))
        (empty := folder / "top").mkdir()
        repository = self._repository.with_variables(GIT_INDEX_FILE=str(folder / "index"))
        repository = repository if in_place else replace(repository, top=empty)
        wanted = {*paths, *filter(is_attributes_file, self._own)}
        lines = [f"{self._own[path].mode} {self._own[path].id}\t{path}" for path in sorted(wanted)]
        repository.git(*_PLAIN_INDEX, "update-index", "-z", "--index-info", given=joined(lines))
        return repository

    def _add_submodule(self, path: str, commit: str, hollow: Collection[str]) -> None:
        for repository in self._repositories_of(path):
            with suppress(GitRefused):
                inner = RecordedTree(repository, repository.records_of(commit), hollow)
                self._submodules[path] = inner
                self.records |= {f"{path}/{name}": record for name, record in inner.records.items()}
                self.unknown |= {f"{path}/{name}" for name in inner.unknown}
                return
        self.unknown.add(path)

    def _repositories_of(self, submodule: str) -> Iterator[Repository]:
        """The repositories that may hold a submodule, even one that was moved or removed."""
        repository = self._repository
        if repository.is_checked_out(submodule):
            yield repository.submodule(submodule)
        if (listing := self._own.get(".gitmodules")) is None:
            return
        with suppress(GitRefused):
            asked = ("config", "-z", "--blob", listing.id, "--get-regexp", r"^submodule\..*\.path$")
            for key, _, path in (line.partition("\n") for line in fields(repository.git(*asked))):
                name = key.removeprefix("submodule.").removesuffix(".path")
                if path == submodule and os.pardir not in Path(name).parts:
                    kept = repository.submodule(submodule, repository.own_file(f"modules/{name}"))
                    yield replace(kept, top=Path(tempfile.mkdtemp(dir=repository.scratch)))


def conversions(repository: Repository, paths: Collection[str]) -> dict[str, dict[str, str]]:
    asked = ("check-attr", "-z", "--stdin", *_CONVERSIONS)
    listed = fields(repository.git(*asked, given=joined(paths)))
    found: dict[str, dict[str, str]] = {path: {} for path in paths}
    for path, name, value in zip(listed[::3], listed[1::3], listed[2::3], strict=True):
        found[path][name] = value
    return found


def is_attributes_file(path: str) -> bool:
    return path.rpartition("/")[2] == ATTRIBUTES_FILE


def _check_out(repository: Repository, paths: list[str], folder: Path) -> list[str]:
    """Checks out paths, and returns those written. Git stops at a missing blob or failed filter."""
    asked = ("checkout-index", "--force", "-z", "--stdin", f"--prefix={folder.as_posix()}/")
    try:
        repository.git(*_PLAIN_INDEX, *asked, given=joined(paths))
    except GitRefused:
        half = len(paths) // 2
        halves = (paths[:half], paths[half:]) if half else ()
        return [path for some in halves for path in _check_out(repository, some, folder)]
    return paths


def _beneath(folder: str, paths: Collection[str]) -> list[str]:
    return [path.removeprefix(f"{folder}/") for path in paths if path.startswith(f"{folder}/")]
