"""The search for survivors within a budget of time, and what it finds."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from time import monotonic

from reflexion_engine.judge.behaviour.edits import EditComparison, SmallEdit
from reflexion_engine.judge.behaviour.neighbours import interleaved
from reflexion_engine.judge.behaviour.pairs import Pair
from reflexion_engine.judge.behaviour.wording import row_of
from reflexion_engine.judge.strength.mutants import LinesByFile, Mutant, in_turn, mutants_of
from reflexion_engine.judge.strength.reach import Reach
from reflexion_engine.judge.strength.relevance import matters, tells
from reflexion_engine.judge.strength.trying import Result, Screening, run_with
from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.mutation.deadline import hurried
from reflexion_engine.mutation.swaps import SwapBuilder
from reflexion_engine.patch import Patch
from reflexion_engine.phrase import count
from reflexion_engine.records import MOST_SURVIVORS, Survivor
from reflexion_engine.workspace.environment import Environment
from reflexion_sandbox.behaviour import Recording
from reflexion_sandbox.errors import Cancelled
from reflexion_sandbox.report import RunReport
from reflexion_sandbox.request import RunRequest

NOTHING_TO_MUTATE = "No mutant was tried: tests run no changed line that can hold a fault."
# Shares of the budget: until mutants are written, until they are screened, and kept back for runs.
_SHARE_FOR_WRITING, _SHARE_FOR_SCREENING, _SHARE_FOR_CONFIRMING = 0.2, 0.5, 0.35
_TESTS_RECORDED_A_LINE, _MOST_RECORDED = 6, 30


@dataclass(frozen=True)
class Proof:
    """A call that tells a mutant from the real code. `pair.before` is the mutant's result."""

    pair: Pair
    recording: Recording


@dataclass(frozen=True)
class SurvivingMutant:
    survivor: Survivor
    patch: Patch
    tests: tuple[str, ...]
    """Those that reach its line."""
    proof: Proof | None


@dataclass(frozen=True)
class Strength:
    """How well the tests notice faults in some lines."""

    mutants: tuple[SurvivingMutant, ...] = ()
    """The most telling first."""
    note: str = ""
    tried: int = 0
    noticed: int = 0
    is_complete: bool = True
    """False if there may be a survivor that was not found."""

    @property
    def shown(self) -> tuple[Survivor, ...]:
        best: dict[tuple[str, int], Survivor] = {}
        for mutant in self.mutants:
            best.setdefault((mutant.survivor.file, mutant.survivor.line), mutant.survivor)
        return tuple(islice(best.values(), MOST_SURVIVORS))


