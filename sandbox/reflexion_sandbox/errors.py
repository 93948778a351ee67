"""The two ways in which a sandbox call ends without a report."""

from typing import Literal


class SandboxError(Exception):
    """Tests cannot be run at all. The message is one line, and gives the cause."""

    def __init__(self, message: str, setting: str | None = None) -> None:
        super().__init__(message)
        self.setting = setting
        """The setting to check, if that is the remedy. Otherwise the message gives it."""


class SetupFailed(SandboxError):
    """A service or `prepare` failed with these files. A run reports it instead of raising."""

    def __init__(self, message: str, step: Literal["services", "prepare"]) -> None:
        super().__init__(message, step)
        self.step = step


class Cancelled(Exception):
    """The caller's cancel event was set."""
