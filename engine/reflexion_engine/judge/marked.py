"""Does a patch give a result that the user has marked as wrong?"""

from collections.abc import Iterator, Sequence
from decimal import Decimal, InvalidOperation

from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.judge.behaviour.changes import ChangedCode
from reflexion_engine.judge.behaviour.replaying import Replayer, is_spelt_as_shown, shown_parts
from reflexion_engine.judge.trial import Trial
from reflexion_engine.patch import Patch
from reflexion_engine.records import MarkedResult, Rejected
from reflexion_engine.workspace.environment import NO_PATCH, Environment
from reflexion_engine.workspace.node_ids import covers
from reflexion_sandbox.behaviour import Result


def check_marks(trial: Trial) -> Rejected | None:
    return against_marks(trial.context.environment, trial.context.evidence, trial.patch)


def against_marks(environment: Environment, evidence: Evidence, patch: Patch) -> Rejected | None:
    """The refusal of a patch that breaks a mark, or with which a marked call cannot be made.

    A mark that was made for other tests binds only a patch that changes what its call gives.
    """
    if not environment.marks:
        return None
    own = [mark for mark in environment.marks if _is_for(mark, evidence)]
    marks = [*own, *(mark for mark in environment.marks if mark not in own)]
    changes = ChangedCode(environment.project, [patch])
    tests = list(dict.fromkeys(_tests(marks, evidence)))
    patched, unpatched = Replayer(environment, changes, patch, tests), None
    for mark in marks:
        replay = mark.row.replay
        result = patched.result(replay) if replay else None
        if not (breach := _breach(mark, result, patched)):
            continue
        if mark not in own:
            unpatched = unpatched or Replayer(environment, changes, NO_PATCH, tests)
            if _seen(mark, result) == _seen(mark, unpatched.result(replay) if replay else None):
                continue
        return Rejected("refused", breach)
    return None


def _is_for(mark: MarkedResult, evidence: Evidence) -> bool:
    pairs = ((test, target) for test in mark.tests for target in evidence.target_ids)
    return not mark.tests or any(covers(a, b) or covers(b, a) for a, b in pairs)


def _tests(marks: Sequence[MarkedResult], evidence: Evidence) -> Iterator[str]:
    """The tests that made the calls. The targets follow, since a traceback's test is new."""
    for mark in marks:
        yield from mark.row.replay.tests if mark.row.replay else ()
    yield from evidence.target_request().tests


def _seen(mark: MarkedResult, result: Result | None) -> object:
    replay = mark.row.replay
    return (result.raised, shown_parts(replay, result)) if replay and result else None


def _breach(mark: MarkedResult, result: Result | None, replayer: Replayer) -> str | None:
    """What is wrong with the result. The result itself is not told, since it may be private."""
    row, replay, right = mark.row, mark.row.replay, mark.right
    if replay is None or result is None:
        return f"`{row.call}` is marked, and could not be run with the patch to check its result."
    parts = shown_parts(replay, result)
    digest, text = parts[0]
    is_same = [digest for digest, _ in parts] == [digest for _, digest in replay.parts]
    if right is None:
        is_wrong = is_same or (replay.raised and replay.raised == result.raised)
        gives = f"With the patch, `{row.call}` gives `{row.after}`, which is marked as wrong."
        return gives if is_wrong else None
    if right.kind == "exception" or result.raised:
        is_right = right.kind == "exception" and result.raised == right.text
    elif is_same:
        # Only its spelling can set it apart from the marked result, as with 2 and 2.0.
        is_right = text in (right.text, right.literal) and not is_spelt_as_shown(replay, text)
    else:
        is_right = (
            text in (right.text, right.literal)
            or _is_decimal_of(text, right.literal)
            or digest == replayer.digest_of(right.literal)
        )
    return None if is_right else f"{mark} With the patch, it does not."


def _is_decimal_of(shown: str, number: str) -> bool:
    """Whether a result is that number as a `Decimal`, which has no literal of its own."""
    try:
        return Decimal(shown.removeprefix("Decimal('").removesuffix("')")) == Decimal(number)
    except InvalidOperation:
        return False
