"""The two ways in which a sandbox call ends without a report."""


class SandboxError(Exception):
    """Tests cannot be run at all. The message is one line, and gives the remedy."""


class Cancelled(Exception):
    """The caller's cancel event was set."""
