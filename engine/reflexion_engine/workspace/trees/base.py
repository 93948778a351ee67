"""Finds the tree that a change is compared with."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace

from reflexion_engine.errors import CannotRun
from reflexion_engine.findings import Finding, InTerminal
from reflexion_engine.workspace.trees.repository import Records, Repository
from reflexion_sandbox.workspace.git import GitRefused

# Markers would break the old side, so where the branches conflict it keeps the lines of HEAD.
_KEEP_OUR_LINES = (
    *("-c", "merge.default=reflexion"),
    *("-c", "merge.reflexion.driver=git merge-file --ours %A %O %B || true"),
)


@dataclass(frozen=True)
class Base:
    repository: Repository
    """The repository from which `revision` can be read."""
    revision: str | None
    """The commit or tree, or None before the first commit."""
    name: str
    merged_from: str | None = None
    """The commit that a merge in progress started from, if `revision` is git's own result."""

    def records(self) -> Records:
        return self.repository.records_of(self.revision) if self.revision else {}


def find_base(repository: Repository, other: str | None) -> Base:
    """The base: HEAD, git's result of a merge in progress, or the merge base with `other`."""
    head = repository.commit("HEAD")
    if head is None:
        return Base(repository, None, "an empty repository")
    merge_file = repository.git_folder / "MERGE_HEAD"
    incoming = merge_file.read_text().split() if merge_file.is_file() else []
    if other:
        commit = _merge_base(repository, other, [head, *incoming])
        return Base(repository, commit, f"the merge base with {other} ({commit[:7]})")
    if len(incoming) == 1:
        with suppress(GitRefused):  # It needs git 2.38.
            return _automatic_merge(repository, head, incoming[0])
    return Base(repository, head, "HEAD")


def _merge_base(repository: Repository, other: str, parents: list[str]) -> str:
    """The merge base of `other` and the commit that has, or would have, these parents."""
    commit = repository.commit(other)
    if commit is None:
        unknown = f"Git knows no revision {other}. Check the name."
        raise CannotRun(Finding.joined(unknown, _if_shallow(repository)))
    try:
        return repository.line("merge-base", commit, *parents)
    except GitRefused:
        remedy = _if_shallow(repository) or "Name another revision."
        unrelated = f"{other} and HEAD have no commit in common."
        raise CannotRun(Finding.joined(unrelated, remedy)) from None


def _if_shallow(repository: Repository) -> str:
    if repository.line("rev-parse", "--is-shallow-repository") != "true":
        return ""
    return Finding.of(
        "This clone is shallow, and needs its whole history.",
        InTerminal(
            "Run `git fetch --unshallow`, or in GitHub Actions give the checkout `fetch-depth: 0`."
        ),
    )


def _automatic_merge(repository: Repository, head: str, incoming: str) -> Base:
    """Git's own merge of two commits as the base, so that the change is what the user added."""
    objects = repository.scratch / "objects"
    (objects / "info").mkdir(parents=True)
    (objects / "info/alternates").write_bytes(os.fsencode(repository.own_file("objects")))
    repository = repository.with_variables(GIT_OBJECT_DIRECTORY=str(objects))
    # A merge driver writes its files at the top of the working tree.
    elsewhere = replace(repository, top=repository.scratch)
    merge = ("merge-tree", "--write-tree", "--allow-unrelated-histories", head, incoming)
    tree = elsewhere.git(*_KEEP_OUR_LINES, *merge, good_statuses=(0, 1)).partition(b"\n")[0]
    if not tree:
        raise GitRefused
    return Base(repository, tree.decode(), f"git's own merge of HEAD and {incoming[:7]}", head)
