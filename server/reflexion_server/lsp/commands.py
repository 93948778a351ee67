"""The `reflexion.*` commands, as `docs/lsp.md` describes them."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from reflexion_engine.errors import CannotRun
from reflexion_engine.findings import user_config_file
from reflexion_engine.patch import Patch
from reflexion_engine.records import Outcome
from reflexion_engine.time_limits import ANSWER_SECONDS
from reflexion_server.lsp.editor.arguments import Argument
from reflexion_server.lsp.editor.client import printable
from reflexion_server.lsp.editor.messages import CloseReason
from reflexion_server.lsp.editor.paths import path_of
from reflexion_server.lsp.notes.marks import Mark
from reflexion_server.lsp.patches.delivery import Delivery
from reflexion_server.lsp.patches.offer import Offer, Row, rows_of
from reflexion_server.lsp.runs import remedies
from reflexion_server.lsp.runs.history import FixRun
from reflexion_server.lsp.runs.reports import write_report
from reflexion_server.lsp.runs.target import JobName, Target
from reflexion_server.lsp.services import Services
from reflexion_server.lsp.targets.choosing import find_target, located, survivor_at
from reflexion_server.lsp.workflows.consent import Consent
from reflexion_server.lsp.workflows.fixing import Fixing, Request
from reflexion_server.lsp.workflows.marking import (
    Correction,
    ask_for_correction,
    mark_row,
    right_result,
    show_marks,
)
from reflexion_server.lsp.workflows.setup import Setup
from reflexion_server.lsp.workflows.testing import Tally, run_target
from reflexion_server.lsp.workflows.verifying import verify
from reflexion_server.outcome_json import outcome_json

_NO_REVIEW = "No fix is waiting for review."


class Commands:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._editor, self._client = services.editor, services.editor.client
        self._jobs, self._board = services.jobs, services.board
        self.delivery = Delivery(services)
        self.reviews = self.delivery.reviews
        self._fixing = Fixing(services, self.delivery, Consent(self._client))
        self._setup = Setup(services.editor, services.engine, services.jobs)
        self._handlers: dict[str, Callable[[Argument], Awaitable[object]]] = {
            "reflexion.fix": partial(self._start, "fix"),
            "reflexion.updateTests": partial(self._start, "update_tests"),
            "reflexion.verify": partial(self._start, "verify"),
            "reflexion.why": partial(self._start, "why"),
            "reflexion.addTests": partial(self._start, "add_tests"),
            "reflexion.portTests": self._port_tests,
            "reflexion.run": self._run,
            "reflexion.cancel": self._cancel,
            "reflexion.apply": self._apply,
            "reflexion.discard": self._discard,
            "reflexion.undo": self._undo,
            "reflexion.retry": self._retry,
            "reflexion.wrong": self._wrong,
            "reflexion.marks": self._marks,
            "reflexion.clearMarks": self._clear_marks,
            "reflexion.review": self._review,
            "reflexion.chooseModel": self._choose_model,
            "reflexion.allow": self._allow,
            "reflexion.notes": self._notes,
            "reflexion.dismiss": self._dismiss,
            "reflexion.clear": self._clear,
            "reflexion.report": self._report,
        }

    async def execute(self, params: types.ExecuteCommandParams) -> object:
        if params.command not in self._handlers:
            raise JsonRpcInvalidParams(f"There is no command {params.command}.")
        return await self._handlers[params.command](Argument.parse(params))

    async def _start(self, job: JobName, argument: Argument) -> object:
        try:
            target = self._target(job, argument)
        except CannotRun as error:
            return self._cannot_run(str(error))
        return outcome_json(await self._perform(Request(target, argument.hint), argument.token))

    async def _port_tests(self, argument: Argument) -> object:
        try:
            target = self._target("fix", argument)
        except CannotRun as error:
            return self._cannot_run(str(error))
        request = Request(replace(target, with_tests=True), argument.hint)
        return outcome_json(await self._perform(request, argument.token))

    def _target(self, job: JobName, argument: Argument) -> Target:
        """What a job is to work on: the argument's tests, or those of the run that it names."""
        earlier = self._find_run(argument.id) if argument.id else None
        target = earlier.target if earlier else find_target(argument, self._editor, self._board)
        target = replace(target, job=job)
        if job in ("verify", "add_tests"):
            base = argument.base or target.base
            survivor = survivor_at(argument, self._board) if job == "add_tests" else None
            target = Target(target.root, argument.tests or (), job, base=base, survivor=survivor)
        elif job == "fix" and argument.traceback is not None:
            target = replace(target, tests=(), traceback=argument.traceback)
        return located(target, self._editor)

    async def _perform(self, request: Request, token: types.ProgressToken | None = None) -> Outcome:
        if request.target.job == "verify":
            return await verify(self._services, request.target, token)
        return await self._fixing.fix(request, token)

    async def _run(self, argument: Argument) -> object:
        try:
            target = self._target("run_tests", argument)
        except CannotRun as error:
            self._client.say("error", str(error))
            return Tally(0, 0, str(error))
        return await run_target(self._services, target, argument.token)

    async def _cancel(self, argument: Argument) -> object:
        cancelled = self._jobs.stop(lambda job: argument.id in (None, job.id))
        if not cancelled:
            self._client.say("info", "Nothing is running.")
        return {"cancelled": cancelled}

    async def _apply(self, argument: Argument) -> object:
        offer = self.reviews.find(argument.id)
        if offer is None:
            self._client.say("info", _NO_REVIEW)
            return {"applied": False, "message": _NO_REVIEW}
        # An edit that has gone to the editor cannot be called back, so neither can this.
        ending = await asyncio.shield(self.delivery.apply(offer))
        return {
            "applied": ending.status in ("fixed", "updated", "added", "partial"),
            "message": printable(ending.message),
        }

    async def _discard(self, argument: Argument) -> object:
        offer = self.reviews.find(argument.id)
        if offer:
            await self._turn_down(offer, "discarded")
        else:
            self._client.say("info", _NO_REVIEW)
        return {"discarded": offer is not None}

    async def _undo(self, argument: Argument) -> object:
        ending = await asyncio.shield(self.delivery.applied.undo(argument.id))
        self._client.say(ending.level, ending.message)
        return {"undone": ending.status == "undone", "message": printable(ending.message)}

    async def _retry(self, argument: Argument, correction: Correction | None = None) -> object:
        offer = self.reviews.find(argument.id)
        run = offer.run if offer else self._find_run(argument.id)
        if run is None or run.target.job == "run_tests":
            return self._cannot_run("There is no fix to try again. Run Reflexion fix on a test.")
        unwanted = Patch()
        if run.outcome and run.turned_down:
            unwanted = run.outcome.patch
        if offer:
            unwanted = offer.outcome.patch
        if argument.wrong:
            try:
                row, unwanted = _row(offer, argument.wrong)
                typed = Correction(right_result(argument.right, row), argument.keep)
                await mark_row(self._services, run, row, correction or typed)
            except CannotRun as error:
                return self._cannot_run(str(error))
        if offer:
            await self._turn_down(offer, "retried")
        discarded = (*run.discarded, unwanted) if unwanted else run.discarded
        request = Request(run.target, argument.hint, retry=True, discarded=discarded)
        return outcome_json(await self._perform(request, argument.token))

    async def _wrong(self, argument: Argument) -> object:
        """As a retry with `wrong`, after asking for the right result."""
        offer = self.reviews.find(argument.id)
        try:
            row = _row(offer, argument.wrong or 0)
        except CannotRun as error:
            return self._cannot_run(str(error))
        if offer is None or argument.right or not self._client.can.dialogs:
            return await self._retry(argument)
        correction = await ask_for_correction(self._editor, offer.run.target.root, row.call)
        # The review may have been closed or proved again while the user typed.
        if correction is None or offer.closed or row not in rows_of(offer):
            return None
        number = rows_of(offer).index(row) + 1
        return await self._retry(replace(argument, id=offer.run.id, wrong=number), correction)

    async def _marks(self, argument: Argument) -> object:
        root = self._root(argument)
        return await show_marks(self._services, root) if root else []

    async def _clear_marks(self, argument: Argument) -> object:
        feedback, root = self._services.feedback, self._root(argument)
        said = list(feedback.of(root)) if root else []
        if root:
            feedback.remove(root, said)
        return {"cleared": len(said)}

    def _root(self, argument: Argument) -> Path | None:
        try:
            return self._target("fix", argument).root
        except CannotRun as error:
            self._client.say("error", str(error))
            return None

    async def _review(self, argument: Argument) -> object:
        review = self.reviews.show(argument.id)
        if review is None:
            self._client.say("info", _NO_REVIEW)
        return review

    async def _choose_model(self, argument: Argument) -> object:
        # With no id, or that of a choice that failed, it is the last fix that may be waiting.
        run = self._find_run(argument.id) or self._services.history.find(None)
        waits = run and run.outcome and remedies.wants_model(run.outcome)
        root = run.target.root if run else self._editor.workspace.first_folder() or Path.home()
        return await self._set_up(lambda: self._setup.choose_model(root), run if waits else None)

    async def _allow(self, argument: Argument) -> object:
        run = self._find_run(argument.id)
        return await self._set_up(lambda: self._setup.allow(run), run)

    async def _set_up(self, step: Callable[[], Awaitable[bool]], waiting: FixRun | None) -> object:
        try:
            if not self._client.can.dialogs:
                raise CannotRun(f"This editor cannot ask. Put settings in {user_config_file()}.")
            changed = await step()
        except CannotRun as error:
            self._client.say("error", remedies.worded(error.finding, self._client.can))
            changed = False
        if not (changed and waiting):
            return {"changed": changed, "outcome": None}
        if waiting.target.job == "run_tests":
            await run_target(self._services, waiting.target, None)
            return {"changed": True, "outcome": None}
        request = Request(waiting.target, discarded=waiting.discarded)
        return {"changed": True, "outcome": outcome_json(await self._perform(request))}

    async def _notes(self, argument: Argument) -> object:
        uri_of = self._editor.workspace.uri_of
        return [
            _ListedNote(note.id, uri_of(note.pin.path), note.pin.line, printable(note.text))
            for note in self._board.notes
        ]

    async def _dismiss(self, argument: Argument) -> object:
        path = path_of(argument.uri) if argument.uri else None
        notes = self._board.notes

        def is_chosen(mark: Mark) -> bool:
            if argument.id is not None:
                return mark.id == argument.id
            is_here = mark.pin.path == path and argument.line in (None, mark.pin.line)
            return is_here and mark in notes

        dismissed = self._board.update(remove=is_chosen)
        if not dismissed:
            self._client.say("info", "There is no note here.")
        return {"dismissed": dismissed}

    async def _clear(self, argument: Argument) -> object:
        return {"dismissed": self._board.update(remove=lambda mark: True)}

    async def _report(self, argument: Argument) -> object:
        run = self._find_run(argument.id)
        if run is None or run.outcome is None:
            self._client.say("info", "There is no report until a fix has ended.")
            return None
        try:
            report = await asyncio.to_thread(write_report, run, run.outcome, self._client.can)
        except OSError as error:
            self._client.say("error", f"The report could not be written: {error}")
            return None
        if not self._client.can.review:
            await self._open(report.uri)
        return report

    async def _open(self, uri: str) -> None:
        if self._client.can.show_document:
            params = types.ShowDocumentParams(uri=uri, take_focus=True)
            await self._client.ask(types.WINDOW_SHOW_DOCUMENT, params, ANSWER_SECONDS)
        else:
            self._client.say("info", f"The report is in {path_of(uri)}")

    def _find_run(self, run_id: str | None) -> FixRun | None:
        """A run from the history, or from a note that has outlasted its place there."""
        noted = (note.run for note in self._board.notes if note.run.id == run_id)
        return self._services.history.find(run_id) or next(noted, None)

    async def _turn_down(self, offer: Offer, reason: CloseReason) -> None:
        run = offer.run
        self._jobs.stop(
            lambda job: job.id == run.id or (job.kind == "verify" and job.target == run.target)
        )
        self.reviews.close(offer, reason)
        await self.delivery.applied.take_back(offer)

    def _cannot_run(self, reason: str) -> object:
        self._client.say("error", reason)
        return outcome_json(Outcome("cannot_run", reason))


def _row(offer: Offer | None, number: int) -> Row:
    rows = rows_of(offer) if offer else []
    if not 0 < number <= len(rows):
        raise CannotRun(f"The review has no row {number} to mark as wrong.")
    if rows[number - 1].call.replay is None:
        raise CannotRun(
            "This review is from an earlier version, so its calls cannot be made again. "
            "Run the fix again, and mark the result there."
        )
    return rows[number - 1]


@dataclass(frozen=True)
class _ListedNote:
    id: str
    uri: str
    line: int
    text: str
