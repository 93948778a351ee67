"""Looks for a call that tells the project from a small edit of it, for one edit after another."""

import ast
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import islice

from reflexion_engine.judge.behaviour.changes import ChangedCode, Constant, constants_at
from reflexion_engine.judge.behaviour.comparison import SEEN_SECONDS, Comparison, seconds_for_varied
from reflexion_engine.judge.behaviour.neighbours import interleaved
from reflexion_engine.judge.behaviour.pairs import TIMEOUT, Pair
from reflexion_engine.judge.behaviour.table import clearest_first
from reflexion_engine.judge.behaviour.variations import Variation, Variations
from reflexion_engine.patch import Patch
from reflexion_engine.workspace.environment import NO_PATCH, Environment
from reflexion_sandbox.behaviour import Call, Evaluator, Line, Recording, Result, Trial, Version
from reflexion_sandbox.screening import Swap

_MOST_ORIGINS, _MOST_VARIED, _MOST_CHECKED = 6, 240, 3
_CPU_SECONDS = 0.25
"""For all the calls on one version."""


@dataclass(frozen=True)
class SmallEdit:
    patch: Patch
    statement: ast.stmt
    lines: frozenset[Line] | None
    """A call meets the edit if it runs one of these. None if any call may."""
    swaps: tuple[Swap, ...] | None
    """The edit as code to swap in, if that has the same effect."""


class EditComparison(Comparison):
    """Records the calls once, and makes them in one process. A pair's `before` is the edit's."""

    def __init__(
        self, environment: Environment, patches: Sequence[Patch], tests: Sequence[str]
    ) -> None:
        """`patches` together touch every function that an edit will. `tests` reach the edits."""
        self._launch = ExitStack()
        self._evaluator: Evaluator | None = None
        self._swaps: dict[Patch, tuple[Swap, ...] | None] = {NO_PATCH: ()}
        super().__init__(environment, ChangedCode(environment.project, patches), tests, NO_PATCH)

    def close(self) -> None:
        """Ends the process, until it is needed again. No other version can run while it lives."""
        self._evaluator = None
        self._launch.close()

    def pairs_at(self, edit: SmallEdit) -> list[Pair]:
        """The results of the calls that meet the edit. What they print is left out."""
        if not self._environment.sandbox.contained:
            return []
        self._swaps[edit.patch] = edit.swaps
        path = edit.patch.changes[0].path
        project = self._environment.project
        functions = [(p, s) for p, s in self.changes.functions(NO_PATCH) if p == path]
        own = [(p, s.start) for p, s in functions if s.start <= edit.statement.lineno <= s.end]
        groups = (self._repeatable.get(function, []) for function in own or self._repeatable)
        calls = list(dict.fromkeys(interleaved(*groups)))
        constants = constants_at(project.view(path), edit.statement)
        constants += self.changes.constants(NO_PATCH, own[0] if own else (path, 0))
        plan = self._plan_at(edit, calls, list(dict.fromkeys(constants)))
        afters = {t: r for t, r in self._real_results(plan).items() if _meets(r, edit.lines)}
        befores = self._results_with(edit.patch, list(afters))
        pairs = self._paired(befores, afters)
        return [replace(pair, left_out=pair.left_out | {"printed"}) for pair in pairs]

    def clearest(self, pairs: Sequence[Pair], edit: SmallEdit) -> list[Pair]:
        """A few of the pairs that differ every time, and in more than an error's message."""
        differing = (
            pair
            for pair in pairs
            if pair.differing and TIMEOUT not in (pair.before.raised, pair.after.raised)
            if not (pair.is_rejected and pair.before.raised == pair.after.raised)
        )
        return self.steady(clearest_first(differing)[:_MOST_CHECKED], edit.patch)

    def _plan_at(
        self, edit: SmallEdit, calls: Sequence[Call], constants: Collection[Constant]
    ) -> dict[Trial, Variation]:
        """The tests' calls, and variations, mostly of those that meet the edit."""
        plan = {Trial(call, SEEN_SECONDS): Variation(call, call) for call in calls}
        seen = self._real_results(plan)
        origins = sorted(seen, key=lambda trial: not _meets(seen[trial], edit.lines))
        chosen = [trial.call for trial in islice(origins, _MOST_ORIGINS)]
        varied = Variations(calls, constants, self._public_recording).of(chosen, _MOST_VARIED)
        seconds = seconds_for_varied(seen.values())
        return plan | {Trial(variation.call, seconds): variation for variation in varied}

    def _real_results(self, plan: dict[Trial, Variation]) -> dict[Trial, Result]:
        new = [trial for trial in plan if trial not in self._plan]
        self._plan = plan | self._plan
        self._results |= self._results_with(NO_PATCH, new)
        faithful = self._faithful(self._results)
        return {trial: faithful[trial] for trial in plan if trial in faithful}

    def _record_reaching(self, tests: Sequence[str]) -> Recording:
        return self._record(self._version(NO_PATCH), tests)

    def _results_with(self, patch: Patch, trials: Sequence[Trial]) -> dict[Trial, Result]:
        swaps = self._swaps[patch]
        if trials and swaps is not None:
            if self._evaluator is None:
                launch = self._version(NO_PATCH).evaluating(self.recording)
                self._evaluator = self._launch.enter_context(launch)
            if (results := self._evaluator(trials, _CPU_SECONDS, swaps)) or not swaps:
                return results
        return super()._results_with(patch, trials)

    def _version(self, patch: Patch) -> Version:
        self.close()
        return super()._version(patch)


def _meets(result: Result, lines: frozenset[Line] | None) -> bool:
    return lines is None or not lines.isdisjoint(result.lines)
