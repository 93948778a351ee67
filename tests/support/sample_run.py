"""The events of a run that fails once, reflects and then fixes. It has every kind of event."""

from reflexion_engine import events
from reflexion_engine.patch import FileChange, Patch
from reflexion_engine.records import (
    Attempt,
    Outcome,
    Reflection,
    Rejected,
    Suspect,
    Usage,
    Verification,
    Verified,
)
from reflexion_sandbox.report import Comparison, Failure, Frame, TestResult

_BEFORE = "def mean(xs):\n    return sum(xs) / (len(xs) - 1)\n"
_WRONG = Patch((FileChange("stats.py", _BEFORE, _BEFORE.replace("- 1", "+ 1")),))
_RIGHT = Patch((FileChange("stats.py", _BEFORE, _BEFORE.replace("(len(xs) - 1)", "len(xs)")),))
_TEST = "tests/test_stats.py::test_mean"
_FRAME = Frame(
    "tests/test_stats.py", 5, "test_mean", True, "assert mean(xs) == 2", {"xs": "[1, 3]"}
)
_FAILURE = Failure(
    "AssertionError", "assert 4.0 == 2", "call", (_FRAME,), Comparison("==", "4.0", "2")
)
_FAILURES = (TestResult(_TEST, "failed", 0.01, _FAILURE),)
_SUSPECTS = (Suspect("stats.py", "mean", 2, 1.0),)
_CALL = Usage(1, 900, 80, 0.25)
_PROOF = Verification(12, 12, ("tests/test_io.py::test_read",))
_FIRST = Attempt(1, "model", _WRONG, Rejected("still_failing", "It gives 1.33.", _FAILURES), _CALL)
_SECOND = Attempt(2, "model", _RIGHT, Verified(_RIGHT, _PROOF), _CALL)
_LESSON = Reflection(
    "stats.py", 2, "The divisor is still off.", attempt=1, lesson="Count the items."
)
_FIX = Reflection("stats.py", 2, "The divisor was `len(xs) - 1`.", "fix", 2)

OUTCOME = Outcome(
    "fixed",
    tests=(_TEST,),
    patch=_RIGHT,
    origin="model",
    isolation="bubblewrap",
    verification=_PROOF,
    suspects=_SUSPECTS,
    reflections=(_LESSON, _FIX),
    usage=_CALL + _CALL,
    attempts=(_FIRST, _SECOND),
    failures=_FAILURES,
)
EVENTS = (
    events.StageStarted("snapshot"),
    events.SandboxReady("bubblewrap", "python3"),
    events.FailureReproduced(_FAILURES),
    events.SuspectsRanked(_SUSPECTS),
    events.ActionTaken("read", "stats.py"),
    events.ModelReplied("actor", "openai/sample", "Fix 平均.", "Add one.", _CALL),
    events.AttemptJudged(_FIRST),
    events.ReflectionWritten(_LESSON),
    events.WarningRaised("Trial 2 of 2 is the last (max_trials)."),
    events.ModelReplied("actor", "openai/sample", "Fix it, knowing more.", "Drop it.", _CALL),
    events.AttemptJudged(_SECOND),
    events.ReflectionWritten(_FIX),
    events.Finished(OUTCOME),
)
