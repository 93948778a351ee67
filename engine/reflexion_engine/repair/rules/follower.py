"""Tries the rules' candidates, and follows on when one reveals the next slip."""

import re
from collections import ChainMap
from collections.abc import Callable, MutableMapping
from functools import cache
from typing import cast

from reflexion_engine.code.project import Project
from reflexion_engine.mutation.candidate import Candidate, difference
from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.mutation.hazards import Hazards
from reflexion_engine.patch import Patch
from reflexion_engine.repair.checks import Finding, TestPlan
from reflexion_engine.repair.notes import Tally
from reflexion_engine.repair.rules import rule_candidates
from reflexion_engine.repair.rules.clue import Clue
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import Failure

_MOST_RUNS = 12
_RUNS_FOR_ONE_FAILURE = 5
_RIVAL_MARGIN = 0.25
"""The gap in cost within which a rival is tried. It is small, since each takes an import."""
_PATIENCE = 5.0
"""A factor on the time limit: the old code crashed early, so its time says little."""


class RuleFollower:
    def __init__(
        self, environment: Environment, plan: TestPlan, tally: Tally, time_is_up: Callable[[], bool]
    ) -> None:
        self.untried: list[Candidate] = []
        self._environment = environment
        self._plan = plan
        self._tally = tally
        self._time_is_up = time_is_up
        self._members_of = cache(self._ask_members)
        self._runs = 0

    def findings(self, modules: Modules) -> list[Finding]:
        failure = self._plan.evidence.targets[0].failure
        return self._follow(failure, modules, None) if failure else []

    def _follow(
        self, failure: Failure, modules: Modules, earlier: Candidate | None
    ) -> list[Finding]:
        project = self._environment.project
        steps = list(filter(Hazards(modules).allow, rule_candidates(self._clue(failure, modules))))
        if earlier is None:
            self.untried = steps[_RUNS_FOR_ONE_FAILURE:]
        findings: list[Finding] = []
        best: Candidate | None = None
        for step in steps[:_RUNS_FOR_ONE_FAILURE]:
            if self._runs >= _MOST_RUNS or self._time_is_up():
                break
            if best and not _are_rivals(best, step):
                continue
            candidate = _combined(project, earlier, step, modules.project) if earlier else step
            patch = candidate.patch(project)
            self._runs += 1
            result = self._plan.run_afresh(candidate, patch, _PATIENCE)
            self._tally.count(isinstance(result, Finding))
            if isinstance(result, Finding) and self._plan.rules_out(patch):
                continue
            if isinstance(result, Finding):
                findings.append(result)
                best = best or (None if result.unfixed else step)
            elif result and not findings and _differs(result, failure):
                found = self._follow(result, _patched(project, patch), candidate)
                if found:
                    return found
        return findings

    def _clue(self, failure: Failure, modules: Modules) -> Clue:
        project, read_only = self._environment.project, self._environment.settings.read_only

        def may_change(path: str) -> bool:
            return path in project.files and not is_read_only(project, path, read_only)

        frames = [(f.path, f.line) for f in reversed(failure.frames) if may_change(f.path)]
        suspects = (*frames[:3], *self._plan.evidence.line_scores)
        return Clue(failure, modules, suspects, may_change, self._members_of)

    def _ask_members(self, name: str) -> list[str]:
        """The names in `module` or `module:class`, asked of the project's interpreter."""
        module, _, member = name.partition(":")
        script = (
            f"import importlib, json\nmodule = importlib.import_module({module!r})\n"
            f"print(json.dumps(' '.join(dir(getattr(module, {member!r}, module)))))"
        )
        last_line = self._environment.script(script).output.strip().rpartition("\n")[2]
        return re.findall(r"\w+", last_line) if last_line.endswith('"') else []


def _are_rivals(best: Candidate, other: Candidate) -> bool:
    """Whether two candidates compete: they edit one place at about one cost, and add no import."""
    same_place = best.edits[0].start == other.edits[0].start
    return same_place and best.kind != "import" and other.cost < best.cost + _RIVAL_MARGIN


def _differs(new: Failure, old: Failure) -> bool:
    return (new.exception, new.message) != (old.exception, old.message)


def _patched(project: Project, patch: Patch) -> Modules:
    files = cast(MutableMapping[str, bytes], project.files)
    return Modules(Project(ChainMap(patch.files(), files)))


def _combined(project: Project, first: Candidate, then: Candidate, between: Project) -> Candidate:
    """Two candidates as one. `then` was made for the text as `first` leaves it."""
    patch = first.patch(project).then(then.patch(between))
    edits = [e for c in patch.changes for e in difference(c.path, c.before or "", c.after)]
    kind = first.kind if then.is_by_rule else then.kind
    return Candidate(tuple(edits), kind, first.cost + then.cost)
