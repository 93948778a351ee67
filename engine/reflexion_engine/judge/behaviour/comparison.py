"""Runs two versions of the code on the same calls, and keeps the differences that may be shown."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from reflexion_engine.code.python_file import Symbol
from reflexion_engine.judge.behaviour.changes import ChangedCode
from reflexion_engine.judge.behaviour.examples import doctest_calls
from reflexion_engine.judge.behaviour.neighbours import interleaved
from reflexion_engine.judge.behaviour.pairs import TIMEOUT, Pair
from reflexion_engine.judge.behaviour.privacy import Privacy
from reflexion_engine.judge.behaviour.reaching import MOST_SECONDS, tests_that_reach
from reflexion_engine.judge.behaviour.variations import Variation, Variations
from reflexion_engine.judge.behaviour.wording import with_values
from reflexion_engine.patch import Patch
from reflexion_engine.workspace.environment import NO_PATCH, Environment
from reflexion_sandbox.behaviour import Call, Line, Recording, Result, Trial, Version

# Budgets, in CPU seconds.
_SHARE_SECONDS = 0.4
"""For a test that is recorded, or for all the calls of one changed function."""
SEEN_SECONDS = 0.15
"""For one of the tests' calls."""
_VARIED_SECONDS = 0.02
"""For a varied call, on top of a few times what the tests' calls take."""

_FIRST_TESTS = 30
# For each changed function.
_MOST_SEEN = 40
_MOST_INNER = 6
_MOST_ORIGINS = 10
_MOST_VARIED = 100
_VARIED_IN_ALL = 3000

_SEEDS = (1, 2, 3)
"""For `random`, when a difference is checked. The first pass uses 0 on both sides."""
_ANYWHERE: Line = ("", 0)


