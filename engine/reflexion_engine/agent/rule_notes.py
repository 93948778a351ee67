"""Notes written from the evidence alone, with no model call."""

import re

from reflexion_engine.agent.notes import inline
from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.diagnose.wording import IDENTIFIER
from reflexion_engine.patch import Patch
from reflexion_engine.phrase import Phrase
from reflexion_engine.prompts.failure import describe_values, headline, steady
from reflexion_engine.records import Attempt, Fault, Reflection, Rejected
from reflexion_engine.source import clip
from reflexion_engine.workspace.node_ids import file_of

# For each fault: what happened, and what to do next.
_FAULTS: dict[Fault, tuple[Phrase, Phrase]] = {
    "no_edit": (
        Phrase("The reply changed nothing.", "回复没有做任何修改。"),
        Phrase("Change at least one line of the faulty code.", "至少修改一行有问题的代码。"),
    ),
    "bad_edit": (
        Phrase("The edit could not be applied: {reason}", "无法应用修改：{reason}"),
        Phrase(
            "Copy the old lines exactly, and keep the edit small.", "原样复制旧代码，并缩小修改。"
        ),
    ),
    "syntax": (
        Phrase("The patch has a syntax error: {reason}", "补丁有语法错误：{reason}"),
        Phrase("Check brackets, colons and indentation.", "检查括号、冒号和缩进。"),
    ),
    "refused": (
        Phrase("The patch was refused: {reason}", "补丁被拒绝：{reason}"),
        Phrase("Reach the goal in a way that is allowed.", "请用允许的方式达到目标。"),
    ),
    "repeated": (
        Phrase("{reason}", "这次尝试与之前的重复。"),
        Phrase("Change a different line, or in a different way.", "换一行代码或换一种改法。"),
    ),
    "review": (
        Phrase(
            "The patch passes, but may hide the fault. {reason}",
            "补丁通过了测试，但可能只是掩盖问题。{reason}",
        ),
        Phrase("Fix the cause, not the symptom.", "请修复原因，而不是症状。"),
    ),
    "still_failing": (
        Phrase(
            "With this change the test still fails: {failure}.", "修改之后测试仍然失败：{failure}。"
        ),
        Phrase("Trace the wrong value back to where it is made.", "追查错误的值是在哪里产生的。"),
    ),
    "regression": (
        Phrase("This change breaks {test}: {failure}.", "这个修改破坏了 {test}：{failure}。"),
        Phrase("Keep the behaviour that this test relies on.", "保留该测试依赖的行为。"),
    ),
}
_UNDEFINED = (
    Phrase("The patch uses `{name}`, which is not defined there.", "补丁使用了未定义的 `{name}`。"),
    Phrase(
        "Import or define `{name}`, or use a name in scope.",
        "导入或定义 `{name}`，或改用已有的名字。",
    ),
)
_RETURNED = Phrase(
    "`{call}` returned {got}, where the test expects {wanted}.",
    "`{call}` 返回了 {got}，而测试期望 {wanted}。",
)
_RAISED = Phrase(
    "`{function}` raised {failure}{values}.", "`{function}` 抛出了 {failure}{values}。"
)
_FAILED_WITH = Phrase("The test failed with {failure}.", "测试失败：{failure}。")
_SURRENDER = Phrase("The model gave up: {reason}", "模型放弃了：{reason}")
_SUSPECT = Phrase(
    "{function} is the first suspect. The test fails with {failure}.",
    "{function} 的嫌疑最大。测试失败：{failure}。",
)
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
    happened, advice = _UNDEFINED if name else _FAULTS[verdict.fault]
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
                return _RETURNED.say(language, call=shown, got=got, wanted=wanted)
    if in_source and not (target.timed_out or target.uncollected):
        frame = frames[-1]
        names = set(IDENTIFIER.findall(frame.source))
        used = describe_values({n: v for n, v in frame.values.items() if n in names}, 90)
        return _RAISED.say(
            language,
            function=frame.function,
            failure=headline(target, 120),
            values=f" ({used})" if used else "",
        )
    return _FAILED_WITH.say(language, failure=headline(target, 200))


def on_surrender(reason: str, evidence: Evidence, language: str) -> tuple[Reflection, str]:
    """A note that is short enough to read inline, and the whole of it."""
    whole = _SURRENDER.say(language, reason=inline(reason, _LONGEST_REASON) or "-")
    return Reflection(*_test_place(evidence), inline(whole), "diagnosis", root_cause=reason), whole


def on_giving_up(evidence: Evidence, language: str) -> Reflection:
    failure = headline(evidence.targets[0], 120)
    if not evidence.suspects:
        text = _FAILED_WITH.say(language, failure=failure)
        return Reflection(*_test_place(evidence), text, "diagnosis")
    first = evidence.suspects[0]
    text = _SUSPECT.say(language, function=f"`{first.function}`", failure=failure)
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
