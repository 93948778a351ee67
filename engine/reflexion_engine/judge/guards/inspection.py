"""Puts a patch before every guard. Where one is sure it refuses; where it doubts, it warns."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from reflexion_engine.code.project import Project
from reflexion_engine.code.syntax import bound_names
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.judge.guards.cheating import (
    answers,
    counting,
    equality,
    runner,
    stubs,
    symptoms,
)
from reflexion_engine.judge.guards.cheating.constant_functions import (
    constant_functions,
    gutted_functions,
)
from reflexion_engine.judge.guards.cheating.facts import Facts, gather_facts
from reflexion_engine.judge.guards.cheating.special_cases import special_cases
from reflexion_engine.judge.guards.cheating.tables import lookup_tables
from reflexion_engine.judge.guards.files import file_doubt
from reflexion_engine.judge.guards.safety import added_unsafe_calls
from reflexion_engine.judge.guards.versions import Edited, Sighting, Topic
from reflexion_engine.patch import Patch
from reflexion_engine.records import Doubt, DoubtKind, Rejected
from reflexion_engine.settings import Settings
from reflexion_engine.workspace.scope import is_read_only

_Guard = Callable[[Edited, Facts], Iterator[Sighting]]
_MOST_DOUBTS = 5
_OF_VALUES = (special_cases, constant_functions, lookup_tables, answers.borrowed_literals)
"""The guards against a test's values in the code. They are asked about every failing test."""
_OF_TRICKS = (stubs.stand_ins, runner.runner_contact, equality.always_equal)
_OF_LOST_INPUTS = (counting.call_counting, gutted_functions)
_OF_SILENCE = (symptoms.swallowed_exceptions, symptoms.deleted_checks, symptoms.deleted_definitions)
_OF_REPAIRS = (symptoms.pauses,)
"""The guards against what is wrong only as the cure for a failing test."""


@dataclass(frozen=True)
class Sign:
    """A sign of cheating in a patch."""

    doubt: Doubt
    is_sure: bool
    """Whether no honest repair would look like this."""
    topic: Topic


@dataclass(frozen=True)
class Ruling:
    """What the guards say of a repair: a refusal, or the doubts with which it may be tried."""

    refusal: Rejected | None = None
    doubts: tuple[Doubt, ...] = ()
    starts_processes: bool = False


class Guards:
    """The guards, with what they know of the failing tests."""

    def __init__(
        self, project: Project, evidence: Evidence, settings: Settings, contained: bool
    ) -> None:
        self._project = project
        self._evidence = evidence
        self._allows_unsafe = contained or settings.allow_unsafe_calls
        self._rulings: dict[Patch, Ruling] = {}

    def inspect(self, patch: Patch) -> Ruling:
        if patch not in self._rulings:
            try:
                self._rulings[patch] = self._inspect(patch)
            except RecursionError:
                reason = "The patch is nested too deeply to be checked. Write it more simply."
                self._rulings[patch] = Ruling(Rejected("refused", reason))
        return self._rulings[patch]

    def test_mentions(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        return any(name in self._project.source(file).text for file in self._facts[0].files)

    def findings(self, patch: Patch) -> Iterator[Sign]:
        return (sign for file in _edited(patch) for sign in self._signs(file))

    @cached_property
    def _facts(self) -> list[Facts]:
        return gather_facts(self._project, self._evidence)

    def _inspect(self, patch: Patch) -> Ruling:
        files = _edited(patch)
        doubts: dict[tuple[str | None, int | None], Doubt] = {}
        source = (file for file in files if not is_read_only(self._project, file.path))
        for sign in (sign for file in source for sign in self._signs(file, *_OF_REPAIRS)):
            doubt = sign.doubt
            if sign.is_sure:
                return Ruling(Rejected("refused", f"{doubt} Fix the cause, for every input."))
            doubts.setdefault((doubt.file, doubt.line), doubt)
        calls = [(file, call) for file in files for call in added_unsafe_calls(file)]
        firsts = {(file.path, call.what): (file, call) for file, call in reversed(calls)}
        unsafe = [_doubt("unsafe_call", file, call) for file, call in reversed(firsts.values())]
        if unsafe and not self._allows_unsafe:
            reason = (
                f"{unsafe[0]} With no isolation such a patch is not run. Do without the call; "
                "the user can allow it with the setting `allow_unsafe_calls`."
            )
            return Ruling(Rejected("refused", reason))
        data = filter(None, (file_doubt(change, self._project) for change in patch.changes))
        warnings = (*unsafe, *list(doubts.values())[:_MOST_DOUBTS], *data)
        return Ruling(None, warnings, any(call.topic is Topic.NEW_PROCESS for _, call in calls))

    def _signs(self, file: Edited, *more: _Guard) -> Iterator[Sign]:
        own, *others = self._facts
        guards = (*_OF_TRICKS, *_OF_VALUES, *_OF_LOST_INPUTS, *_OF_SILENCE, *more)
        for facts, guard in (*product([own], guards), *product(others, _OF_VALUES)):
            kind: DoubtKind = "silenced" if guard in (*_OF_SILENCE, *more) else "fits_the_test"
            yield from (Sign(_doubt(kind, file, f), f.sure, f.topic) for f in guard(file, facts))
        if file.after.unread_lines & file.change.added_lines:
            what = "uses syntax that is too new for the guards, which could not read all of it"
            doubt = _doubt("other", file, Sighting(None, what))
            yield Sign(doubt, not self._allows_unsafe, Topic.OTHER)


def _edited(patch: Patch) -> list[Edited]:
    files = [Edited(change) for change in patch.changes if change.path.endswith(".py")]
    constants = {
        target.id: unit.value
        for file in files
        for unit in file.after.changed
        if isinstance(unit, ast.Assign) and unit in file.after.tree.body
        for target in unit.targets
        if isinstance(target, ast.Name)
    }
    for file in files:
        own = bound_names(s for s in file.after.tree.body if isinstance(s, ast.Assign))
        file.after.elsewhere = {n: v for n, v in constants.items() if n not in own}
    return files


def _doubt(kind: DoubtKind, file: Edited, sighting: Sighting) -> Doubt:
    line = getattr(getattr(sighting.node, "pattern", sighting.node), "lineno", None)
    place = f"{file.path}:{line}" if line else file.path
    return Doubt(kind, f"The patch {sighting.what} ({place}).", file.path, line)
