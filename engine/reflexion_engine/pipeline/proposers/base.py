"""What a source of patches must do."""

from abc import abstractmethod
from typing import Protocol

from reflexion_engine.judge.problem import Problem


class Proposer(Protocol):
    """A source of patches. One serves all the failures of a run."""

    @abstractmethod
    def propose(self, problem: Problem) -> None:
        """Puts patches to `problem.submit`. Those that pass gather in `problem.best`, beside what
        earlier proposers found. Raising GaveUp ends the failure's turn."""

    @property
    def is_spent(self) -> bool:
        """Whether it would do nothing for a further failure."""
        return False

    def finish(self, fixed: bool) -> None:
        """Called once, however the run ends."""
        return
