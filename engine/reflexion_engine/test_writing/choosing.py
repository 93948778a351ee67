"""Runs every possible pin, and keeps a few that hold and together notice the most mutants."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import PythonFile
from reflexion_engine.code.syntax import Assignment, stored
from reflexion_engine.judge.checks.added import blind_request, noticing
from reflexion_engine.judge.compiling import check_encodings
from reflexion_engine.judge.strength import SurvivingMutant
from reflexion_engine.judge.updates.values import Unfit
from reflexion_engine.patch import Patch
from reflexion_engine.test_writing.pins import is_crash, pins_for
from reflexion_engine.test_writing.placing import Home, NewTest, written
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import TestResult

# A few runs cannot show that such a result will hold tomorrow, or on another machine.
_MAY_NOT_LAST = re.compile(
    r"\b(now|utcnow|today|localtime|gmtime|time|time_ns|monotonic|perf_counter|getcwd|cwd|home"
    r"|uuid[14]|astimezone)\(\s*[\w.=]*\)|\b(random|secrets|platform|locale|getpass)\.\w+\("
    r"|\b(urandom|fromtimestamp|mktime|cpu_count|getpid|gethostname|getenv|expanduser)\("
    r"|\bos\.environ\b|\bsleep\((?!0\))"
)
_READS_THE_CLOCK = "The code reads the clock, chance or this machine, so the result may not last."
_WORD = re.compile(r"(?<![\w.])\w+")
_DID_NOT_HOLD = "As a test, it does not tell the real code from the mutant."
_CRASHES = "The real code crashes on that call, which may be a bug."
_CANNOT_BE_WRITTEN = "What differs is private state, or no value that a test could spell out."


def _may_not_last(project: Project, traced: TestResult) -> bool:
    source = (path for path in traced.lines if not is_read_only(project, path))
    return any(_MAY_NOT_LAST.search(_code_on(project.view(it), traced.lines[it])) for it in source)


def _code_on(file: PythonFile, lines: Iterable[int]) -> str:
    """These lines and the module's constants that they use, with imported names written in full."""
    code = "".join(text for line in lines for text in file.lines[line - 1 : line])
    used = set(_WORD.findall(code))
    constants = (it for it in file.tree.body if isinstance(it, Assignment))
    code += "".join(file.text_of(it) for it in constants if used.intersection(stored(it)))
    return _WORD.sub(lambda word: file.imports.get(word[0], word[0]), code)


class Chooser:
    """Chooses the tests for some mutants, and keeps why the others get none."""

    def __init__(self) -> None:
        self.reasons: dict[Patch, str] = {}
        """By a mutant's patch, why its call is not pinned."""
        self._refused: dict[NewTest, str] = {}

    def refuse(self, test: NewTest, mutants: Iterable[SurvivingMutant], reason: str) -> None:
        """Notes that the judge has turned the test down, so that it is not chosen again."""
        self._refused[test] = reason
        self.reasons |= {mutant.patch: reason for mutant in mutants if mutant.proof}

    def choose(
        self, environment: Environment, placed: Sequence[tuple[SurvivingMutant, Home]]
    ) -> dict[NewTest, list[SurvivingMutant]]:
        """The tests to propose, each with the mutants that it is there for."""
        possible = self._possible(environment, placed)
        patch, by_id = written(environment.project, possible)
        if not patch:
            return {}
        request = replace(blind_request(environment, list(by_id)), trace=True, observe=True)
        report, passing = environment.run(request, patch), []
        for node_id, test in by_id.items():
            # What the blind run withheld, a later run with the user's grants would meet for real.
            if not report.passed(node_id) or report.results[node_id].obstacles:
                continue
            if _may_not_last(environment.project, report.results[node_id]):
                self.reasons |= dict.fromkeys(possible[test], _READS_THE_CLOCK)
            else:
                passing.append(node_id)
        left = [(m, noticing(environment, patch, passing, m)) for m, _ in placed if passing]
        chosen = {}
        while left := [(mutant, found) for mutant, found in left if found]:
            best = max(passing, key=lambda node_id: sum(node_id in found for _, found in left))
            chosen[best] = [mutant for mutant, found in left if best in found]
            left = [(mutant, found) for mutant, found in left if best not in found]
        return {by_id[node_id]: chosen[node_id] for node_id in passing if node_id in chosen}

    def _possible(
        self, environment: Environment, placed: Sequence[tuple[SurvivingMutant, Home]]
    ) -> dict[NewTest, list[Patch]]:
        """The tests that may be written, each with the mutants whose call it pins."""
        project, possible = environment.project, defaultdict(list)
        unfit = Unfit(environment, {mutant.survivor.file for mutant, _ in placed})
        for mutant, home in placed:
            if not mutant.proof:
                continue
            call = mutant.survivor.file, mutant.proof.pair, mutant.proof.recording
            if is_crash(project, *call):
                self.reasons[mutant.patch] = _CRASHES
                continue
            self.reasons[mutant.patch] = _CANNOT_BE_WRITTEN
            for pin in pins_for(project, *call):
                test = NewTest(home, pin)
                patch, _ = written(project, [test])
                unsaveable = check_encodings(patch)
                reason = (
                    unsaveable.reason if unsaveable else self._refused.get(test) or unfit.why(patch)
                )
                self.reasons[mutant.patch] = reason or _DID_NOT_HOLD
                if not reason:
                    possible[test].append(mutant.patch)
        return possible
