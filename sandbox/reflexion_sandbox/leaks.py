"""The state that some tests leave behind for another."""

from contextlib import suppress
from threading import Event
from typing import TypeVar

from reflexion_sandbox.errors import SetupFailed
from reflexion_sandbox.guest.wire.leaks import FindLeaks, FindPair, Leak, Leaks, Pair, Question
from reflexion_sandbox.request import Files
from reflexion_sandbox.sandbox import Sandbox

__all__ = ["FindLeaks", "FindPair", "Leak", "find_leaks", "find_pair"]

_Answer = TypeVar("_Answer", Pair, Leaks)


def find_pair(
    sandbox: Sandbox, question: FindPair, files: Files, seconds: float, cancel: Event
) -> str | None:
    """The first other test that changes the result. It is a hint, since pairs share their files."""
    answer = _ask(sandbox, question, Pair, files, seconds, cancel)
    return answer.other if answer else None


def find_leaks(
    sandbox: Sandbox, question: FindLeaks, files: Files, seconds: float, cancel: Event
) -> tuple[Leak, ...]:
    """The one leak that is proved to decide the test, or else a few that were seen."""
    answer = _ask(sandbox, question, Leaks, files, seconds, cancel)
    return answer.found if answer else ()


def _ask(
    sandbox: Sandbox,
    question: Question,
    kind: type[_Answer],
    files: Files,
    seconds: float,
    cancel: Event,
) -> _Answer | None:
    launch = sandbox.launch("leaks", files, cancel, blind=True)
    with suppress(EOFError, SetupFailed), launch as channel:
        channel.send(question)
        return channel.receive(kind, seconds)
    return None
