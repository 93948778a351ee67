"""What a patch changes beyond the tests, found by running the old and the new code side by side."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.judge.behaviour.changes import ChangedCode
from reflexion_engine.judge.behaviour.comparison import Comparison
from reflexion_engine.judge.behaviour.doubts import Observations, Suspicion, suspicions
from reflexion_engine.judge.behaviour.pairs import Pair
from reflexion_engine.judge.behaviour.reaching import tests_for
from reflexion_engine.judge.behaviour.table import choose
from reflexion_engine.judge.behaviour.wording import row_of
from reflexion_engine.patch import Patch
from reflexion_engine.records import ChangedCall, Doubt
from reflexion_engine.workspace.environment import NO_PATCH, Environment
from reflexion_sandbox.behaviour import Call
from reflexion_sandbox.errors import Cancelled

MOST_ROWS = 5
_MOST_CHECKED = 8
"""How many differences are checked: more than the table holds, since some may be noise."""
_MOST_EXAMPLES = 2
"""The most examples for each doubt, and for each function."""
_MOST_NAMED = 3

_NO_CALLS = "Old and new code were not compared: no call from the tests into the code was seen."
_NOT_RUN = "Old and new code were not compared: no call could be completed with both."
_NOT_ISOLATED = "Only the tests' own calls were compared: varied calls need isolation."
_NOT_VARIED = "Only the tests' own calls were compared: they cannot be made outside their tests."
_SAME = "Old and new code agree on the {} calls that were tried."
_NOISY = "The calls that differ also vary from run to run, so none is shown."
_PRIVATE = "Calls that depend on ignored files, secrets or exposed paths are not shown."
_UNEXPLAINED = "A test's result changed, but no call that shows why was found."


class Behaviour(NamedTuple):
    """The table of calls on which two versions differ."""

    rows: tuple[ChangedCall, ...] = ()
    note: str = ""
    """Why the table is empty or partial, if it is."""
    doubts: tuple[Doubt, ...] = ()


@dataclass(frozen=True)
class Contrast:
    """How another passing patch compares with this one. In the rows, `before` is this one's."""

    compared: int = 0
    """How many calls could have shown a difference."""
    rows: tuple[ChangedCall, ...] = ()


def compare_behaviour(environment: Environment, evidence: Evidence, patch: Patch) -> Behaviour:
    """The table for a repair, from its targets and the other tests that run the changed code."""
    return _guarded(environment, evidence, patch, results_changed=True)


def compare_calls(
    environment: Environment, tests: Sequence[str], patch: Patch, changed_tests: Sequence[str] = ()
) -> Behaviour:
    """The table for any change, from some of these tests, files or folders, likeliest first.
    `changed_tests` are those whose result the patch changes."""
    tests = list(dict.fromkeys([*changed_tests, *tests]))
    return _guarded(environment, tests, patch, bool(changed_tests))


def tell_apart(
    environment: Environment, evidence: Evidence, patch: Patch, rivals: Sequence[Patch]
) -> tuple[Contrast, ...]:
    """How each rival patch differs from this one. `compared` is 0 where nothing is known."""
    found: list[Contrast] = []
    try:
        changes = ChangedCode(environment.project, [patch, *rivals])
        comparison = Comparison(environment, changes, tests_for(evidence, changes), patch)
        for rival in rivals:
            pairs = [pair for pair in comparison.pairs(rival) if not pair.is_rejected]
            steady = comparison.steady(choose(pairs, _MOST_CHECKED), rival)
            public = comparison.public(steady, rival)
            turned = [replace(pair, before=pair.after, after=pair.before) for pair in public]
            # Rivals that differ in private are not known to agree.
            compared = 0 if steady and not public else sum(map(_could_have_differed, pairs))
            found.append(Contrast(compared, _rows(comparison, turned, rival)))
    except Cancelled:
        raise
    except Exception:
        found += [Contrast()] * (len(rivals) - len(found))
    return tuple(found)


def _could_have_differed(pair: Pair) -> bool:
    """Whether it is a new call that runs the changed code, with no argument that stays opaque."""
    return not pair.tested and bool(pair.after.lines) and "_value_" not in pair.call.source


def _guarded(
    environment: Environment, start: Evidence | Sequence[str], patch: Patch, results_changed: bool
) -> Behaviour:
    """The table, or a note on what went wrong with it. Only `Cancelled` is raised."""
    try:
        changes = ChangedCode(environment.project, [patch])
        tests = tests_for(start, changes) if isinstance(start, Evidence) else start
        comparison = Comparison(environment, changes, tests, patch)
        return _compare(environment, comparison, patch, results_changed)
    except Cancelled:
        raise
    except Exception as error:
        return Behaviour(note=f"Old and new code were not compared: {error!r}.")


