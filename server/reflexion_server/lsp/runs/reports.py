"""A run's report as a Markdown file, which any editor can open."""

import sys
import uuid
from dataclasses import dataclass

from reflexion_engine.records import Outcome
from reflexion_engine.store import files
from reflexion_server.display.verdict import as_markdown
from reflexion_server.lsp.editor.client import Abilities, printable
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.remedies import reworded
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
    outcome = reworded(outcome, can)
    if run.target.job == "verify":
        text = as_markdown(outcome, most=sys.maxsize)
    else:
        text = render_report(outcome, run.events)
    markdown = printable(text).encode()
    folder = files.project_folder("cache", "reports", run.target.root)
    file = folder / f"reflexion-{outcome.run_id or uuid.uuid4().hex[:8]}.md"
    file.unlink(missing_ok=True)
    files.create_private(file, markdown)
    files.prune(folder, _VERSION, _MOST_FILES, _MOST_BYTES)
    files.prune_projects(folder.parent, _VERSION)
    return Report(file.as_uri(), markdown.decode())
