"""Notes written from the evidence alone, with no model call."""

import re

from reflexion_engine import languages
from reflexion_engine.agent.notes import inline
from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.diagnose.wording import IDENTIFIER
from reflexion_engine.patch import Patch
from reflexion_engine.prompts.failure import describe_values, headline, steady
from reflexion_engine.records import Attempt, Reflection, Rejected
from reflexion_engine.source import clip
from reflexion_engine.workspace.node_ids import file_of

_LONGEST_REASON = 4000
_NO_MODULE = re.compile(r"No module named '(\w+)'")
_NAME_ERROR = re.compile(r"(?:name|variable) '(\w+)'")


def cause_is_plain(verdict: Rejected, patch: Patch) -> bool:
    """Whether a rule can say all there is to say."""
    tested = verdict.fault in ("still_failing", "regression")
    return not tested or _undefined_name(verdict, patch) is not None


def on_failure(
    attempt: Attempt, verdict: Rejected, evidence: Evidence, language: str
) -> Reflection:
    name = _undefined_name(verdict, attempt.patch)
    happened, advice = languages.UNDEFINED if name else languages.FAULTS[verdict.fault]
    reason = inline(verdict.reason.partition("\n")[0], 200)
    first = next(iter(verdict.failures), None)
    values = {
        "name": name,
        "reason": reason,
        "test": first.node_id.partition("::")[2] if first else "another test",
        "failure": headline(first, 120) if first else reason.rstrip("."),
    }
    cause, step = happened.say(language, **values), advice.say(language, **values)
    file, line = place_of(attempt.patch, evidence)
    text = f"{inline(cause, 220)} {step}"
    return Reflection(file, line, text, "tactical", attempt.number, cause, next_step=step)


def on_fix(patch: Patch, evidence: Evidence, cause: str, language: str) -> Reflection:
    """The note on what was wrong. `cause` is the model's own account, where it gave one."""
    file, line = place_of(patch, evidence)
    if len(cause) > 15 or (cause and not cause.isascii()):
        return Reflection(file, line, inline(cause), "fix", root_cause=inline(cause, 600))
    return Reflection(file, line, inline(observed(evidence, language)), "fix")


def observed(evidence: Evidence, language: str) -> str:
    """Which value was wrong and what it should have been, or what was raised and where."""
    target = evidence.targets[0]
    failure, suspects = target.failure, {suspect.file for suspect in evidence.suspects}
    sides = failure.comparison if failure else None
    frames = [frame for frame in failure.frames if frame.in_project] if failure else []
    in_source = bool(frames) and frames[-1].path in suspects
    if sides and sides.operator in ("==", "is") and sides.left != sides.right and not in_source:
        other = {sides.left: sides.right, sides.right: sides.left}
        calls = [call for call in target.calls if call.path in suspects and call.function[0] != "<"]
        # If calls gave both sides, nothing says which is the expected one.
        if calls and calls[-1].result in other:
            call, got = calls[-1], calls[-1].result
            if got == sides.left or all(c.result != sides.left for c in calls):
                shown = f"{call.function}({describe_values(call.arguments, 90)})"
                got, wanted = clip(steady(got), 60), clip(steady(other[got]), 60)
                return languages.CALL_RETURNED.say(language, call=shown, got=got, wanted=wanted)
    if in_source and not (target.timed_out or target.uncollected):
        frame = frames[-1]
        names = set(IDENTIFIER.findall(frame.source))
        used = describe_values({n: v for n, v in frame.values.items() if n in names}, 90)
        return languages.FUNCTION_RAISED.say(
            language,
            function=frame.function,
            failure=headline(target, 120),
            values=f" ({used})" if used else "",
        )
    return languages.FAILED_WITH.say(language, failure=headline(target, 200))


def on_surrender(reason: str, evidence: Evidence, language: str) -> tuple[Reflection, str]:
    """A note that is short enough to read inline, and the whole of it."""
    whole = languages.SURRENDER.say(language, reason=inline(reason, _LONGEST_REASON) or "-")
    return Reflection(*_test_place(evidence), inline(whole), "diagnosis", root_cause=reason), whole


def on_giving_up(evidence: Evidence, language: str) -> Reflection:
    failure = headline(evidence.targets[0], 120)
    if not evidence.suspects:
        text = languages.FAILED_WITH.say(language, failure=failure)
        return Reflection(*_test_place(evidence), text, "diagnosis")
    first = evidence.suspects[0]
    text = languages.FIRST_SUSPECT.say(language, function=f"`{first.function}`", failure=failure)
    return Reflection(first.file, first.line, text, "diagnosis")


def place_of(patch: Patch, evidence: Evidence) -> tuple[str, int]:
    """The most suspicious line that the patch changes, in the text before it."""
    places = [
        (change.path, max(min(hunk.start + 1, hunk.stop), 1))
        for change in patch.changes
        if change.before is not None
        for hunk in change.hunks
    ]
    if places:
        return max(places, key=lambda place: evidence.line_scores.get(place, 0.0))
    if evidence.suspects:
        return evidence.suspects[0].file, evidence.suspects[0].line
    return _test_place(evidence)


def missing_package(verdict: Rejected, patch: Patch, project: Project) -> str | None:
    """A module that the patch brought in, and that is neither installed nor the project's own."""
    added = "".join(line for c in patch.changes for hunk in c.hunks for line in hunk.lines)
    for result in verdict.failures:
        if result.failure and (match := _NO_MODULE.search(result.failure.message)):
            is_own = any(match[1] in path[:-3].split("/") for path in project.python_files)
            return match[1] if match[1] in added and not is_own else None
    return None


def _test_place(evidence: Evidence) -> tuple[str, int]:
    target = evidence.targets[0]
    path = target.place.path if target.place else file_of(target.node_id)
    frames = target.failure.frames if target.failure else ()
    failing = (frame.line for frame in frames if frame.path == path)
    return path, next(failing, target.place.line if target.place else 1)


def _undefined_name(verdict: Rejected, patch: Patch) -> str | None:
    """The name in a NameError that the patch itself brought in."""
    failure = verdict.failures[0].failure if verdict.failures else None
    if failure and failure.exception == "NameError" and (m := _NAME_ERROR.search(failure.message)):
        added = (line for c in patch.changes for hunk in c.hunks for line in hunk.lines)
        return m[1] if any(m[1] in line for line in added) else None
    return None
