"""Finds all the candidates that pass: by swapping code where it can, or else by importing it."""

from collections.abc import Callable, Iterable
from itertools import chain

from reflexion_engine.mutation.candidate import Candidate
from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.repair.checks import Finding, TestPlan
from reflexion_engine.repair.notes import Tally
from reflexion_engine.repair.search.screener import Screener, Sifted, open_screen
from reflexion_engine.workspace.environment import Environment
from reflexion_sandbox.errors import Cancelled
from reflexion_sandbox.screening import Interrupted, Unavailable


class Explorer:
    """Close it before any other use of the sandbox. It opens again when it is next asked."""

    def __init__(
        self,
        environment: Environment,
        modules: Modules,
        plan: TestPlan,
        tally: Tally,
        time_is_up: Callable[[], bool],
    ) -> None:
        self.was_cut_short = False
        """Whether any candidate was left untried."""
        self._environment = environment
        self._modules = modules
        self._plan = plan
        self._tally = tally
        self._time_is_up = time_is_up
        self._screen = open_screen(environment, plan, self._must_stop)
        self._can_screen = not plan.fails_to_collect and not plan.evidence.prelude
        self._screener: Screener | None = None

    def passing(self, candidates: Iterable[Candidate]) -> list[Finding]:
        waiting, sifted = iter(candidates), Sifted()
        try:
            if self._can_screen and not self._must_stop():
                self._screener = self._screener or Screener(
                    self._screen, self._modules, self._plan, self._tally, self._must_stop
                )
                self._screener.sift(waiting, sifted)
        except Unavailable:
            self._can_screen = False
            self.was_cut_short |= self._screener is not None  # Its last batch is lost.
        except Interrupted:
            self.was_cut_short = True
        for candidate in chain(sifted.to_import, waiting):
            self.close()
            result = None
            if not self._must_stop():
                result = self._plan.run_afresh(candidate, candidate.patch(self._modules.project))
            if isinstance(result, Finding) and not (result.unfixed and self._plan.fails_to_collect):
                sifted.findings.append(result)
            elif self._must_stop():
                break
            self._tally.count(isinstance(result, Finding))
        if sifted.findings and self._plan.has_further_checks:
            self.close()
        return [found for found in sifted.findings if not self._plan.rules_out(found.patch)]

    def close(self) -> None:
        self._screen.close()

    def _must_stop(self) -> bool:
        if self._environment.cancel.is_set():
            raise Cancelled
        is_up = self._time_is_up()
        self.was_cut_short |= is_up
        return is_up