class Comparison:
    """Compares `patch` with another version, on the calls that tests make and on variations.

    Each changed function has its own share of the calls, and the functions take turns.
    """

    def __init__(
        self, environment: Environment, changes: ChangedCode, tests: Sequence[str], patch: Patch
    ) -> None:
        self._environment = environment
        self.changes = changes
        self._patch = patch
        self.recording = self._record_reaching(tests)
        self._privacy = Privacy(environment, self.recording)
        self._public_recording = self._record_in_public()
        # With a patch to data alone, or to code that runs on import, any call may be affected.
        reached = self.recording.reached or {_ANYWHERE: dict.fromkeys(self.recording.results, "")}
        self.calls = {function: _spread(calls) for function, calls in sorted(reached.items())}
        """By the first line of a changed function, the tests' calls in which it runs."""
        self._seconds = min(_SHARE_SECONDS * len(self.calls), MOST_SECONDS)
        self._plan: dict[Trial, Variation] = {}
        self._results: dict[Trial, Result] = {}
        """The results of the calls with the patch."""

    def pairs(self, other: Patch) -> list[Pair]:
        """The results of the calls that work outside their tests, with `other` as `before`."""
        if not self._environment.sandbox.contained or not any(self._repeatable.values()):
            return []
        seen = dict.fromkeys(interleaved(*self._repeatable.values()))
        with self._version(other).evaluating(self.recording) as evaluate:
            befores = evaluate([Trial(call, SEEN_SECONDS) for call in seen], self._seconds)
            self._plan = self._plan or self._planned(seen, befores)
            varied = [trial for trial, v in self._plan.items() if v.call != v.origin]
            befores |= evaluate(varied, self._seconds)
        missing = [trial for trial in befores if trial not in self._results]
        self._results |= self._results_with(self._patch, missing)
        return self._paired(befores, self._faithful(self._results))

    def steady(self, pairs: Sequence[Pair], other: Patch) -> list[Pair]:
        """The pairs that still differ once the parts that vary from run to run are left out.

        Each call is made again in a new process, with other seeds and after other calls. Only what
        the arguments decide comes out the same each time.
        """
        afters, befores = self._repeats(self._patch, pairs), self._repeats(other, pairs)
        checked = (pair.confirmed(befores[pair.call], afters[pair.call]) for pair in pairs)
        return [pair for pair in checked if pair and pair.differing]

    def public(self, pairs: Sequence[Pair], other: Patch) -> list[Pair]:
        """The pairs that still differ once the parts that depend on private data are left out.

        What a test itself got from a call is kept, unless `other` is a blind edit: its result may
        be some other part of the same private data.
        """
        trials = [Trial(pair.call, SEEN_SECONDS) for pair in pairs]
        sides = []
        for patch in (other, self._patch):
            version = self._version(patch)
            stand_in = self._privacy.stand_in(version) if pairs else None
            if stand_in:
                sides.append(self._evaluate(stand_in, self._public_recording, trials))
            else:
                results = (pair.after if patch is self._patch else pair.before for pair in pairs)
                sides.append(dict(zip(trials, results, strict=True)))
        checked = [
            pair.confirmed([sides[0].get(trial)], [sides[1].get(trial)])
            for pair, trial in zip(pairs, trials, strict=True)
        ]
        if not other:
            checked = list(map(self._or_as_tested, checked, pairs))
        return [pair for pair in checked if pair and pair.differing]

    def pairs_in_tests(self, calls: Iterable[Call]) -> list[Pair]:
        """The results of the calls that only work inside their tests, in both versions."""
        calls = [call for call in calls if self._is_public(call)]
        if not calls or not self.recording.is_complete:
            return []
        versions = [self._version(patch) for patch in (NO_PATCH, self._patch)]
        befores = self._in_tests(versions[0], calls)
        pairs = [
            Pair(Variation(call, call), old, new, tested=True)
            for call in calls
            if (new := self.recording.results[call])
            and (old := befores[call])
            and not old.is_missing
        ]
        if not any(pair.differing for pair in pairs):
            return pairs
        again = self._in_tests(versions[1], calls, _SEEDS[0])
        pairs = [it for p in pairs if (it := p.confirmed([p.before], [again[p.call]]))]
        # No test sees what an inner call gives.
        inner = [pair for pair in pairs if pair.call.is_inner and pair.differing]
        stand_ins = [self._privacy.stand_in(version) for version in versions] if inner else []
        if not any(stand_ins):
            return pairs
        olds, news = (
            self._in_tests(s or v, calls) for s, v in zip(stand_ins, versions, strict=True)
        )
        checked = (pair.confirmed([olds[pair.call]], [news[pair.call]]) for pair in inner)
        return [*(pair for pair in pairs if pair not in inner), *filter(None, checked)]

    @property
    def has_private_calls(self) -> bool:
        """Whether a test gives the changed code something private, in a call of its own."""
        calls = (call for calls in self.calls.values() for call in calls if not call.is_inner)
        return not all(map(self._is_public, calls))

    def secrets(self, other: Patch) -> list[str]:
        return self._privacy.secrets(self._version(other), self._version(self._patch))

    def unreached(self, recording: Recording) -> list[tuple[str, Symbol]]:
        """The changed functions that the old code has too, and that no recorded call ran."""
        old = {(path, symbol.name) for path, symbol in self.changes.functions(NO_PATCH)}
        return [
            (path, symbol)
            for path, symbol in self.changes.functions(self._patch)
            if (path, symbol.name) in old and (path, symbol.start) not in recording.reached
        ]

    def _paired(self, befores: dict[Trial, Result], afters: dict[Trial, Result]) -> list[Pair]:
        tested = {call.source for call in self.recording.results}
        pairs = [
            Pair(self._plan[trial], befores[trial], after, trial.call.source in tested)
            for trial, after in afters.items()
            if trial in befores
        ]
        return [pair for pair in pairs if not pair.before.is_missing and not _is_misspelt(pair)]

    def _record_reaching(self, tests: Sequence[str]) -> Recording:
        """Records the likeliest tests briefly, and adds tests for the functions that they miss."""
        version, names = self._version(self._patch), sorted(self.changes.names)
        first = version.record(tests[:_FIRST_TESTS], names, _SHARE_SECONDS)
        has_run_all = first.has_run_all and len(tests) <= _FIRST_TESTS
        if has_run_all or not (unreached := self.unreached(first)):
            return first
        found = tests_that_reach(self._environment, self._patch, unreached, tests)
        useful = [test for calls in first.reached.values() for test in calls.values()]
        chosen = list(dict.fromkeys(interleaved(useful, found)))
        return self._record(version, chosen) if found else first

    def _record(self, version: Version, tests: Sequence[str], seed: int = 0) -> Recording:
        seconds = min(_SHARE_SECONDS * (len(tests) + 1), MOST_SECONDS)
        return version.record(tests, sorted(self.changes.names), seconds, seed)

    def _in_tests(
        self, version: Version, calls: Iterable[Call], seed: int = 0
    ) -> dict[Call, Result | None]:
        """The result of each call when the tests run again in another version.

        Calls are matched by their values, since each recording numbers unwritable values anew.
        """
        again = self._record(version, self.recording.tests, seed)
        self.recording.used_files |= again.used_files
        found = {with_values(call.source, again): result for call, result in again.results.items()}
        return {call: found.get(with_values(call.source, self.recording)) for call in calls}

    def _record_in_public(self) -> Recording:
        """The recording, less the calls and values that the tests took from anything private."""
        version, tests = self._version(self._patch), self.recording.tests
        stand_in = self._privacy.stand_in(version) if self.recording.results else None
        if stand_in is None:
            return self.recording
        again = self._record(stand_in, tests)
        self._privacy.adopt_changing_calls(again, lambda: self._record(version, tests))
        return self._privacy.public_part(version, again)

    def _is_public(self, call: Call) -> bool:
        return call in self._public_recording.results

    def _or_as_tested(self, public: Pair | None, pair: Pair) -> Pair | None:
        """The pair as it may be shown: `public` if it differs, or else what a test saw of it.

        A test sees the result of its own call, but not what else the call changed.
        """
        in_test = self.recording.results.get(pair.call)
        if not (public and public.differing) and not pair.call.is_inner:
            is_seen = in_test and in_test.parts[""][0] == pair.after.parts[""][0]
            effects = {
                label for label in (*pair.before.parts, *pair.after.parts) if label[:1] not in ".["
            }
            public = replace(pair, left_out=pair.left_out | effects) if is_seen else None
        return public if public and public.differing else None

    @cached_property
    def _repeatable(self) -> dict[Line, list[Call]]:
        """By function, the calls to make again: the tests', inner ones, and its doctests."""
        symbols = {(path, s.start): (path, s) for path, s in self.changes.functions(self._patch)}
        found = {}
        for function in {**self.calls, **symbols}:
            calls = [
                c for c in self.calls.get(function, ()) if c not in self.recording.unrepeatable
            ]
            calls = list(filter(self._is_public, calls))
            outer = [call for call in calls if not call.is_inner][:_MOST_SEEN]
            # Deep in a project, values seldom have a source that anybody could read.
            inner = [c for c in calls if c.is_inner and not (outer and "_value_" in c.source)]
            own = [symbols[function]] if function in symbols else []
            examples = islice(doctest_calls(own, self.recording.setting.modules), _MOST_INNER)
            groups = (outer[::2], outer[1::2], inner[:_MOST_INNER], examples)
            found[function] = list(interleaved(*groups))
        return {function: calls for function, calls in found.items() if calls}

    def _planned(
        self, seen: Collection[Call], befores: dict[Trial, Result]
    ) -> dict[Trial, Variation]:
        """The variations to run. Half vary calls that the patch changes, and half the others."""
        made = {trial.call: result for trial, result in befores.items() if not result.is_missing}
        results = self.recording.results
        changed = {
            call
            for call, before in made.items()
            if (after := results.get(call)) and after.parts[""][0] != before.parts[""][0]
        }
        share = min(_MOST_VARIED, _VARIED_IN_ALL // len(self._repeatable) + 1)
        shares = []
        for function, calls in self._repeatable.items():
            differing = _spread(call for call in calls if call in changed)
            alike = _spread(call for call in calls if call in made and call not in changed)
            origins = list(islice(interleaved(differing, alike), _MOST_ORIGINS))
            constants = self.changes.constants(self._patch, function)
            shares.append(Variations(calls, constants, self._public_recording).of(origins, share))
        seconds = seconds_for_varied(made.values())
        plan = {Trial(call, SEEN_SECONDS): Variation(call, call) for call in seen}
        varied = (variation for variation in interleaved(*shares) if variation.call not in seen)
        return plan | {Trial(variation.call, seconds): variation for variation in varied}

    def _faithful(self, results: dict[Trial, Result]) -> dict[Trial, Result]:
        """The results, without variations of a call that behaves otherwise outside its test."""
        faithful = {
            trial.call
            for trial, result in results.items()
            if _is_faithful(trial.call, self.recording.results.get(trial.call), result)
        }
        return {t: result for t, result in results.items() if self._plan[t].origin in faithful}

    def _version(self, patch: Patch) -> Version:
        environment, spans = self._environment, self.changes.spans(patch)
        return Version(environment.sandbox, environment.cancel, environment.files(patch), spans)

    def _results_with(self, patch: Patch, trials: Sequence[Trial]) -> dict[Trial, Result]:
        return self._evaluate(self._version(patch), self.recording, trials) if trials else {}

    def _evaluate(
        self, version: Version, recording: Recording, trials: Sequence[Trial]
    ) -> dict[Trial, Result]:
        if not trials:
            return {}
        with version.evaluating(recording) as evaluate:
            return evaluate(trials, 3 * self._seconds)

    def _repeats(self, patch: Patch, pairs: Sequence[Pair]) -> dict[Call, list[Result | None]]:
        """The results of making each call again with other seeds, or just once if it is slow."""
        trials = [
            Trial(pair.call, SEEN_SECONDS, seed)
            for seed in _SEEDS
            for pair in reversed(pairs)
            if seed == _SEEDS[0] or pair.before.seconds + pair.after.seconds < _VARIED_SECONDS / 4
        ]
        results = self._results_with(patch, trials)
        return {p.call: [results.get(t) for t in trials if t.call == p.call] for p in pairs}


def seconds_for_varied(seen: Iterable[Result]) -> float:
    """The CPU time for a variation of the calls that gave these results."""
    times = sorted(result.seconds for result in seen if result.raised != TIMEOUT)
    return _VARIED_SECONDS + 4 * (times[len(times) // 2] if times else 0)


def _spread(calls: Iterable[Call]) -> list[Call]:
    """A sample of each function's calls: the first that the tests make, and the shortest."""
    groups = defaultdict(list)
    for call in calls:
        groups[call.callee, call.is_inner, call.home].append(call)
    mixed = (
        list(dict.fromkeys(interleaved(group, sorted(group, key=lambda call: len(call.source)))))
        for group in groups.values()
    )
    return list(interleaved(*mixed))


def _is_faithful(call: Call, in_test: Result | None, alone: Result) -> bool:
    if in_test is None:
        return not (call.home and alone.is_shallow)
    same_value = not in_test.is_plain or in_test.parts[""][0] == alone.parts[""][0]
    return in_test.raised == alone.raised and same_value


def _is_misspelt(pair: Pair) -> bool:
    """Whether varying broke the call itself, as in `parse(text)[3]` with only two parts left."""
    is_lookup = pair.before.is_shallow and pair.before.raised in ("IndexError", "KeyError")
    return not pair.tested and (pair.after.is_shallow or is_lookup)
