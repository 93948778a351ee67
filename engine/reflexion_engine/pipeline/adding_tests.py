"""The job `add-tests`: tests for the mutants that survive, round after round until none does."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from reflexion_engine.code.python_file import statement_at, view
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.diagnose.reproduce import checked_run
from reflexion_engine.errors import CannotRun, GaveUp, finding_of
from reflexion_engine.findings import Finding, InTerminal, NameModel, RaiseLimit, RunJob
from reflexion_engine.judge.change.green import red_tests
from reflexion_engine.judge.change.sides import Sides
from reflexion_engine.judge.change.untested import untested_lines
from reflexion_engine.judge.checks.added import adding, blind_request, noticing
from reflexion_engine.judge.checks.reproduces import new_tests
from reflexion_engine.judge.goal import Goal
from reflexion_engine.judge.problem import Problem
from reflexion_engine.judge.reading.file import Tests
from reflexion_engine.judge.solution import Solution
from reflexion_engine.judge.strength import Strength, SurvivingMutant, changed_lines, find_survivors
from reflexion_engine.judge.suite.known import is_known
from reflexion_engine.judge.targets import listed
from reflexion_engine.patch import Patch
from reflexion_engine.phrase import count
from reflexion_engine.pipeline import opening
from reflexion_engine.pipeline.job import Job
from reflexion_engine.pipeline.proposers.given import GivenPatch
from reflexion_engine.pipeline.proposers.model import ModelLoop
from reflexion_engine.pipeline.solver import solve
from reflexion_engine.records import Expectation, Proposal, Rejected, Suspect
from reflexion_engine.session import encode_buffers
from reflexion_engine.test_writing.choosing import Chooser
from reflexion_engine.test_writing.placing import Home, NewTest, written
from reflexion_engine.workspace.difference import read_difference
from reflexion_engine.workspace.environment import NO_PATCH, Environment
from reflexion_engine.workspace.node_ids import covers, function_of
from reflexion_engine.workspace.scope import is_read_only
from reflexion_engine.workspace.suite import Baselines, as_user
from reflexion_sandbox.errors import Cancelled
from reflexion_sandbox.report import Failure, Lines, Place, RunReport, TestResult
from reflexion_sandbox.secrets import clip

_ADD = Goal(
    adding(()),
    "The tests pass, but would not notice the faults below. Add tests that would, probably to",
    prompts="add",
)
_OUT_OF_TIME = Finding.of("The run was stopped before its end.", RaiseLimit("timeout"))
_SHARE_OF_TIME_FOR_MUTANTS = 1 / 3
_MOST_FAULTS_IN_A_PROMPT = 6
_MOST_REASONS = 5


def add_missing_tests(job: Job) -> str | None:
    """Returns why there was nothing to add. Raises GaveUp if no test could be written."""
    task = job.task
    difference = None
    if not task.survivor:
        difference = read_difference(task, job.settings, encode_buffers(task), job.stop)
        if not difference:
            advice = InTerminal("For committed work, pass --base with the revision before it.")
            return Finding.of(f"Nothing differs from {difference.base}.", advice)
    if job.settings.uses_model and not task.proposal:
        opening.prepare_models(job)
    with opening.snapshot(job) as environment:
        sides = None
        if difference:
            sides = Sides(difference.change, environment.holding(difference.change.before))
        lines = changed_lines(sides.code) if sides else _named_line(job, environment)
        if not lines:
            return "The change holds no Python code besides tests, so there is nothing to mutate."
        return _Rounds(replace(job, goal=_ADD), environment, lines, sides).run()


def _named_line(job: Job, environment: Environment) -> dict[str, set[int]]:
    assert job.task.survivor
    (path, line), project = job.task.survivor, environment.project
    if not (project.tree(path) and 0 < line <= len(project.lines(path))) or is_read_only(
        project, path
    ):
        raise CannotRun(f"{path}:{line} is no line of the project's source. Check the place.")
    return {path: {line}}


class _Rounds:
    """The mutants that are left, and the tests so far. New tests may reach further lines."""

    def __init__(
        self,
        job: Job,
        environment: Environment,
        lines: Mapping[str, Collection[int]],
        sides: Sides | None,
    ) -> None:
        self._job, self._environment, self._lines, self._sides = job, environment, lines, sides
        self._asked = () if job.task.proposal else job.task.tests
        self._chooser, self._model = Chooser(), ModelLoop(job)
        self._left: list[SurvivingMutant] = []
        self._killed: set[Patch] = set()
        self._given_up: dict[Patch, str] = {}
        self._untested: list[str] = []

    def run(self) -> str | None:
        try:
            strength = self._find()
            if self._job.task.proposal and self._left:
                policy = adding(self._left, is_second_proof=True)
                problem = self._problem(self._left, replace(_ADD, policy=policy))
                self._keep(solve(problem, [GivenPatch(self._job)]))
                strength = self._find()
            while not self._job.task.proposal and (self._pin_calls() or self._ask_the_model()):
                strength = self._find()
        except Exception as error:
            # The tests so far are handed over as a success, which has no reason of its own.
            if self._environment.base:
                is_late = isinstance(error, Cancelled)
                self._job.log.warn(_OUT_OF_TIME if is_late else finding_of(error))
            raise
        finally:
            self._model.finish(fixed=not self._left)
        reasons = [*dict.fromkeys(self._reasons()), *self._untested]
        if self._environment.base or (strength.is_complete and strength.tried and not self._left):
            self._job.log.warn(*reasons[:_MOST_REASONS])
            return "The tests notice every mutant that matters."
        if not reasons and strength.is_complete:
            return strength.note
        self._job.log.warn(*reasons[1:_MOST_REASONS])
        raise GaveUp(Finding.joined("No test was added.", next(iter(reasons), strength.note)))

    def _find(self) -> Strength:
        environment, job = self._environment, self._job
        run = self._green_run()
        job.log.stage("mutate")
        share = _SHARE_OF_TIME_FOR_MUTANTS * job.budget.seconds_left()
        seconds = max(share, job.settings.mutation_seconds or 0)
        strength = find_survivors(environment, self._lines, run, seconds=seconds)
        alive = (mutant for mutant in strength.mutants if mutant.patch not in self._killed)
        self._left = [mutant for mutant in alive if self._is_asked_for(mutant)]
        job.log.list_survivors(tuple(mutant.survivor for mutant in self._left), strength.note)
        if self._sides and run.covered is not None and not self._asked:
            doubts, _ = untested_lines(self._sides, run.covered, run.read_by_prepare)
            advice = "Such lines get no mutants, so write a first test for them."
            self._untested = [f"{doubt} {advice}" for doubt in doubts]
        return strength

    def _green_run(self) -> RunReport:
        environment = self._environment
        self._job.log.stage("reproduce")
        run = checked_run(environment, replace(as_user(environment), cover=tuple(self._lines)))
        known = environment.settings.known_failures
        if red := [test for test in red_tests(run) if not is_known(test, known)]:
            cause = f"Tests can be added only to a green suite, and this fails: {listed(red)}."
            raise CannotRun(cause, RunJob("fix"))
        for name in self._asked:
            if not any(covers(name, it) for it in (*run.collected, *self._lines)):
                raise CannotRun(f"{name} is neither a test of the suite nor changed source.")
        if run.ending == "finished":
            Baselines.of(environment.sandbox).keep(environment, NO_PATCH, run)
        return run

    def _is_asked_for(self, mutant: SurvivingMutant) -> bool:
        places = (mutant.survivor.file, *mutant.tests)
        return not self._asked or any(covers(name, it) for name in self._asked for it in places)

    def _home(self, mutant: SurvivingMutant) -> Home:
        named = [it for it in mutant.tests if any(covers(name, it) for name in self._asked)]
        return Home.of(self._environment.project, mutant.survivor.file, named or mutant.tests)

    def _pin_calls(self) -> bool:
        """Whether a test was added. They share a patch, since each costs a run of the suite."""
        placed = [(mutant, self._home(mutant)) for mutant in self._left]
        chosen = self._chooser.choose(self._environment, placed)
        batches, before = [list(chosen)], self._environment
        while batches:
            if batch := batches.pop():
                batches += self._try_pins({test: chosen[test] for test in batch})
        return self._environment is not before

    def _try_pins(self, batch: Mapping[NewTest, list[SurvivingMutant]]) -> list[list[NewTest]]:
        """Puts the tests before the judge. Returns the smaller batches to try if it refuses."""
        patch, by_id = written(self._environment.project, batch)
        problem = self._problem([mutant for mutants in batch.values() for mutant in mutants])
        verdict = problem.submit(Proposal(patch, "rule"))
        if not isinstance(verdict, Rejected):
            self._keep(solve(problem, []))
            return []
        tests = list(batch)
        failed = [by_id[it.node_id] for it in verdict.failures if it.node_id in by_id]
        blamed = tests if len(tests) == 1 else failed
        for test in blamed:
            self._chooser.refuse(test, batch[test], verdict.reason)
        if blamed:
            return [[test for test in tests if test not in blamed]]
        return [tests[len(tests) // 2 :], tests[: len(tests) // 2]]

    def _ask_the_model(self) -> bool:
        """Whether a test was added. The model takes the mutants of one function at a time."""
        before = self._environment
        while not self._model.is_spent:
            waiting = [mutant for mutant in self._left if mutant.patch not in self._given_up]
            if not waiting:
                break
            functions = [_suspect(self._environment, mutant) for mutant in waiting]
            keys = [(it.file, it.function) for it in functions]
            together = [m for m, key in zip(waiting, keys, strict=True) if key == keys[0]]
            asked = together[:_MOST_FAULTS_IN_A_PROMPT]
            problem = replace(self._problem(asked, for_model=True), waiting=len(set(keys)) - 1)
            try:
                self._keep(solve(problem, [self._model]))
            except GaveUp as error:
                reason = error.finding.within(f"In {keys[0][1]} ({keys[0][0]}):")
                self._given_up |= {mutant.patch: reason for mutant in together}
        return self._environment is not before

    def _problem(
        self, mutants: Sequence[SurvivingMutant], goal: Goal | None = None, for_model: bool = False
    ) -> Problem:
        environment, job = self._environment, self._job
        homes = {home.path: home for home in map(self._home, mutants)}
        failure = Failure("Unnoticed faults", "\n".join(["real -> faulty", *map(_fault, mutants)]))
        targets = tuple(_target(environment, home, failure, for_model) for home in homes.values())
        suspects = tuple(dict.fromkeys(_suspect(environment, mutant) for mutant in mutants))
        scores = {(it.file, it.line): it.score for it in suspects}
        evidence = Evidence(targets, related=tuple(homes), suspects=suspects, line_scores=scores)
        goal = goal or replace(_ADD, policy=adding(mutants))
        return Problem(environment, evidence, job.log, job.budget, goal=goal)

    def _keep(self, solution: Solution) -> None:
        log, patch = self._job.log, solution.verdict.patch
        before, tests = self._environment, new_tests(patch)
        self._killed |= {it.patch for it in self._left if noticing(before, patch, tests, it)}
        self._left = [mutant for mutant in self._left if mutant.patch not in self._killed]
        self._environment = before.after(patch)
        log.warn(*solution.verdict.remarks)
        log.accept(solution.origin, solution.verdict, solution.doubts)
        log.list_added(new_tests(log.so_far.patch))
        log.list_expectations(tuple(_expectations(log.so_far.patch)))
        note = "The run ended before the mutants were counted again, so more may survive."
        log.list_survivors(tuple(mutant.survivor for mutant in self._left), note)

    def _reasons(self) -> Iterator[str]:
        """Why each mutant is left. What a model said comes first, since it may have found a bug."""
        yield from (self._given_up[it.patch] for it in self._left if it.patch in self._given_up)
        rest = [mutant for mutant in self._left if mutant.patch not in self._given_up]
        if rest and self._job.settings.uses_model and not self._job.task.proposal:
            yield "The model's trials or calls are spent. Run this again for the rest."
        elif number := sum(1 for mutant in rest if not mutant.proof):
            cause = f"A test of {count(number, 'mutant')} needs a fixture, request or private data."
            yield Finding.of(cause, NameModel())
        for mutant in rest:
            if reason := self._chooser.reasons.get(mutant.patch):
                yield f"`{mutant.survivor.call}` was not pinned. {reason}"


def _suspect(environment: Environment, mutant: SurvivingMutant) -> Suspect:
    path, line = mutant.survivor.file, mutant.survivor.line
    function = environment.project.function_at(path, line)
    return Suspect(path, function.name if function else "<module>", line, 1.0)


def _fault(mutant: SurvivingMutant) -> str:
    it = mutant.survivor
    fault = f"- {it.file}:{it.line}: `{clip(it.original, 120)}` -> `{clip(it.mutant, 120)}`"
    return f"{fault} ({it.call} gives {it.result} -> {it.mutant_result})" if it.call else fault


def _target(environment: Environment, home: Home, failure: Failure, is_traced: bool) -> TestResult:
    """The home as if it had failed. A trace of its neighbour shows a model the fixtures."""
    symbols = (it for it in environment.project.symbols(home.path) if it.name == home.neighbour)
    place = next((Place(home.path, it.node.lineno) for it in symbols), None)
    lines: Lines = {}
    if place and is_traced:
        test = f"{home.path}::{home.neighbour.replace('.', '::')}"
        report = environment.run(replace(blind_request(environment, [test]), trace=True))
        lines = next((r.lines for t, r in report.results.items() if function_of(t) == test), {})
    return TestResult(home.path, "failed", failure=failure, place=place, lines=lines)


def _expectations(patch: Patch) -> Iterator[Expectation]:
    """Each assertion of the new tests, with its line in the patched file."""
    for change in patch.changes:
        file = Tests(view(change.after))
        claims = (
            claim
            for test in new_tests(Patch((change,)))
            for claim in file.assertions(file.parts[test.partition("::")[2].replace("::", ".")])
        )
        statements = dict.fromkeys(statement_at(file.file, it.node.lineno) for it in claims)
        for statement in filter(None, statements):
            yield Expectation(
                change.path, statement.lineno, "", file.file.text_of(statement).strip()
            )
