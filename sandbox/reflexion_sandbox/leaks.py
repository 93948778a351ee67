"""The state that some tests leave behind for another."""

from contextlib import suppress
from threading import Event

from reflexion_sandbox.errors import SetupFailed
from reflexion_sandbox.guest.wire.leaks import FindLeaks, Leak, Leaks
from reflexion_sandbox.request import Files
from reflexion_sandbox.sandbox import Sandbox

__all__ = ["Leak", "find_leaks"]

_SECONDS = 15.0


def find_leaks(
    sandbox: Sandbox,
    earlier: tuple[str, ...],
    test: str,
    passes_alone: bool,
    files: Files,
    cancel: Event,
) -> tuple[Leak, ...]:
    """The one leak that is proved to decide the test, or else a few that were seen."""
    with suppress(EOFError, SetupFailed), sandbox.launch("leaks", files, cancel, True) as channel:
        channel.send(FindLeaks(earlier, test, passes_alone))
        if answer := channel.receive(Leaks, _SECONDS):
            return answer.found
    return ()
