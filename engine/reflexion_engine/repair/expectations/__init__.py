"""Takes the new expected values of stale tests from a run."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from reflexion_engine.code.assertions import Assertion
from reflexion_engine.code.syntax import expression
from reflexion_engine.diagnose.mentions import imported_files
from reflexion_engine.findings import Finding, NameModel
from reflexion_engine.judge.updates.values import Unfit
from reflexion_engine.mutation.candidate import Edit
from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.patch import Patch
from reflexion_engine.repair.expectations import texts
from reflexion_engine.repair.expectations.literals import in_old_quotes, rewrite
from reflexion_engine.repair.expectations.origins import Moment, NotWritten, Origin
from reflexion_engine.repair.expectations.probes import Probes
from reflexion_engine.source import SourceText
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.expectations import Mismatch, Probed, Prober
from reflexion_sandbox.report import TestResult

_VARIES = "The value that it gets differs from run to run, so there is none to record."
_ASK_A_MODEL = Finding.of("A model can follow renames and new signatures.", NameModel())
_NOT_WRITTEN = _ASK_A_MODEL.within(
    "Its expected value is not a literal or a file that can be changed by itself."
)
_NOT_A_VALUE = _ASK_A_MODEL.within("It needs more than new values in its comparisons.")
_NO_SNAPSHOT = _ASK_A_MODEL.within("The update mode of its snapshot tool changed nothing.")
_SHARED = _ASK_A_MODEL.within("It shares its expected value with a case that needs another.")


class NewValues:
    """The edits that update some tests. A test gets all of its new values, or none."""

    def __init__(
        self, environment: Environment, failures: Sequence[TestResult], seconds: float, unfit: Unfit
    ) -> None:
        self._environment = environment
        self._modules = Modules(environment.project)
        self._prober = Prober(environment.sandbox, environment.cancel, seconds)
        self._probes = Probes(self._modules, self._test_files(failures))
        self._edits: dict[str, set[Edit]] = {}
        self._flags: dict[str, tuple[str, ...]] = {}
        self.reasons: dict[str, str] = {failure.node_id: _NOT_A_VALUE for failure in failures}
        """For each test that gets no new values, why."""
        tests, files = list(self.reasons), environment.files(self._probes.patch)
        first = self._prober.probe(tests, files)
        second = self._prober.probe(tests, files) if any(p.passed for p in first.values()) else {}
        for test, probed in first.items():
            if probed.passed and (probed.mismatches or probed.flags):
                is_steady = test in second and second[test].mismatches == probed.mismatches
                self.reasons[test] = self._take(probed, unfit) if is_steady else _VARIES
        for test in _in_conflict(self._edits):
            del self._edits[test]
            self.reasons[test] = _SHARED

    def patch(self, functions: Collection[str]) -> Patch:
        tests = [test for test in self._edits if function_of(test) in functions]
        patch = self._applied({edit for test in tests for edit in self._edits[test]})
        if flags := sorted({flag for test in tests for flag in self._flags[test]}):
            patch = patch.then(self._snapshots([t for t in tests if self._flags[t]], patch, flags))
        return patch

    def _test_files(self, failures: Iterable[TestResult]) -> set[str]:
        project = self._environment.project
        paths = {it.place.path if it.place else file_of(it.node_id) for it in failures}
        paths |= {f.path for it in failures if it.failure for f in it.failure.frames}
        paths = {path for path in paths if path in project.files and is_read_only(project, path)}
        paths |= {helper for path in paths for helper in imported_files(project, path)}
        return {path for path in paths if is_read_only(project, path)}

    def _take(self, probed: Probed, unfit: Unfit) -> str:
        try:
            edits = {edit for it in probed.mismatches for edit in self._edits_for(it, probed)}
        except NotWritten:
            return _NOT_WRITTEN
        if _in_conflict({probed.test: edits}):
            return _SHARED
        if reason := unfit.why(self._applied(edits)):
            return reason
        self._edits[probed.test], self._flags[probed.test] = edits, probed.flags
        return ""

    def _edits_for(self, mismatch: Mismatch, probed: Probed) -> list[Edit]:
        path, line = mismatch.stack[0]
        if not path:
            raise NotWritten
        module, sites = self._modules[path], self._probes.sites
        if mismatch.site is None:
            return [texts.doctest_output(module, line, mismatch.example, *mismatch.sides[0])]
        site = sites[mismatch.site]
        assert isinstance(site, Assertion)
        turns: dict[ast.AST | str, int] = {}
        turns.update(probed.rows.items())
        turns |= {at: n for i, n in mismatch.loops.items() if isinstance(at := sites[i], ast.For)}
        moment = Moment(self._modules, mismatch.stack, turns)
        written = (site.pattern,) if site.pattern else site.operands
        sides = [
            (Origin(node, module, moment), old, new)
            for node, values in zip(written, mismatch.sides, strict=True)
            if (old := expression(values[0])) and (new := expression(values[1]))
        ]
        # The expected side is usually the second, unless the first is plainly a literal.
        if sides and isinstance(sides[0][0].node, ast.Name | ast.Attribute | ast.Call):
            sides.reverse()
        for side in sides:
            with suppress(NotWritten, ValueError, RecursionError):
                if edits := list((texts.pattern if site.pattern else rewrite)(*side)):
                    return edits
        for side in sides:
            with suppress(NotWritten, RecursionError):
                return [texts.golden_file(*side, probed.read)]
        raise NotWritten

    def _applied(self, edits: Iterable[Edit]) -> Patch:
        changed: dict[str, str] = {}
        for edit in sorted(edits, key=lambda it: (it.start, it.stop), reverse=True):
            text = changed.get(edit.path, self._modules[edit.path].text)
            changed[edit.path] = text[: edit.start] + edit.text + text[edit.stop :]
        return Patch.of(self._modules.project.change(*item) for item in changed.items())

    def _snapshots(self, tests: list[str], patch: Patch, flags: list[str]) -> Patch:
        files, project = self._environment.files(patch), self._environment.after(patch).project
        first, second = (self._prober.update_snapshots(tests, files, flags) for _ in range(2))
        changes = (project.change(p, SourceText.decode(it).text) for p, it in first.items())
        patch = Patch.of(map(in_old_quotes, changes))
        if first != second or not patch:
            self.reasons |= dict.fromkeys(tests, _VARIES if patch else _NO_SNAPSHOT)
        return patch if first == second else Patch()


def _in_conflict(edits: dict[str, set[Edit]]) -> set[str]:
    """The tests with an edit that overlaps a different one."""
    owners: dict[Edit, set[str]] = defaultdict(set)
    for test, own in edits.items():
        for edit in own:
            owners[edit].add(test)
    ordered = sorted(owners, key=lambda edit: (edit.path, edit.start, edit.stop))
    found: set[str] = set()
    for index, edit in enumerate(ordered):
        for later in ordered[index + 1 :]:
            is_same_place = (later.start, later.stop) == (edit.start, edit.stop)
            if later.path != edit.path or (later.start >= edit.stop and not is_same_place):
                break
            found |= owners[edit] | owners[later]
    return found