def _compare(
    environment: Environment, comparison: Comparison, patch: Patch, results_changed: bool
) -> Behaviour:
    pairs = comparison.pairs(NO_PATCH)
    unread = comparison.changes.no_longer_read(patch)
    suspected = suspicions(Observations(patch, pairs, comparison.recording.lines, unread))
    candidates = _candidates(pairs, suspected)
    steady = comparison.steady(candidates, NO_PATCH)
    public = comparison.public(steady, NO_PATCH)
    in_tests = comparison.pairs_in_tests(_left_for_tests(comparison, pairs, public))
    shown = [*public, *(pair for pair in in_tests if pair.differing)]
    accepted = sum(not pair.is_rejected for pair in (*pairs, *in_tests))
    if not environment.sandbox.contained:
        note = _NOT_ISOLATED
    elif len(public) < len(steady) or comparison.has_private_calls:
        note = _PRIVATE
    elif public:
        note = ""
    elif shown:
        note = _NOT_VARIED
    elif not accepted:
        note = _NOT_RUN if any(comparison.calls.values()) else _NO_CALLS
    elif candidates:
        note = _NOISY
    elif results_changed:
        note = _UNEXPLAINED
    else:
        note = _SAME.format(accepted) if pairs else _NOT_VARIED
    if accepted:
        note = " ".join(filter(None, [note, *_gaps(comparison, shown)]))
    doubts = (doubt for s in suspected for doubt in _doubt(s, public, comparison, patch))
    return Behaviour(_rows(comparison, shown, NO_PATCH), note, tuple(doubts))


def _candidates(pairs: Sequence[Pair], suspected: Sequence[Suspicion]) -> list[Pair]:
    """The differences to check: the best of all, of each function, and for each doubt."""
    by_callee = defaultdict(list)
    for pair in pairs:
        by_callee[pair.call.callee].append(pair)
    groups = [*by_callee.values(), *(suspicion.examples for suspicion in suspected)]
    found = [*choose(pairs, _MOST_CHECKED), *(p for g in groups for p in choose(g, _MOST_EXAMPLES))]
    return list({pair.call: pair for pair in found}.values())


def _left_for_tests(
    comparison: Comparison, pairs: Sequence[Pair], shown: Sequence[Pair]
) -> Iterator[Call]:
    """The calls that could not be made alone, of the functions that have no row yet."""
    done, differing = {pair.call for pair in pairs}, {pair.origin for pair in shown}
    for calls in comparison.calls.values():
        if differing.isdisjoint(calls):
            is_compared = not done.isdisjoint(calls)
            yield from (c for c in calls if c not in done and not (c.is_inner and is_compared))


def _gaps(comparison: Comparison, shown: Sequence[Pair]) -> Iterator[str]:
    """Sentences on the functions that the table says nothing of."""
    with_row = {pair.call.callee for pair in choose(shown, MOST_ROWS)}
    if crowded_out := {pair.call.callee for pair in choose(shown, len(shown))} - with_row:
        yield f"Calls of {_some(crowded_out)} differ too."
    if unreached := {symbol.name for _, symbol in comparison.unreached(comparison.recording)}:
        yield f"No call was seen to reach {_some(unreached)}."


def _some(names: set[str]) -> str:
    named = ", ".join(f"`{name}`" for name in sorted(names)[:_MOST_NAMED])
    return f"{named} and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else named


def _rows(comparison: Comparison, pairs: Sequence[Pair], other: Patch) -> tuple[ChangedCall, ...]:
    secrets = comparison.secrets(other) if pairs else []
    return tuple(row_of(pair, comparison.recording, secrets) for pair in choose(pairs, MOST_ROWS))


def _doubt(
    suspicion: Suspicion, shown: Sequence[Pair], comparison: Comparison, patch: Patch
) -> Iterator[Doubt]:
    calls = {pair.call for pair in suspicion.examples}
    for example in choose((pair for pair in shown if pair.call in calls), 1):
        [row] = _rows(comparison, [example], NO_PATCH)
        text = suspicion.text.format(call=row.call, before=row.before, after=row.after)
        yield Doubt(suspicion.kind, text, *(suspicion.line or _place(example, patch)))


def _place(pair: Pair, patch: Patch) -> tuple[str, int]:
    """The last line of the patch that the call ran, or else the patch's first."""
    added = [(change.path, line) for change in patch.changes for line in sorted(change.added_lines)]
    ran = [line for line in added if line in pair.after.lines]
    first = patch.changes[0]
    return (ran[::-1] or added or [(first.path, first.hunks[0].start + 1)])[0]
