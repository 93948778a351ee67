"""Whether a patch can be written and compiled, which is known before a test is spent on it."""

import sys

from reflexion_engine.code.syntax import syntax_error
from reflexion_engine.patch import FileChange, Patch
from reflexion_engine.records import Rejected
from reflexion_engine.source import split_lines
from reflexion_sandbox.secrets import clip


def check_encodings(patch: Patch) -> Rejected | None:
    for change in patch.changes:
        try:
            change.after_bytes()
        except UnicodeEncodeError as error:
            character = ascii(error.object[error.start])
            return Rejected(
                "bad_edit",
                f"{change.path} is encoded in {change.encoding}, which has no {character}. "
                "Write the character as an escape.",
            )
    return None


def check_compiles(patch: Patch, python_version: tuple[int, int] | None = None) -> Rejected | None:
    """Rejects a patch that is sure not to compile. `unsure_to_compile` lists the unclear files."""
    newer = python_version is not None and python_version > sys.version_info[:2]
    if rejection := check_encodings(patch):
        return rejection
    for change in patch.changes:
        if change.path.endswith(".py") and not newer:
            found = syntax_error(change.after)
            if found and not syntax_error(change.before or ""):
                return not_compiling(change, found.lineno or 0, found.msg)
    return None


def unsure_to_compile(patch: Patch) -> list[FileChange]:
    """The changes on which the project's own interpreter must be asked."""
    return [c for c in patch.changes if c.path.endswith(".py") and syntax_error(c.after)]


def not_compiling(change: FileChange, line: int, message: str) -> Rejected:
    lines = split_lines(change.after)
    source = f"\n    {clip(lines[line - 1].strip(), 200)}" if 0 < line <= len(lines) else ""
    place = f"{change.path}:{line}" if line else change.path
    return Rejected("syntax", f"The patched {place} does not compile: {message}{source}")
