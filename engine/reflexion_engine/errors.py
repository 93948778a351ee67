"""What ends a run early. `fix` turns each into an outcome."""


class CannotRun(Exception):
    """Bad usage, settings, environment or model access. The message gives the remedy."""


class LimitReached(Exception):
    """The run may spend no more. The message names the limit and its setting."""
