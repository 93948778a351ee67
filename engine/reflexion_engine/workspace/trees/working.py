"""The working tree and the index as git sees them."""

import os
from dataclasses import dataclass, field

from reflexion_engine.errors import CannotRun
from reflexion_engine.workspace.trees.repository import SUBMODULE, Record, Records, Repository
from reflexion_sandbox.workspace.git import fields

UNTRACKED = Record("", "")
_ABSENT = "000000"
_STATUS = (
    *("-c", "core.trustctime=true", "-c", "core.checkStat=default", "status", "--porcelain=v2"),
    *("-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all"),
)


@dataclass
class WorkingTree:
    records: Records = field(default_factory=dict)
    """All that git does not ignore, in submodules too."""
    unwatched: set[str] = field(default_factory=set)
    """Files that git was told not to look at, by `assume-unchanged` or `skip-worktree`."""
    filtered: set[str] = field(default_factory=set)
    """Files that git reads through a filter, which may hide an edit."""
    hollow: set[str] = field(default_factory=set)
    """Submodules that are not checked out."""

    def mark_edited(self, path: str) -> None:
        self.records[path] = self.records.get(path, UNTRACKED)._replace(id="")


def read_working_tree(repository: Repository) -> WorkingTree:
    tree, pathspec = WorkingTree(), repository.pathspec
    for line in fields(repository.git("ls-files", "-z", "-v", "--stage", *pathspec)):
        about, _, path = line.partition("\t")
        tag, mode, name, _ = about.split()
        tree.records[path] = Record(mode, name)
        if tag == "S" or tag.islower():
            tree.unwatched.add(path)
    converted = ("ls-files", "-z", *pathspec, ":(exclude,attr:!filter !ident)")
    tree.filtered.update(fields(repository.git(*converted)))
    # Git LFS stores each file that its filter is shown.
    storage = ("-c", f"lfs.storage={repository.scratch / 'lfs'}")
    for line in fields(repository.git(*storage, *_STATUS, *pathspec)):
        _note_status(tree, line)
    for path in [path for path, record in tree.records.items() if record.mode == SUBMODULE]:
        _add_submodule(tree, repository, path)
    return tree


def read_index(repository: Repository) -> Records:
    """What `git commit` would record, which leaves out a file that is only meant to be added."""
    nothing = repository.line("hash-object", "-t", "tree", "--stdin")
    options = ("--cached", "-z", "--ita-invisible-in-index", "--ignore-submodules=none")
    listed = fields(repository.git("diff-index", *options, nothing, *repository.pathspec))
    records = {}
    for about, path in zip(listed[::2], listed[1::2], strict=True):
        _, mode, _, name, status = about.split()
        if status == "U":
            raise CannotRun(
                f"{path} has a conflict, so nothing can be committed yet. "
                "Resolve it, and stage it with `git add`."
            )
        records[path] = Record(mode, name)
    return records


def _note_status(tree: WorkingTree, line: str) -> None:
    match line[0]:
        case "?" if line.endswith("/"):  # A repository of its own.
            tree.records[line[2:-1]] = Record(SUBMODULE, "")
            return
        case "?":
            tree.records[line[2:]] = UNTRACKED
            return
        case "1" if line[3] != ".":
            *_, mode, _, _, path = line.split(" ", 8)
        case "u":
            *_, mode, _, _, _, path = line.split(" ", 10)
        case _:
            return
    if mode == _ABSENT:
        tree.records.pop(path, None)
    else:
        tree.records[path] = Record(mode, "")


def _add_submodule(tree: WorkingTree, repository: Repository, path: str) -> None:
    folder = repository.top / path
    if repository.is_checked_out(path):
        submodule = repository.submodule(path)
        inner = read_working_tree(submodule)
        tree.records[path] = Record(SUBMODULE, submodule.commit("HEAD") or "")
        tree.records |= {f"{path}/{name}": record for name, record in inner.records.items()}
        tree.unwatched |= {f"{path}/{name}" for name in inner.unwatched}
        tree.filtered |= {f"{path}/{name}" for name in inner.filtered}
        tree.hollow |= {f"{path}/{name}" for name in inner.hollow}
    elif path in tree.unwatched or (folder.is_dir() and not folder.is_symlink()):
        tree.hollow.add(path)
    elif os.path.lexists(folder):
        tree.records[path] = UNTRACKED
    else:
        del tree.records[path]
