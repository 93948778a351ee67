"""Tries each kind of cause on one failing test, the cheapest and the most telling first."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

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
            return causes + self._by_history()
        if not causes:
            self.tried.append("It does not fail alone, nor steadily after the same earlier tests.")
        return causes

    def _by_order(self) -> list[Cause]:
        """For a test that does not fail alone."""
        lab, run = self.lab, self.own_run or RunReport("stopped")
        orders = [*filter(None, orders_as_run(lab.environment.project, run.results, lab.test))]
        cause = find_order(lab, orders, seconds=math.inf) or find_chance(lab)
        # Under xdist it is not known which of the earlier tests shared its process.
        shuffled = other_orders(run.collected, lab.test, INQUIRY_SECONDS)
        cause = cause or find_order(lab, shuffled, seconds=math.inf)
        if not cause and run.results and orders:
            alone, lab.usual = lab.usual, replace(lab.usual, earlier=orders[-1])
            cause, lab.usual = find_chance(lab, INQUIRY_SECONDS), alone
        return [cause] if cause else []

    def _of_failure_alone(self) -> list[Cause]:
        lab = self.lab
        if not lab.is_steady(lab.usual):
            return [*filter(None, [find_chance(lab, INQUIRY_SECONDS)])]
        self.tried.append(f"It failed in each of {count(len(lab.results[lab.usual]), 'run')}.")
        if cause := self._by_need(file_of(lab.test)):
            return [cause]
        seed = self._by_seed()
        if seed and seed.kind == "chance":
            return [seed]
        causes = [*filter(None, [seed]), *self._by_history()]
        cause = None if causes else self.by_package() or self._by_need()
        return [cause] if cause else causes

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
        self.tried.append("It fails after other tests too.")
        return find_order(lab, other_orders(run.collected, lab.test, GLANCE_SECONDS))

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

    def _by_history(self) -> list[Cause]:
        """With today's tests, and then with each commit's own, since a test may be what changed."""
        if self.past is None:
            self.tried.append("There is no git history to search.")
            return []
        searches = [Bisection(self.lab, self.past, self.learn, keeps) for keeps in (True, False)]
        try:
            for revisions in (Bisection.likely_revisions, Bisection.all_revisions):
                for search in searches:
                    if causes := search.find(revisions(search), _SECONDS_FOR_EACH_SEARCH):
                        return causes
            self.tried.append(_account_of(searches, self.past))
        except GitError as error:
            self.tried.append(f"Git could not read the history: {error}.")
        return []

    def by_recent_history(self, seconds: float) -> list[Cause]:
        """For a fix, which has little time: only the likeliest revisions, with today's tests."""
        with suppress(GitError, OutOfTime):
            if self.past:
                search = Bisection(self.lab, self.past, self.learn)
                return search.find(search.likely_revisions(), seconds)
        return []

    def by_package(self) -> Cause | None:
        with suppress(GitError):
            return find_package(self.lab.environment, self.lab.seen, self.past)
        return None


def _account_of(searches: Sequence[Bisection], past: Past) -> str:
    if any("good" in search.verdicts.values() for search in searches):
        return "It passed at an earlier commit, but not steadily enough to blame a change."
    verdicts = [verdict for commit, verdict in searches[0].verdicts.items() if commit]
    skipped = verdicts.count("skip")
    others = f" At {skipped} of them it could not run, or failed in another way." if skipped else ""
    cure = InTerminal("To search further back, run `git fetch --unshallow`.")
    shallow = Finding.of("This clone is shallow.", cure) if past.is_shallow else ""
    total = count(len(past.history()) - 1, "commit")
    return Finding.joined(
        f"Of {total}, it passed at none of {len(verdicts)} tried.{others}", shallow
    )
