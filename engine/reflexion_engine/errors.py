"""What ends a run early. `fix` turns each into an outcome."""


class CannotRun(Exception):
    """Bad usage, settings, environment or model access. The message gives the remedy."""


class NeedsConsent(CannotRun):
    """A model's patches would run without isolation, which the user has not chosen."""


class GaveUp(Exception):
    """Work on one failure ended without a patch. The message says why."""


class Stuck(GaveUp):
    """The model's attempts have stopped bringing anything new."""


class LimitReached(GaveUp):
    """The run may spend no more. The message names the limit and its setting."""
