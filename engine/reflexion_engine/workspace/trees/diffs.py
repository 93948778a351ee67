"""Reads a change from a diff. Git applies it to copies of just the files that it names."""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from reflexion_engine.change import Change
from reflexion_engine.workspace.trees.files import ProjectFiles, TooLarge, read_entry
from reflexion_sandbox.paths import parents
from reflexion_sandbox.request import Entry
from reflexion_sandbox.workspace.git import GitError, fields, git

_GIT_HEADER = re.compile(rb"^diff --git ", re.MULTILINE)
# Git's prefixes differ between the sides, so a header that repeats a name has none.
_BARE_GIT_HEADER = re.compile(
    rb"^diff --git (.+) (?:\1\r?$|.+\n(?:.+\n){0,3}(?:rename|copy) from \1\r?$)", re.MULTILINE
)
_BARE_PLAIN_HEADER = re.compile(rb"^--- ([^\t\r\n]+).*\n\+\+\+ \1[\t\r\n]", re.MULTILINE)
_EXACT_BYTES_AND_MODES = ("-c", "core.autocrlf=false", "-c", f"core.attributesFile={os.devnull}")


def apply_diff(diff: bytes, files: ProjectFiles) -> tuple[Change, tuple[str, ...]]:
    """Returns the change, and the paths in it that the copy cannot hold. Raises GitError."""
    if not diff.strip():
        return Change({}, {}), ()
    is_bare = (_BARE_GIT_HEADER if _GIT_HEADER.search(diff) else _BARE_PLAIN_HEADER).search(diff)
    apply = (*_EXACT_BYTES_AND_MODES, "apply", "--whitespace=nowarn", *(["-p0"] if is_bare else []))
    with tempfile.TemporaryDirectory(prefix="reflexion-diff-") as folder:
        copy = Path(folder)
        git(copy, "init", "-q", "--template=")  # So that no repository around the folder counts.
        # Only the reversed diff names the old side of a rename.
        counts = (git(copy, *apply, "--numstat", "-z", *way, given=diff) for way in ([], ["-R"]))
        names = {line.split("\t", 2)[2] for output in counts for line in fields(output)}
        prefix = _prefix(files.root, names)
        paths = sorted(name.removeprefix(prefix) for name in names if name.startswith(prefix))
        before = {path: _present(files, path, paths) for path in paths}
        for path, entry in before.items():
            if entry:
                _write(copy / prefix / path, entry)
        only_ours = "--include=" + re.sub(r"[*?[\\]", r"\\\g<0>", prefix) + "*"
        git(copy, *apply, "--ignore-whitespace", only_ours, given=diff)
        after = {path: _entry_at(copy / prefix, path) for path in paths}
    changed = [path for path in paths if before[path] != after[path]]
    copied = [path for path in changed if files.has_room_for(path)]
    uncopied = {*changed} - {*copied} | {p for p in paths if (files.root / p / ".git").exists()}
    change = Change({p: before[p] for p in copied}, {p: after[p] for p in copied})
    return change, tuple(sorted(uncopied))


def _prefix(root: Path, names: set[str]) -> str:
    """The folder to strip from the diff's names, if they start at the repository's top."""
    prefix = ""
    with suppress(GitError):
        prefix = os.fsdecode(git(root, "rev-parse", "--show-prefix")).removesuffix("\n")
    inside = [name for name in names if name.startswith(prefix)]
    is_from_the_top = len(inside) == len(names) or (inside and not (root / prefix).exists())
    return prefix if is_from_the_top else ""


def _present(files: ProjectFiles, path: str, named: list[str]) -> Entry | None:
    parts = path.lower().split("/")
    if os.path.isabs(path) or os.pardir in parts:
        raise GitError(f"{path} is outside the project")
    is_blocked = any(folder in files and folder not in named for folder in parents(path))
    if ".git" in parts or is_blocked:
        raise GitError(f"{path} is not a plain file of the project")
    return files.entry(path) if path in files.unsaved else _entry_at(files.root, path)


def _entry_at(root: Path, path: str) -> Entry | None:
    file = root / path
    is_behind_a_link = any((root / folder).is_symlink() for folder in parents(path))
    if is_behind_a_link or not (file.is_symlink() or file.is_file()):
        return None
    try:
        return read_entry(file)
    except TooLarge:
        raise GitError(f"{path} is too large") from None


def _write(file: Path, entry: Entry) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    if entry.mode == "link":
        file.symlink_to(os.fsdecode(entry.data))
    else:
        file.write_bytes(entry.data)
        file.chmod(0o755 if entry.mode == "executable" else 0o644)
