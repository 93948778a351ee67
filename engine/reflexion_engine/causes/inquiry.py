"""Tries each kind of cause on one failing test, the cheapest and the most telling first."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from reflexion_engine.causes.chance import find_chance, find_seed
from reflexion_engine.causes.commits import Bisection, Learner
from reflexion_engine.causes.experiments import Experiments, OutOfTime, outcome_of, symptom
from reflexion_engine.causes.order import find_order, orders_as_run, other_orders
from reflexion_engine.causes.packages import find_package
from reflexion_engine.findings import Finding, InTerminal
from reflexion_engine.phrase import count
from reflexion_engine.records import Cause
from reflexion_engine.time_limits import GLANCE_SECONDS, INQUIRY_SECONDS
from reflexion_engine.workspace.node_ids import file_of
from reflexion_engine.workspace.past import Past
from reflexion_sandbox.report import RunReport
from reflexion_sandbox.request import RunRequest
from reflexion_sandbox.workspace.git import GitError

_SEEDS = 6
_SEEDS_IF_THEY_MATTER = 40
_SECONDS_FOR_EACH_SEARCH = 20.0


@dataclass
class Inquiry:
    """The search for why one test fails. `tried` says what showed nothing."""

    lab: Experiments
    past: Past | None
    learn: Learner
    ran: Sequence[str] = ()
    """The tests of the run in which it failed, in order."""
    own_run: RunReport | None = None
    """The user's own run, if the test failed in that."""
    tried: list[str] = field(default_factory=list)

    def explain(self) -> list[Cause]:
        lab = self.lab
        causes = self._by_order() if lab.outcome(lab.usual) != "failed" else []
        if not causes and lab.outcome(lab.usual) != "failed":
            # The user's plugins and options, which a fork leaves out, may be part of it.
            lab.usual = replace(lab.usual, process="as_user")
            causes = self._by_order() if lab.outcome(lab.usual) != "failed" else []
        if lab.outcome(lab.usual) == "failed":
            return self._of_failure_alone()
        if causes and causes[0].kind == "needs_earlier_test":
            lab.usual = replace(lab.usual, earlier=causes[0].tests)
            return causes + self._by_history(Bisection.likely_revisions)
        if not causes:
            self.tried.append("It does not fail alone, nor steadily after the same earlier tests.")
        return causes

    def _by_order(self) -> list[Cause]:
        """For a test that does not fail alone."""
        lab, run = self.lab, self.own_run or RunReport("stopped")
        orders = [*filter(None, orders_as_run(lab.environment.project, self.ran, lab.test))]
        cause = find_order(lab, orders, seconds=math.inf) or find_chance(lab)
        # Under xdist it is not known which of the earlier tests shared its process.
        shuffled = other_orders(lab, run.collected, INQUIRY_SECONDS)
        cause = cause or find_order(lab, shuffled, seconds=math.inf)
        if not cause and orders:
            alone, lab.usual = lab.usual, replace(lab.usual, earlier=orders[-1])
            cause, lab.usual = find_chance(lab, INQUIRY_SECONDS), alone
        return [cause] if cause else []

    def _of_failure_alone(self) -> list[Cause]:
        lab = self.lab
        if cause := find_chance(lab):
            return [cause]
        self.tried.append(f"It failed in each of {count(len(lab.results[lab.usual]), 'run')}.")
        if cause := self._by_need(file_of(lab.test)):
            return [cause]
        seed = self._by_seed()
        if seed and seed.kind == "chance":
            return [seed]
        changes = self._by_history(Bisection.likely_revisions)
        if seed:
            return [seed, *changes]
        if changes:
            # Code from before the project used a package passes too, though an upgrade broke it.
            upgrade = changes[0].commit and self.by_package(since=changes[0].commit)
            return [upgrade, *changes] if upgrade else changes
        if cause := self.by_package() or self._by_need():
            return [cause]
        causes = self._by_history(Bisection.all_revisions)
        self.tried.append(self._account_of_history())
        return causes

    def _by_need(self, *scope: str) -> Cause | None:
        """The tests after which it passes, in the usual order of these files or of the suite."""
        lab, environment = self.lab, self.lab.environment
        if lab.seen.uncollected:
            return None
        request = RunRequest(
            scope, last=lab.test, budget_seconds=environment.settings.suite_seconds
        )
        run = self.own_run or environment.run(replace(request, exact_seed=lab.usual.seed))
        if run.passed(lab.test):
            return find_order(lab, orders_as_run(environment.project, run.results, lab.test))
        if scope:
            return None
        if lab.test in run.results:
            self.tried.append("It fails after other tests too.")
        return find_order(lab, other_orders(lab, run.collected, GLANCE_SECONDS))

    def _by_seed(self) -> Cause | None:
        lab = self.lab
        cause = find_seed(lab, _SEEDS, INQUIRY_SECONDS)
        endings = {symptom(results[0]) for results in lab.results.values() if results}
        # A larger set is seldom in the wanted order, but it fails in a new way under each seed.
        if not cause and len(endings) > 1 and lab.is_steady(lab.usual, key=symptom):
            cause = find_seed(lab, _SEEDS_IF_THEY_MATTER, 2 * INQUIRY_SECONDS)
        seeds = {it.seed for it, seen in lab.results.items() if "failed" in map(outcome_of, seen)}
        self.tried.append(f"It failed under {count(len(seeds), 'hash seed')}.")
        return cause

    @cached_property
    def _bisections(self) -> list[Bisection]:
        """With today's tests, and with each commit's own, since a test may be what changed."""
        past = self.past
        return [Bisection(self.lab, past, self.learn, keeps) for keeps in (True, False) if past]

    def _by_history(self, revisions: Callable[[Bisection], list[str]]) -> list[Cause]:
        try:
            for search in self._bisections:
                if causes := search.find(revisions(search), _SECONDS_FOR_EACH_SEARCH):
                    return causes
        except GitError as error:
            self.tried.append(f"Git could not read the history: {error}.")
            self.past, self._bisections = None, []
        return []

    def by_recent_history(self, seconds: float) -> list[Cause]:
        """For a fix, which has little time: only the likeliest revisions, with today's tests."""
        lab = self.lab
        with suppress(GitError, OutOfTime):
            for search in self._bisections[:1]:
                causes = search.find(search.likely_revisions(), seconds)
                may_waver = causes and lab.is_chancy
                if not (may_waver and (find_chance(lab) or find_seed(lab, _SEEDS, seconds))):
                    return causes
        return []

    def by_package(self, since: str | None = None) -> Cause | None:
        with suppress(GitError):
            return find_package(self.lab.environment, self.lab.seen, self.past, since)
        return None

    def _account_of_history(self) -> str:
        if self.past is None:
            return "There is no git history to search."
        if any("good" in search.verdicts.values() for search in self._bisections):
            return "It passed at an earlier commit, but not steadily enough to blame a change."
        verdicts = [verdict for commit, verdict in self._bisections[0].verdicts.items() if commit]
        total, skipped = count(len(self.past.history()) - 1, "commit"), verdicts.count("skip")
        cure = InTerminal("To search further back, run `git fetch --unshallow`.")
        return Finding.joined(
            f"Of {total}, it passed at none of {len(verdicts)} tried.",
            f"At {skipped} of them it could not run, or failed in another way." if skipped else "",
            Finding.of("This clone is shallow.", cure) if self.past.is_shallow else "",
        )
