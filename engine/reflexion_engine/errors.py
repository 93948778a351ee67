"""What ends a run early. The entry points turn each into an outcome."""

import traceback

from reflexion_engine.findings import CheckSetting, Finding, Remedy
from reflexion_sandbox.errors import SandboxError


class Stopped(Exception):
    """An early end, with its cause and remedies. As a string, it is the whole message."""

    def __init__(self, cause: str, *remedies: Remedy) -> None:
        self.finding = Finding.of(cause, *remedies)
        super().__init__(self.finding)


class CannotRun(Stopped):
    """The run cannot go on, because of its usage, settings, environment or model access."""


class NeedsConsent(CannotRun):
    """A model's patches would run without isolation, which the user has not chosen."""


class GaveUp(Stopped):
    """Work on one failure ended without a patch."""


class Stuck(GaveUp):
    """The model's attempts have stopped bringing anything new."""


class HeldBack(GaveUp):
    """Patches pass, but none is vouched for, so they are only leads."""


class LimitReached(GaveUp):
    """The run may spend no more."""


def finding_of(error: Exception) -> Finding:
    """What to tell the user about any error."""
    match error:
        case Stopped():
            return error.finding
        case SandboxError(setting=str(setting)):
            return Finding.of(str(error), CheckSetting(setting))
        case SandboxError():
            return Finding(str(error))
        case OSError():
            return Finding(f"{error}. Check the disk's space and permissions.")
    return Finding(internal_error(error))


def internal_error(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    module = "/".join(place.filename.replace("\\", "/").split("/")[-2:])
    return f"Internal error at {module}:{place.lineno}: {error!r}. Please report it."