class Search:
    """Screens all the mutants, seeks a call for each that passed, and confirms those to show."""

    def __init__(
        self, environment: Environment, lines: LinesByFile, run: RunReport, seconds: float
    ) -> None:
        self._began, self._seconds = monotonic(), seconds
        modules = Modules(environment.project)
        self._unhurried, self._swaps = environment, SwapBuilder(modules)
        self._environment = self._until(seconds)
        every = mutants_of(modules, lines, is_isolated=environment.sandbox.contained)
        writing = self._until(_SHARE_FOR_WRITING * seconds).cancel
        mutants = in_turn(takewhile(lambda mutant: not writing.is_set(), every))
        self._is_late = self._lacks_mutants = writing.is_set()
        self._reach = Reach(environment, run, mutants)
        self._mutants = list(filter(self._reach.may_run, mutants))
        self._results: dict[Mutant, Result] = {}
        self._without_effect: set[Mutant] = set()
        """Those for which no call shows a difference, and that do not plainly matter."""
        self._without_call: set[Mutant] = set()
        """Those that no call could be made for."""
        self._has_passed_some: set[Mutant] = set()
        self._found: dict[Mutant, SurvivingMutant] = {}
        self._comparison: EditComparison | None = None

    def run(self, most: int | None) -> Strength:
        try:
            self._screen()
            self._confirm_the_best(most)
            if "survivor" in self._environment.settings.reject_on and not self._found:
                for mutant in self._without_effect - self._results.keys():
                    self._results[mutant] = run_with(self._environment, self._reach, mutant)
        except Cancelled:
            self._is_late = True
        finally:
            self._end_calls()
        if self._unhurried.cancel.is_set():
            raise Cancelled
        return self._summary()

    @property
    def _seconds_left(self) -> float:
        return self._began + self._seconds - monotonic()

    def _screen(self) -> None:
        reach, environment = self._reach, self._until(_SHARE_FOR_SCREENING * self._seconds)
        screening = Screening(environment, reach, self._swaps)
        with suppress(Cancelled):
            if self._mutants:
                screening.run(self._mutants, self._seconds)
            is_open = screening.unsurveyed and screening.passed.keys() - screening.noticed
            if is_open and environment.sandbox.reaches_services:
                # Only the real code may show which lines a test that needs its grants runs.
                request = RunRequest(only=reach.in_order(screening.unsurveyed), trace=True)
                reach.note_run(environment.run(request))
        self._mutants = list(filter(reach.may_run, self._mutants))
        for mutant, passed in screening.passed.items():
            if mutant in screening.noticed:
                self._results[mutant] = "noticed"
            elif reach.is_direct(mutant) and passed.issuperset(reach.tests(mutant)):
                self._results[mutant] = "passed"
        self._has_passed_some = set(screening.passed)

    def _confirm_the_best(self, most: int | None) -> None:
        waiting = [m for m in self._mutants if self._results.get(m) != "noticed"]
        waiting = list(filter(self._reach.is_run, waiting))
        waiting.sort(key=lambda m: (m not in self._has_passed_some, m.fault.kind))
        while waiting and len(self._found) != most:
            wanted = MOST_SURVIVORS if most is None else most - len(self._found)
            # Calls are made for several at once, since each run ends the process that makes them.
            batch = list(islice(self._worth_showing(waiting, most is not None), wanted))
            self._end_calls()
            for mutant, pairs in batch:
                self._results[mutant] = run_with(self._environment, self._reach, mutant)
                if self._results[mutant] == "passed":
                    self._found[mutant] = self._described(mutant, pairs)
                    if most is not None:
                        waiting = [each for each in waiting if not _share_a_line(each, mutant)]

    def _worth_showing(
        self, waiting: list[Mutant], is_one_a_line: bool
    ) -> Iterator[tuple[Mutant, list[Pair]]]:
        """Takes mutants from `waiting`, and gives each that matters, with calls that show it."""
        given: list[Mutant] = []
        for mutant in list(waiting):
            if given and self._seconds_left < _SHARE_FOR_CONFIRMING * self._seconds:
                return
            if is_one_a_line and any(_share_a_line(mutant, other) for other in given):
                continue
            if self._reach.seconds(self._reach.must_pass(mutant)) > self._seconds_left:
                waiting.remove(mutant)
                self._is_late = True
                continue
            self._comparison = comparison = self._comparison or self._record(waiting)
            edit = self._as_edit(mutant)
            pairs = comparison.pairs_at(edit)
            telling = comparison.clearest(
                [p for p in pairs if tells(mutant.site, mutant.fault, p)], edit
            )
            waiting.remove(mutant)
            if not pairs:
                self._without_call.add(mutant)
            if telling or matters(mutant.site, mutant.fault, [pair.after for pair in pairs]):
                given.append(mutant)
                yield mutant, telling
            else:
                self._without_effect.add(mutant)

    def _record(self, mutants: Sequence[Mutant]) -> EditComparison:
        by_scope = {mutant.site.scope: mutant for mutant in mutants}
        by_lines = {mutant.lines: mutant for mutant in mutants}
        groups = (self._reach.tests(m)[:_TESTS_RECORDED_A_LINE] for m in by_lines.values())
        tests = list(dict.fromkeys(interleaved(*groups)))[:_MOST_RECORDED]
        return EditComparison(self._environment, [m.patch for m in by_scope.values()], tests)

    def _as_edit(self, mutant: Mutant) -> SmallEdit:
        swaps, is_direct = self._swaps.build(mutant.candidate), self._reach.is_direct(mutant)
        return SmallEdit(
            mutant.patch,
            mutant.site.statement,
            mutant.lines if is_direct else None,
            swaps.swaps if swaps and is_direct else None,
        )

    def _described(self, mutant: Mutant, pairs: Sequence[Pair]) -> SurvivingMutant:
        assert self._comparison
        comparison, survivor, proof = self._comparison, mutant.as_survivor(), None
        for pair in comparison.public(pairs, mutant.patch)[:1]:
            row = row_of(pair, comparison.recording, comparison.secrets(mutant.patch))
            survivor = replace(survivor, call=row.call, result=row.after, mutant_result=row.before)
            proof = Proof(pair, comparison.recording)
        tests = tuple(self._reach.seen_tests(mutant) or self._reach.tests(mutant))
        return SurvivingMutant(survivor, mutant.patch, tests, proof)

    def _summary(self) -> Strength:
        results = list(self._results.values())
        noticed, tried = results.count("noticed"), len(results) - results.count("unknown")
        # With no isolation no call is varied, so the lack of one says nothing.
        idle = {mutant for mutant in self._without_effect if self._results.get(mutant) == "passed"}
        settled = idle if self._environment.sandbox.contained else ()
        is_complete = not self._lacks_mutants and all(
            self._results.get(m) == "noticed" or m in settled or m in self._found
            for m in self._mutants
        )
        verb = "was" if 1 in (noticed, tried) else "were"
        tally = f"{noticed:,} of {count(tried, 'mutant')} {verb} noticed."
        sentences = [tally if tried else "No mutant was tried."]
        if alike := idle - self._without_call:
            sentences.append(f"For {len(alike):,} of the rest, no call shows a difference.")
        if unseen := idle & self._without_call:
            sentences.append(f"For {len(unseen):,} that no test noticed, no call could be made.")
        if left := len(self._mutants) - tried:
            sentences.append(f"{count(left, 'mutant')} could not be judged.")
        if self._is_late:
            sentences.append(f"Time ran out after {self._seconds:.0f} s (`mutation_seconds`).")
        note = " ".join(sentences) if self._mutants or self._is_late else NOTHING_TO_MUTATE
        return Strength(tuple(self._found.values()), note, tried, noticed, is_complete)

    def _until(self, seconds: float) -> Environment:
        return hurried(self._unhurried, lambda: monotonic() > self._began + seconds)

    def _end_calls(self) -> None:
        if self._comparison:
            self._comparison.close()


def _share_a_line(first: Mutant, second: Mutant) -> bool:
    return first.site.statement is second.site.statement or first.place == second.place
