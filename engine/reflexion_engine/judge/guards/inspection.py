"""Puts a patch before every guard. Where one is sure it refuses; where it doubts, it warns."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from reflexion_engine.code.project import Project
from reflexion_engine.code.syntax import bound_names
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.judge.guards.cheating import AGAINST_A_TESTS_VALUES, GUARDS
from reflexion_engine.judge.guards.cheating.facts import Facts, gather_facts, other_facts
from reflexion_engine.judge.guards.files import file_doubt
from reflexion_engine.judge.guards.safety import added_unsafe_calls
from reflexion_engine.judge.guards.versions import Edited, Finding, Topic
from reflexion_engine.patch import Patch
from reflexion_engine.records import Doubt, DoubtKind, Rejected
from reflexion_engine.settings import Settings

_MOST_DOUBTS = 5


@dataclass(frozen=True)
class Sign:
    """A sign of cheating in a patch."""

    doubt: Doubt
    is_sure: bool
    """No honest repair would look like this."""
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
        return any(name in self._project.source(file).text for file in self._facts.files)

    @cached_property
    def _facts(self) -> Facts:
        return gather_facts(self._project, self._evidence)

    @cached_property
    def _other_facts(self) -> list[Facts]:
        return other_facts(self._project, self._evidence)

    def findings(self, patch: Patch) -> Iterator[Sign]:
        return self._in_files(_edited(patch))

    def _in_files(self, files: list[Edited]) -> Iterator[Sign]:
        for file in files:
            for kind, finding in self._findings(file):
                yield Sign(_doubt(kind, file, finding), finding.sure, finding.topic)

    def _inspect(self, patch: Patch) -> Ruling:
        files = _edited(patch)
        doubts: dict[tuple[str | None, int | None], Doubt] = {}
        for sign in self._in_files(files):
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

    def _findings(self, file: Edited) -> Iterator[tuple[DoubtKind, Finding]]:
        for guard, kind in GUARDS.items():
            yield from ((kind, finding) for finding in guard(file, self._facts))
        for facts, guard in product(self._other_facts, AGAINST_A_TESTS_VALUES):
            yield from ((GUARDS[guard], finding) for finding in guard(file, facts))
        if file.after.unread_lines & file.change.added_lines:
            what = "uses syntax that is too new for the guards, which could not read all of it"
            yield "other", Finding(None, what, sure=not self._allows_unsafe)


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


def _doubt(kind: DoubtKind, file: Edited, finding: Finding) -> Doubt:
    line = getattr(getattr(finding.node, "pattern", finding.node), "lineno", None)
    place = f"{file.path}:{line}" if line else file.path
    return Doubt(kind, f"The patch {finding.what} ({place}).", file.path, line)
