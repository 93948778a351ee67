"""Notes written from the evidence alone, with no model call."""

import re

from reflexion_engine import languages
from reflexion_engine.agent.notes import inline
from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.patch import Patch
from reflexion_engine.prompts.failure import headline
from reflexion_engine.records import Attempt, Reflection, Rejected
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


def on_fix(patch: Patch, evidence: Evidence, cause: str) -> Reflection:
    """The note on what was wrong. It has no text if the model's `cause` is a word or two."""
    if len(cause) <= 15 and cause.isascii():
        cause = ""
    file, line = place_of(patch, evidence)
    return Reflection(file, line, inline(cause), "fix", root_cause=inline(cause, 600))


def on_surrender(reason: str, evidence: Evidence, language: str) -> tuple[Reflection, str]:
    """A note that is short enough to read inline, and the whole of it."""
    whole = languages.SURRENDER.say(language, reason=inline(reason, _LONGEST_REASON) or "-")
    return Reflection(*_test_place(evidence), inline(whole), "diagnosis", root_cause=reason), whole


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
