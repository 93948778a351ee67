"""The change that `verify` judges, read from git or from a diff. Nothing is written to the project.

An agent's every stop waits for this module, so it imports little and reads few files.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event

from reflexion_engine.change import Change, Tree
from reflexion_engine.errors import CannotRun
from reflexion_engine.records import Task
from reflexion_engine.settings import Settings
from reflexion_engine.workspace.git import GitError, blob_id, blob_ids, blobs, git, in_repository
from reflexion_sandbox.globs import matches
from reflexion_sandbox.request import Entry, SandboxOptions
from reflexion_sandbox.workspace.listing import Stamp, list_project

Contents = Mapping[str, bytes | None]
"""None for a file that does not exist."""

_INDEX_ENTRY = re.compile(
    rb"(\w) (\d+) (\w+) (\d)\t([^\0]+)\0"
    rb"(?:  ctime: (\d+):(\d+)\n  mtime: (\d+):(\d+)\n.*\n.*\n.*\n)?"
)
# What running the tests leaves behind, which is no change and makes no baseline stale.
_LEFTOVERS = re.compile(
    r"(^|/)(\.coverage(\.|$)|coverage\.xml$|htmlcov/|\.hypothesis/)|\.(log|pyc)$"
)
_LARGE_FILE_POINTER = b"version https://git-lfs."
_DOTENV_FILES = (".env", ".env.*", ".envrc")
_OR_A_DIFF = "or give the change as a diff with --patch"


@dataclass(frozen=True)
class Difference:
    change: Change
    old_tree: str
    new_tree: str
    """Digests of all that the tests can see on each side."""
    base: str
    """What the change is compared with, in words."""
    common: Tree = field(default_factory=dict)
    """What both sides hold in place of the working tree's files, such as work that is not staged.
    It shares no path with the change."""
    is_first: bool = False
    """There is no commit yet, so the old tree is empty."""
    uncopied: tuple[str, ...] = ()
    """Paths that differ, but that the copy cannot hold differently on each side."""

    def __bool__(self) -> bool:
        return bool(self.change or self.uncopied)


def base_text(task: Task, path: str) -> bytes | None:
    """A file as the old side has it. None if it has none, or if the old side cannot be found."""
    root = task.root.resolve()
    if task.diff is not None:
        return _content(root / path)
    with suppress(GitError, CannotRun):
        return next(iter(blobs(root, [f"{_base_commit(root, task.base)}:./{path}"]).values()), None)
    return None


def changed_paths(folder: Path, base: str | None, staged: bool) -> list[str]:
    """What differs in the whole repository that holds the folder, named from its top."""
    top = Path(os.fsdecode(git(folder, "rev-parse", "--show-toplevel").rstrip(b"\n")))
    found = read_difference(Task(top, base=base, staged=staged), Settings(), {}, Event())
    return sorted(found.change.after)


def _change(before: Contents, after: Contents) -> Change:
    def tree(side: Contents) -> Tree:
        return {path: None if data is None else Entry(data) for path, data in side.items()}

    return Change(tree(before), tree(after))


def read_difference(
    task: Task, settings: Settings, buffers: Mapping[str, bytes], cancel: Event
) -> Difference:
    root = task.root.resolve()
    options = SandboxOptions(
        include_dotenv=settings.include_dotenv,
        exclude=settings.exclude,
        max_files=settings.max_files,
        max_copy_mb=settings.max_copy_mb,
    )
    if task.diff is None and not in_repository(root):
        raise CannotRun(
            f"{root} is not in a git repository, so there is nothing to compare it with. "
            f"Commit the old state first, {_OR_A_DIFF}."
        )
    listing = list_project(str(root), options, (), True, cancel)
    # Very large files are not copied, so they are the same on both sides.
    files, shared = listing.files, _stamps(listing.shared)
    try:
        if task.diff is not None:
            found = _of_a_diff(root, task.diff, files, buffers)
        else:
            secret = () if settings.include_dotenv else _DOTENV_FILES
            found = _of_the_tree(root, task.base, files, buffers, settings.exclude + secret)
    except GitError as error:
        raise CannotRun(f"Git failed: {error}. Check that `git status` works here.") from error
    old, new = (_digest(shared | {"": tree}) for tree in (found.old_tree, found.new_tree))
    return replace(found, old_tree=old, new_tree=new)


def _of_the_tree(
    root: Path,
    base: str | None,
    files: Mapping[str, Stamp],
    buffers: Mapping[str, bytes],
    excluded: tuple[str, ...],
) -> Difference:
    commit = _base_commit(root, base)
    old = blob_ids(root, commit)
    index, sparse = _index(root, files)
    untracked = git(root, "ls-files", "-z", "--others", "--exclude-standard").split(b"\0")
    added = (path for path in map(os.fsdecode, untracked) if not _LEFTOVERS.search(path))
    new: dict[str, str] = {}
    after: dict[str, bytes | None] = {}
    for path in {*old, *index, *added}:
        was = old.get(path)
        if path not in files and path not in buffers:
            is_gone = not (path in sparse or os.path.lexists(root / path))
            if was and is_gone and not matches(path, excluded):
                after[path] = None
            elif was:
                new[path] = was
        elif was and index.get(path) == was and path not in buffers:
            new[path] = was
        else:
            data = buffers[path] if path in buffers else (root / path).read_bytes()
            # Git may have changed the line endings on checkout.
            is_same = was and was == blob_id(data.replace(b"\r\n", b"\n"), commit)
            new[path] = was if was and is_same else blob_id(data, commit)
            if new[path] != was:
                after[path] = data
    before = _old_contents(root, old, after)
    ignored = _stamps({path: stamp for path, stamp in files.items() if path not in new})
    name = f"the merge base with {base} ({commit[:7]})" if base else "HEAD"
    after = {path: after[path] for path in before}
    return Difference(_change(before, after), _digest(old | ignored), _digest(new | ignored), name)


def _base_commit(root: Path, base: str | None) -> str:
    def commit(revision: str, remedy: str) -> str:
        try:
            asked = ("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}")
            return git(root, *asked).decode().strip()
        except GitError as error:
            raise error if str(error) else CannotRun(remedy) from None

    head = commit("HEAD", f"The repository has no commit yet. Commit the old state, {_OR_A_DIFF}.")
    if not base:
        return head
    other = commit(
        base, f"Git knows no revision {base}. Check the name. {_if_shallow(root)}".strip()
    )
    try:
        return git(root, "merge-base", other, head).decode().strip()
    except GitError:
        remedy = _if_shallow(root) or "Name another revision."
        raise CannotRun(f"{base} and HEAD have no commit in common. {remedy}") from None


def _if_shallow(root: Path) -> str:
    if git(root, "rev-parse", "--is-shallow-repository").strip() != b"true":
        return ""
    return (
        "This clone is shallow: run `git fetch --unshallow`, or in GitHub Actions give the "
        "checkout `fetch-depth: 0`."
    )


def _index(root: Path, files: Mapping[str, Stamp]) -> tuple[dict[str, str | None], set[str]]:
    """Each tracked file, with its id if it is untouched since git last read it, and the files
    that a sparse checkout leaves out."""
    place = os.fsdecode(git(root, "rev-parse", "--git-path", "index").rstrip(b"\n"))
    written = (root / place).stat().st_mtime_ns if (root / place).exists() else 0
    ids, sparse = {}, set()
    listing = git(root, "ls-files", "-z", "-t", "--stage", "--debug")
    for tag, _, name, stage, raw, *times in _INDEX_ENTRY.findall(listing):
        path = os.fsdecode(raw)
        changed, modified = (int(times[i] or 0) * 10**9 + int(times[i + 1] or 0) for i in (0, 2))
        stamp = files.get(path)
        is_same = stamp and stamp.modified == modified and stamp.changed in (0, changed)
        # A file as new as the index may have been written again within the clock's tick.
        is_known = is_same and stage == b"0" and max(modified, changed) < written
        ids[path] = name.decode() if is_known else None
        if tag == b"S":
            sparse.add(path)
    return ids, sparse


def _old_contents(root: Path, old: Mapping[str, str], after: Contents) -> Contents:
    found = blobs(root, (old[path] for path in after if path in old))
    before: dict[str, bytes | None] = {}
    for path in sorted(after):
        if path in old and old[path] not in found:
            raise CannotRun(
                f"This partial clone lacks the old text of {path}. "
                "Run `git diff` against the same revision once, which fetches it."
            )
        data = found[old[path]] if path in old else None
        if not (data or b"").startswith(_LARGE_FILE_POINTER):
            before[path] = data
    return before


def _of_a_diff(
    root: Path, diff: bytes, files: Mapping[str, Stamp], buffers: Mapping[str, bytes]
) -> Difference:
    before: dict[str, bytes | None] = {}
    after: dict[str, bytes | None] = {}
    if diff.strip():
        with tempfile.TemporaryDirectory(prefix="reflexion-diff-") as folder:
            try:
                before, after = _applied(root, Path(folder), diff, buffers)
            except GitError as error:
                raise CannotRun(
                    f"The diff cannot be applied: {error}. Give a unified diff against the "
                    "files as they are now, as `git diff` makes it."
                ) from error
    # What the copy leaves out, such as `.env`, must not get in by being patched.
    before = {p: data for p, data in before.items() if data is None or p in files or p in buffers}
    after = {path: after[path] for path in before}
    tree = _stamps(files) | {path: blob_id(data, "") for path, data in buffers.items()}
    patched = {path: "" if data is None else blob_id(data, "") for path, data in after.items()}
    return Difference(
        _change(before, after), _digest(tree), _digest(tree | patched), "the working tree"
    )


def _applied(
    root: Path, copy: Path, diff: bytes, buffers: Mapping[str, bytes]
) -> tuple[dict[str, bytes | None], dict[str, bytes | None]]:
    """Git applies the diff to copies of just the files that it names."""
    git(copy, "init", "-q", "--template=")  # So that no repository around the folder counts.
    # Only the reversed diff names the old side of a rename.
    counts = b"".join(git(copy, "apply", "--numstat", "-z", *r, given=diff) for r in ((), ("-R",)))
    names = sorted({os.fsdecode(line.split(b"\t", 2)[2]) for line in counts.split(b"\0") if line})
    # `git diff` names files from the top of the repository, which may lie above the project.
    prefix = ""
    with suppress(GitError):
        prefix = os.fsdecode(git(root, "rev-parse", "--show-prefix").rstrip(b"\n"))
    prefix = prefix if all(name.startswith(prefix) for name in names) else ""
    before = {}
    for name in names:
        path = name.removeprefix(prefix)
        if Path(os.path.realpath(root / path)) != root / path or ".git" in path.lower().split("/"):
            raise GitError(f"{name} is not a plain file of the project")
        if not (root / path).is_relative_to(root):
            raise GitError(f"{name} is outside the project")
        before[path] = data = buffers.get(path, _content(root / path))
        if data is not None:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(data)
    git(copy, "-c", "core.autocrlf=false", "apply", "--ignore-whitespace", given=diff)
    after = {path: _content(copy / f"{prefix}{path}") for path in before}
    changed = [path for path in before if before[path] != after[path]]
    return {path: before[path] for path in changed}, {path: after[path] for path in changed}


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() and not path.is_symlink() else None


def _stamps(files: Mapping[str, Stamp]) -> dict[str, str]:
    kept = (item for item in files.items() if not _LEFTOVERS.search(item[0]))
    return {path: f"{stamp.size} {stamp.modified} {stamp.changed}" for path, stamp in kept}


def _digest(tree: Mapping[str, str]) -> str:
    return hashlib.sha256(ascii(sorted(tree.items())).encode()).hexdigest()[:32]
