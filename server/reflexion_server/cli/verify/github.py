"""Annotations and the step summary, when `verify` runs in GitHub Actions."""

import os
from collections.abc import Iterator
from pathlib import Path

from reflexion_engine.records import Doubt, Outcome
from reflexion_server.display.verdict import as_markdown

_MOST_OF_A_LEVEL = 10


def is_running() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def annotations(outcome: Outcome, root: Path) -> Iterator[str]:
    errors = [*outcome.objections, *outcome.unknowns]
    if outcome.status == "cannot_run":
        errors.insert(0, Doubt("other", outcome.reason or ""))
    warnings = [doubt for doubt in outcome.doubts if doubt not in errors]
    gaps = (Doubt("survivor", each.text, each.file, each.line) for each in outcome.survivors)
    notices = [gap for gap in gaps if gap not in errors]
    for level, doubts in (("error", errors), ("warning", warnings), ("notice", notices)):
        for doubt in doubts[:_MOST_OF_A_LEVEL]:
            file = doubt.file and _from_the_checkout(root / doubt.file)
            given = {"file": file, "line": file and doubt.line, "title": f"reflexion: {doubt.kind}"}
            fields = (f"{key}={_field(str(value))}" for key, value in given.items() if value)
            yield f"::{level} {','.join(fields)}::{_escaped(doubt.text)}"


def inert(text: str) -> str:
    """The text, wrapped so that GitHub takes none of it for a workflow command."""
    token = os.urandom(16).hex()
    return f"::stop-commands::{token}\n{text}\n::{token}::"


def write_summary(outcome: Outcome) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(path, "a", encoding="utf-8", errors="replace") as summary:
            summary.write(as_markdown(outcome))


def _from_the_checkout(path: Path) -> str:
    top, path = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve(), path.resolve()
    return (path.relative_to(top) if path.is_relative_to(top) else path).as_posix()


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _field(text: str) -> str:
    return _escaped(text).replace(":", "%3A").replace(",", "%2C")
