"""A run's events on the screen. Only the diff goes to stdout."""

import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from reflexion_engine import events
from reflexion_engine.patch import Patch
from reflexion_engine.phrase import count
from reflexion_engine.records import (
    Attempt,
    Cause,
    ChangedCall,
    Doubt,
    Lead,
    Outcome,
    Rejected,
    Usage,
)
from reflexion_sandbox.secrets import clip
from reflexion_server.cli.text import printable, say
from reflexion_server.display import wording
from reflexion_server.display.verdict import survivors
from reflexion_server.display.wording import some

if TYPE_CHECKING:
    from rich.console import Console
    from rich.status import Status

_DIFF_STYLES = {"+++": "bold", "---": "bold", "@@": "cyan", "+": "green", "-": "red"}
_CONFIRM = "These record what the code does today. If one is wrong, you have found a bug."
_LABEL_WIDTH = 9
_LISTED = 5
_SILENCE_SECONDS = 10.0


class Terminal:
    """A run as the terminal shows it: with a spinner and colour, or in a pipe as plain lines."""

    def __init__(self) -> None:
        self._console: Console | None = None
        self._spinner: Status | None = None
        self._activity = wording.Activity(form="{doing} (attempt {attempt})")
        self._last_line = time.monotonic()
        self._ended = threading.Event()
        self._printing = threading.Lock()
        self._warned: set[str] = set()
        self._sandbox: events.SandboxReady | None = None
        if sys.stderr.isatty():
            import rich.console

            self._console = rich.console.Console(stderr=True, highlight=False)

    def __enter__(self) -> Self:
        if self._console:
            self._spinner = self._console.status("Starting")
            self._spinner.start()
        else:
            threading.Thread(target=self._break_silences, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if self._spinner:
            self._spinner.stop()

    def show(self, event: events.Event) -> None:
        self.show_progress(event)
        match event:
            case events.SandboxReady():
                # Held back until there is a failure, so that bad input gets a single line.
                self._sandbox = event
            case events.FailureReproduced(failures):
                if self._sandbox:
                    self._line("Sandbox", f"{self._sandbox.isolation}, {self._sandbox.python}")
                for result in failures[:_LISTED]:
                    message = result.failure.message if result.failure else ""
                    why = message.strip().partition("\n")[0]
                    self._line("Failing", f"{result.node_id}  {clip(why, 120)}", "red")
                if len(failures) > _LISTED:
                    self._line("Failing", f"and {len(failures) - _LISTED} more", "red")
            case events.SuspectsRanked(suspects) if suspects:
                places = (f"{s.function} ({s.file}:{s.line})" for s in suspects[:3])
                self._line("Suspects", ", ".join(places))
            case events.Progressed(unit="failures"):
                self._line("Progress", wording.progress(event))
            case events.ActionTaken(action, argument):
                self._line("Action", f"{action} {clip(argument, 100)}")
            case events.AttemptJudged(attempt):
                self._line("Attempt", _describe_attempt(attempt))
            case events.CauseFound(cause):
                self._cause(cause)
            case events.ReflectionWritten(note) if note.text not in self._warned:
                self._line("Note", f"{note.file}:{note.line}  {note.text}", "blue")
            case events.WarningRaised(text) if not isinstance(text, Doubt):
                # Doubts wait for the end, to stand beside the patch that they are about.
                self._warn(text)

    def show_progress(self, event: events.Event) -> None:
        if self._activity.follow(event) and self._spinner:
            self._spinner.update(str(self._activity))

    def show_second_proof(self, changed: Sequence[str]) -> None:
        self._line("Changed", f"{some(changed)}, so the patch is tested again", "yellow")

    def print_diff(self, patch: Patch) -> None:
        if not sys.stdout.isatty():
            sys.stdout.flush()
            sys.stdout.buffer.write(patch.diff_bytes())
            sys.stdout.buffer.flush()
        elif patch:
            from rich.console import Console
            from rich.text import Text

            console = Console(soft_wrap=True)
            console.print()
            for line in printable(patch.diff()).split("\n"):
                console.print(Text(line, _diff_style(line)))

    def summarise(self, outcome: Outcome, applied: bool) -> None:
        for warning in wording.remarks(outcome):
            self._warn(warning)
        for index, each in enumerate(outcome.expectations):
            self._line("" if index else "Expects", wording.expectation(each))
        if outcome.status == "added":
            self._line("Confirm", _CONFIRM, "yellow")
        self._evidence(outcome.behaviour, outcome.doubts, outcome.behaviour_note)
        for text in survivors(outcome)[:_LISTED]:
            self._line("Survivor", text, "yellow")
        if len(outcome.survivors) > _LISTED:
            self._line("Survivor", f"and {len(outcome.survivors) - _LISTED} more", "yellow")
        if outcome.survivors_note:
            self._line("Mutants", outcome.survivors_note)
        for number, lead in enumerate(outcome.leads, 1):
            self._lead(number, lead)
        verification = outcome.verification
        for label, what, tests in (
            ("Remains", "", outcome.remaining if outcome.patch else ()),
            ("Unknown", "not checked: ", verification.unchecked),
            ("Also", "failing already: ", verification.already_failing),
            ("Also", "flaky: ", verification.flaky),
            ("Also", "marked xfail, and now passing: ", verification.newly_passing),
        ):
            if listed := [t for t in tests if label == "Remains" or t not in outcome.remaining]:
                self._line(label, what + some(listed, _LISTED), "yellow")
        if outcome.usage.calls:
            self._line("Usage", _describe_usage(outcome.usage))
        reason = outcome.reason or ""
        match outcome.status:
            case "fixed" | "updated" | "added" | "partial":
                doubts = f", with {count(len(outcome.doubts), 'doubt')}" if outcome.doubts else ""
                self._line(
                    outcome.status.capitalize(),
                    f"by {outcome.origin}{doubts}; checked {verification.checked:,} of "
                    f"{count(verification.total, 'test')}, isolation {outcome.isolation}. "
                    + ("The patch is applied." if applied else "Add --apply to write the patch."),
                    "yellow" if doubts else "green",
                )
                if reason:
                    self._line("The rest", reason, "yellow")
            case "gave_up":
                self._line("Gave up", reason, "yellow")
            case "nothing_to_fix":
                self._line("Passing", reason, "green")
            case "nothing_to_add":
                self._line("No need", reason, "green")
            case "cannot_run":
                self._line("Error", reason, "red")
            case "cancelled":
                self._line("Stopped", "Cancelled. Nothing was changed.", "yellow")

    def _break_silences(self) -> None:
        """Prints a line now and then, so that a log can tell a slow stage from a hang."""
        started = time.monotonic()
        while not self._ended.wait(self._last_line + _SILENCE_SECONDS - time.monotonic()):
            if time.monotonic() - self._last_line >= _SILENCE_SECONDS:
                self._line("Working", f"{self._activity} ({time.monotonic() - started:.0f} s)")

    def _evidence(
        self, rows: Sequence[ChangedCall], doubts: Sequence[Doubt], note: str = ""
    ) -> None:
        for index, text in enumerate(filter(None, [*map(wording.changed_call, rows), note])):
            self._line("" if index else "Changes", text)
        for doubt in doubts:
            self._line("Doubt", f"[{doubt.kind}] {doubt.text}", "yellow")

    def _lead(self, number: int, lead: Lead) -> None:
        """Shows a lead, indented so that not even `2>&1 | git apply` can take it for the patch."""
        title = wording.lead_title(number, lead.origin)
        self._line("Unproved", f"{title}. It is never applied.", "magenta")
        for line in lead.patch.diff().replace("\r\n", "\n").removesuffix("\n").split("\n"):
            self._line("", f"| {line}", text_style=_diff_style(line))
        self._evidence(lead.behaviour, lead.doubts)

    def _cause(self, cause: Cause) -> None:
        self._warned.add(cause.text)  # Its note would say it again.
        self._line("Cause", f"[{cause.kind}] {cause.text}", "green")
        for line in (cause.diff or "").splitlines():
            self._line("", f"| {line}", text_style=_diff_style(line))
        if cause.command:
            self._line("See it", cause.command)

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._line("Warning", text, "yellow")

    def _line(self, label: str, text: str, style: str = "cyan", text_style: str = "") -> None:
        text = " ".join(text.splitlines())
        if self._console is None:
            with self._printing:
                say(f"{label:<{_LABEL_WIDTH}}{text}")
                self._last_line = time.monotonic()
            return
        from rich.table import Table
        from rich.text import Text

        row = Table.grid()
        row.add_column(width=_LABEL_WIDTH, style=f"bold {style}")
        row.add_column(overflow="fold")
        row.add_row(label, Text(printable(text), text_style))
        self._console.print(row)


def _diff_style(line: str) -> str:
    return next((style for mark, style in _DIFF_STYLES.items() if line.startswith(mark)), "")


def _describe_attempt(attempt: Attempt) -> str:
    verdict = attempt.verdict
    result = clip(verdict.reason, 200) if isinstance(verdict, Rejected) else "passes the tests"
    spent = f"; {_describe_usage(attempt.usage)}" if attempt.usage.calls else ""
    return f"{attempt.number} ({attempt.origin}{spent}): {result}"


def _describe_usage(usage: Usage) -> str:
    return f"{count(usage.calls, 'call')}, {count(usage.tokens, 'token')}, {wording.price(usage)}"


@contextmanager
def cancel_on_signals() -> Iterator[threading.Event]:
    """The event that Ctrl-C and `kill` set, so that a run ends in order and leaves nothing."""
    cancel = threading.Event()

    def request_cancel(*_: object) -> None:
        # From a thread, because the interrupted code may be holding the event's lock.
        threading.Thread(target=cancel.set).start()

    names = ("SIGINT", "SIGTERM", "SIGHUP")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    earlier = {number: signal.signal(number, request_cancel) for number in numbers}
    try:
        yield cancel
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
