"""How a job ended, for the user and for the command that waits."""

from dataclasses import dataclass

from reflexion_engine.records import Outcome
from reflexion_server.lsp.editor.messages import Button, Level


@dataclass(frozen=True)
class Ending:
    status: str
    message: str
    level: Level = "info"
    actions: tuple[Button, ...] = ()
    result: object = None
    """The command's answer."""
    setting: str | None = None
    """The setting that the message advises to change."""

    def outcome(self, tests: tuple[str, ...]) -> Outcome:
        """The engine's outcome, or one for a job that never reached the engine."""
        if isinstance(self.result, Outcome):
            return self.result
        return Outcome("cancelled" if self is CANCELLED else "cannot_run", self.message, tests)


CANCELLED = Ending("cancelled", "Cancelled. Nothing was changed.")
