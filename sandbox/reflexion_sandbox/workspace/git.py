"""Runs git with the user's configuration, but with no network, hook or file monitor."""

import os
import re
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path

_SECONDS = 60
# Git's other variables name a repository, which may be another one, or change what it prints.
_CONFIGURING = re.compile(
    r"GIT_(CONFIG_\w+|ATTR_NOSYSTEM|EXEC_PATH|CEILING_DIRECTORIES|DISCOVERY_ACROSS_FILESYSTEM)"
)
_OFFLINE_AND_READ_ONLY = {
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_LFS_SKIP_SMUDGE": "1",
    "GIT_OPTIONAL_LOCKS": "0",
}
_OPTIONS = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")


class GitError(Exception):
    """Git is missing, or failed. The message is its own complaint."""


class GitRefused(GitError):
    """Git ran to its end, and its exit status says that it failed."""


def git(
    folder: Path,
    *arguments: str,
    given: bytes = b"",
    variables: Mapping[str, str] | None = None,
    good_statuses: Collection[int] = (0,),
) -> bytes:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or _CONFIGURING.fullmatch(name)
    }
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *_OPTIONS, *arguments],
            input=given,
            env={**inherited, **_OFFLINE_AND_READ_ONLY, **(variables or {})},
            capture_output=True,
            timeout=_SECONDS,
        )
    except FileNotFoundError:
        raise GitError("git is not installed") from None
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise GitError(str(error)) from error
    if done.returncode not in good_statuses:
        said = re.sub(r"(?m)^(fatal|error): ", "", done.stderr.decode(errors="replace"))
        lines = [line.strip() for line in said.splitlines() if line.strip()]
        raise GitRefused("; ".join(lines[:3]).replace(":;", ":").rstrip("."))
    return done.stdout


def fields(output: bytes) -> list[str]:
    """The fields that a git command printed with `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def joined(lines: Collection[str]) -> bytes:
    """The input for a git command that reads with `-z`."""
    return os.fsencode("".join(f"{line}\0" for line in lines))


def is_tracked_in_the_clear(file: Path) -> bool:
    """Whether git tracks the file with no filter, such as one that encrypts it."""
    try:
        git(file.parent, "--literal-pathspecs", "ls-files", "--error-unmatch", "--", file.name)
        attribute = fields(git(file.parent, "check-attr", "-z", "filter", file.name))
        return not names_a_filter(attribute[2])
    except GitError:
        return False


def holds_project_code(folder: Path) -> bool:
    """Whether it holds a Python file that git tracks, or would add."""
    try:
        return bool(git(folder, "ls-files", "--cached", "--others", "--exclude-standard", "*.py"))
    except GitError:
        return False


def names_a_filter(value: str) -> bool:
    """Whether this value of git's attribute `filter` names one."""
    return value not in ("unspecified", "unset")
