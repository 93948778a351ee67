"""The two ways in which a sandbox call ends without a report."""


class SandboxError(Exception):
    """Tests cannot be run at all. The message is one line, and gives the cause."""

    def __init__(self, message: str, setting: str | None = None) -> None:
        super().__init__(message)
        self.setting = setting
        """The setting to check, if that is the remedy. Otherwise the message gives it."""


class Cancelled(Exception):
    """The caller's cancel event was set."""
