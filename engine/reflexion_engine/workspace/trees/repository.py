"""A git repository, and what it records of files."""

import os
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from reflexion_sandbox.workspace.git import GitRefused, fields, git

ATTRIBUTES_FILE = ".gitattributes"
EXECUTABLE, PLAIN, SUBMODULE = "100755", "100644", "160000"


class Record(NamedTuple):
    """A path as git records it."""

    mode: str
    id: str
    """The id of the blob or of a submodule's commit. Empty if only the disk holds the content."""


Records = dict[str, Record]
"""A tree's records, by path from the repository's top."""


@dataclass(frozen=True)
class Repository:
    top: Path
    git_folder: Path
    scratch: Path
    """A temporary folder for whatever git has to write."""
    project: str = ""
    """The folder that is read, from the top and with a final slash. Empty for the whole."""
    variables: Mapping[str, str] = field(default_factory=dict)

    def git(
        self, *arguments: str, given: bytes = b"", good_statuses: Collection[int] = (0,)
    ) -> bytes:
        places = {"GIT_DIR": str(self.git_folder), "GIT_WORK_TREE": str(self.top)}
        variables = {**places, **self.variables}
        return git(
            self.top, *arguments, given=given, variables=variables, good_statuses=good_statuses
        )

    def line(self, *arguments: str) -> str:
        return os.fsdecode(self.git(*arguments)).removesuffix("\n")

    def own_file(self, name: str) -> Path:
        return self.top / self.line("rev-parse", "--git-path", name)

    def with_variables(self, **variables: str) -> "Repository":
        return replace(self, variables={**self.variables, **variables})

    def submodule(self, path: str, git_folder: Path | None = None) -> "Repository":
        return Repository(self.top / path, git_folder or self.top / path / ".git", self.scratch)

    def is_checked_out(self, submodule: str) -> bool:
        folder = self.top / submodule
        return not folder.is_symlink() and (folder / ".git").exists()

    def commit(self, revision: str) -> str | None:
        try:
            return self.line(
                "rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}"
            )
        except GitRefused:
            return None

    @property
    def pathspec(self) -> tuple[str, ...]:
        """The project, and the attributes that reach it from above."""
        above = (str(folder / ATTRIBUTES_FILE) for folder in PurePosixPath(self.project).parents)
        return ("--", *(f":(literal){path}" for path in (self.project or ".", *above)))

    def records_of(self, revision: str) -> Records:
        records = {}
        for line in fields(self.git("ls-tree", "-r", "-z", revision, *self.pathspec)):
            about, _, path = line.partition("\t")
            mode, _, name = about.split()
            records[path] = Record(mode, name)
        return records


@contextmanager
def open_repository(folder: Path) -> Iterator[Repository]:
    """The repository that holds the folder. Raises GitError if there is none."""
    asked = ("rev-parse", "--show-toplevel", "--absolute-git-dir", "--show-prefix")
    answer = git(folder, *asked, variables=_named_repository(folder))
    top, git_folder, project = os.fsdecode(answer).split("\n")[:3]
    with tempfile.TemporaryDirectory(prefix="reflexion-git-") as scratch:
        repository = Repository(Path(top), Path(git_folder), Path(scratch), project)
        yield repository.with_variables(**_named_index(repository))


def _named_repository(folder: Path) -> dict[str, str]:
    """The variables that name a working tree around the folder, and its repository elsewhere."""
    names = ("GIT_DIR", "GIT_WORK_TREE")
    places = {name: os.path.realpath(os.environ[name]) for name in names if name in os.environ}
    if len(places) < len(names) or not folder.is_relative_to(top := places["GIT_WORK_TREE"]):
        return {}
    below_the_top = (it for it in (folder, *folder.parents) if Path(top) in it.parents)
    return {} if any((it / ".git").exists() for it in below_the_top) else places


def _named_index(repository: Repository) -> dict[str, str]:
    """The variable for the index that git gives its hooks, as in `git commit -a`, if it is set."""
    if not (name := os.environ.get("GIT_INDEX_FILE")):
        return {}
    index = (repository.top / name).resolve()
    is_anothers = index.parent != repository.git_folder and (index.parent / "HEAD").exists()
    return {"GIT_INDEX_FILE": str(index)} if index.is_file() and not is_anothers else {}
