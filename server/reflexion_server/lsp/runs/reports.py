"""A run's report as a Markdown file, which any editor can open."""

import sys
import uuid
from dataclasses import dataclass, replace

from reflexion_engine.records import Doubt, Outcome
from reflexion_engine.store import files
from reflexion_server.display.verdict import as_markdown
from reflexion_server.display.wording import remarks
from reflexion_server.lsp.editor.client import Abilities, printable
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.remedies import worded
from reflexion_server.report import render_report

_VERSION = 1
_MOST_FILES = 20
_MOST_BYTES = 20_000_000


@dataclass(frozen=True)
class Report:
    uri: str
    markdown: str


def write_report(run: FixRun, outcome: Outcome, can: Abilities) -> Report:
    """Writes a run's report to the cache. Raises OSError."""
    is_verdict = run.target.job == "verify"
    text = _verdict(outcome, can) if is_verdict else render_report(outcome, run.events)
    markdown = printable(text).encode()
    folder = files.project_folder("cache", "reports", run.target.root)
    file = folder / f"reflexion-{outcome.run_id or uuid.uuid4().hex[:8]}.md"
    file.unlink(missing_ok=True)
    files.create_private(file, markdown)
    files.prune(folder, _VERSION, _MOST_FILES, _MOST_BYTES)
    files.prune_projects(folder.parent, _VERSION)
    return Report(file.as_uri(), markdown.decode())


def _verdict(outcome: Outcome, can: Abilities) -> str:
    """Every finding of a verdict, with its cure in the editor's terms."""

    def reworded(doubts: tuple[Doubt, ...]) -> tuple[Doubt, ...]:
        return tuple(Doubt(it.kind, worded(it, can), it.file, it.line) for it in doubts)

    for_the_editor = replace(
        outcome,
        reason=worded(outcome.reason or "", can),
        objections=reworded(outcome.objections),
        unknowns=reworded(outcome.unknowns),
        doubts=reworded(outcome.doubts),
        warnings=tuple(worded(text, can) for text in remarks(outcome)),
    )
    return as_markdown(for_the_editor, most=sys.maxsize)
