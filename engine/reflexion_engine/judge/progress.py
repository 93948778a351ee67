"""Patches that take a target past its error to a later one, and are kept to be built on."""

import re
from collections.abc import Hashable
from dataclasses import replace

from reflexion_engine.code.python_file import statement_at
from reflexion_engine.diagnose.causes import missing_name
from reflexion_engine.diagnose.collect import collect_evidence
from reflexion_engine.diagnose.reproduce import rerun
from reflexion_engine.judge.problem import Problem
from reflexion_engine.judge.suite.worsening import how_worse
from reflexion_engine.patch import Patch
from reflexion_engine.records import Doubt, Lead, Reflection, Rejected
from reflexion_engine.workspace.environment import NO_PATCH
from reflexion_engine.workspace.node_ids import covers, function_of
from reflexion_sandbox.report import Frame, TestResult

_WAYS_AROUND_AN_ERROR = ("fits_the_test", "silenced")


class Progress:
    """How far a model has come with one problem. None of it is proved until the targets pass."""

    def __init__(self, problem: Problem) -> None:
        self._start = problem
        self.patch = Patch()
        """The kept steps together, against the code that the problem began with."""
        self.rest = problem
        """What is left of the problem, in the code with `patch`."""
        self._stops = {_stop(problem.evidence.targets[0], self.patch)}
        self.lead: Lead | None = None
        """The patch that was last kept, with how far it got."""
        self._may_start_over = True

    def leads_further(self, step: Patch, verdict: Rejected) -> bool:
        """Whether the target gets to a later error, at which it has not stopped before."""
        environment, was = self.rest.environment, self.rest.evidence.targets[0]
        now = next((r for r in verdict.failures if covers(was.node_id, r.node_id)), None)
        if now is None or now.timed_out or _stop(now, self.patch.then(step)) in self._stops:
            return False
        if how_worse(was, now, (environment.project, environment.after(step).project)):
            return False
        return self._was_next_in_line(was, now) or bool(self._ran(step) - self._ran(NO_PATCH))

    def keep(self, step: Patch, verdict: Rejected) -> Rejected:
        """Keeps a step that leads further, unless it does harm. Returns the verdict, with why."""
        whole, was = self.patch.then(step), self.rest.evidence.targets[0]
        harmless = self._start.prove_harmless(whole)
        if isinstance(harmless, Rejected):
            return replace(verdict, reason=f"{verdict.reason}\n{harmless.reason}")
        if evasions := [it for it in harmless.doubts if it.kind in _WAYS_AROUND_AN_ERROR]:
            return replace(verdict, reason=f"{verdict.reason}\n{evasions[0]}")
        environment = self.rest.environment.after(step)
        found = rerun(environment, self.rest.found)
        if not (own := [r for r in found.failures if covers(was.node_id, r.node_id)]):
            return verdict
        targets = [r for r in own if function_of(r.node_id) == function_of(own[0].node_id)]
        evidence = collect_evidence(environment, found, targets)
        self.rest = replace(self.rest, environment=environment, evidence=evidence, found=found)
        self.patch = whole
        self._stops.add(_stop(targets[0], whole))
        errors = "an error" if len(self._stops) == 2 else f"{len(self._stops) - 1} errors"
        how_far = f"The patch gets past {errors} and breaks nothing, but {verdict.reason}"
        self.lead = Lead(whole, "model", (Doubt("suite_red", how_far), *harmless.doubts))
        return replace(verdict, reason=f"{how_far}\nIt is kept, and costs no trial.")

    def undo(self) -> Rejected:
        """Answers a step that only takes back all that was kept. It is free, but only once."""
        if not self._may_start_over:
            return Rejected("still_failing", "That only undoes the kept change, which stays.")
        self._may_start_over = False
        self.patch, self.rest = Patch(), self._start
        self._stops = {_stop(self.rest.evidence.targets[0], self.patch)}
        return Rejected("still_failing", "The kept change is undone, which costs no trial.")

    def placed(self, note: Reflection) -> Reflection:
        """A note on the code with `patch`, at its line in the code without."""
        return replace(note, line=_line_without(self.patch, note.file, note.line))

    def _was_next_in_line(self, was: TestResult, now: TestResult) -> bool:
        """Whether the statement that failed held a second missing name, as imports often do."""
        name, project = missing_name(now), self.rest.environment.project
        if not name or name == missing_name(was) or not (frames := _own_frames(was)):
            return False
        file = project.view(frames[-1].path)
        statement = statement_at(file, frames[-1].line)
        return statement is not None and name in re.findall(r"\w+", file.text_of(statement))

    def _ran(self, step: Patch) -> set[tuple[str, int]]:
        """The lines that the targets run with the step, other than those that it wrote."""
        request = replace(self.rest.evidence.target_request(), trace=True)
        report = self.rest.environment.run(request, step)
        written = {(change.path, line) for change in step.changes for line in change.added_lines}
        traces = (report.import_lines, *(result.lines for result in report.results.values()))
        ran = {(path, n) for trace in traces for path, lines in trace.items() for n in lines}
        return {(path, _line_without(step, path, line)) for path, line in ran - written}


def _stop(result: TestResult, patch: Patch) -> Hashable:
    """Where a test stopped, as a key that is the same whatever the patch has moved."""
    stack = tuple((f.path, _line_without(patch, f.path, f.line)) for f in _own_frames(result))
    return stack, missing_name(result)


def _own_frames(result: TestResult) -> list[Frame]:
    return [frame for frame in result.failure.frames if frame.in_project] if result.failure else []


def _line_without(patch: Patch, path: str, line: int) -> int:
    change = patch.get(path)
    return change.line_before(line) if change else line
