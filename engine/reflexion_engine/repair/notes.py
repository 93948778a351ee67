"""Notes that say what was observed, and nothing that is only supposed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from reflexion_engine.code.syntax import parse
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.patch import Patch
from reflexion_engine.phrase import Phrase
from reflexion_engine.records import Reflection
from reflexion_engine.source import clip, split_lines
from reflexion_sandbox.report import TIMEOUT, Call, TestResult

_MOST_HUNKS = 3
_LONGEST_ARGUMENTS = 80

_RETURNED = Phrase(
    "`{call}` returned {seen}, but {test} expects {wanted}.",
    "`{call}` 返回了 {seen}，但 {test} 期望 {wanted}。",
)
_EXPECTED = Phrase(
    "{test} expected {wanted} but got {seen}.", "{test} 期望 {wanted}，实际得到 {seen}。"
)
_COMPARED = Phrase("{test} needs `{claim}`, which is false.", "{test} 要求 `{claim}`，但不成立。")
_HUNG = Phrase("{test} never finished.", "{test} 一直没有结束。")
_RAISED = Phrase("{test} failed at {place} with {error}.", "{test} 在 {place} 失败：{error}。")
_REPLACED = Phrase("line {line}: `{old}` to `{new}`", "第 {line} 行 `{old}` 改为 `{new}`")
_ADDED = Phrase("line {line}: added `{new}`", "第 {line} 行新增 `{new}`")
_REMOVED = Phrase("line {line}: removed `{old}`", "第 {line} 行删除 `{old}`")
_INDENTED = Phrase("line {line}: the indentation of `{old}`", "第 {line} 行 `{old}` 的缩进")
_AND = Phrase(" and ", "；")
_SPACE = Phrase(" ", "")
_TOP_SUSPECT = Phrase("This line of {function} is the top suspect.", "{function} 的这一行最可疑。")
_RULED_OUT = Phrase(
    "Small edits tried: {count}. None made it pass.", "尝试了 {count} 个小修改，均未能让它通过。"
)
_SOME_PASSED = Phrase(
    "Small edits tried: {count}. {passed} made it pass, but none is shown to be right.",
    "尝试了 {count} 个小修改，其中 {passed} 个能让它通过，但都不能确认是正确的。",
)
_NOTHING_TRIED = Phrase("No rule or small edit was tried here.", "此处没有尝试任何规则或小修改。")
_NAME_A_MODEL = Phrase("To go further, name a model.", "如需继续，请指定模型。")


@dataclass
class Tally:
    """What has been tried."""

    tried: int = 0
    passed_targets: int = 0

    def count(self, passed_targets: bool) -> None:
        self.tried += 1
        self.passed_targets += passed_targets


def fix_note(evidence: Evidence, patch: Patch, language: str) -> Reflection:
    seen = describe_failure(evidence.targets[0], language)
    return Reflection(*place_of(patch), seen, "fix", direct_cause=seen)


def giving_up_note(evidence: Evidence, tally: Tally, language: str, has_model: bool) -> Reflection:
    target = evidence.targets[0]
    parts = [seen := describe_failure(target, language)]
    file, line = target.node_id.partition("::")[0], 1
    if evidence.suspects:
        top = evidence.suspects[0]
        file, line = top.file, top.line
        parts.append(_TOP_SUSPECT.say(language, function=top.function))
    elif target.place:
        file, line = target.place.path, target.place.line
    summary = (
        _SOME_PASSED if tally.passed_targets else _RULED_OUT if tally.tried else _NOTHING_TRIED
    )
    parts.append(summary.say(language, count=tally.tried, passed=tally.passed_targets))
    advice = "" if has_model else _NAME_A_MODEL.say(language)
    text = _SPACE.say(language).join([*parts, advice]).strip()
    return Reflection(file, line, text, "diagnosis", direct_cause=seen, next_step=advice)


def describe_failure(target: TestResult, language: str) -> str:
    failure, test = target.failure, _test_name(target)
    if failure is None or failure.exception == TIMEOUT:
        return _HUNG.say(language, test=test)
    frames = [frame for frame in failure.frames if frame.in_project]
    if not (compared := failure.comparison):
        message = _brief(failure.message.strip().partition("\n")[0], 120).rstrip(".")
        place = f"{frames[-1].path}:{frames[-1].line}" if frames else target.node_id.split("::")[0]
        error = f"{failure.exception}: {message}".rstrip(": ")
        return _RAISED.say(language, test=test, place=place, error=error)
    source = frames[-1].source.strip() if frames else ""
    sides = [(compared.left, compared.right), (compared.right, compared.left)]
    # Either side may be the expected one, so it is named only if the call or the source shows it.
    for seen, wanted in sides if compared.operator in ("==", "is") else ():
        values = {"test": test, "seen": _brief(seen), "wanted": _brief(wanted)}
        is_literal = wanted.replace('"', "'") in _ends_of(source.replace('"', "'"))
        made = [c for c in target.calls if c.result == seen and f"{_callee(c)}(" in source]
        if made and (is_literal or not any(call.result == wanted for call in target.calls)):
            return _RETURNED.say(language, call=_call_text(made[-1]), **values)
        if is_literal:
            return _EXPECTED.say(language, **values)
    claim = f"{_brief(compared.left)} {compared.operator} {_brief(compared.right)}"
    return _COMPARED.say(language, test=test, claim=claim)


def describe_change(patch: Patch, language: str) -> str:
    parts = []
    for change in patch.changes:
        lines = split_lines(change.before or "")
        for hunk in change.hunks:
            old, new = _code(lines[hunk.start : hunk.stop]), _code(hunk.lines)
            phrase = _REPLACED if old and new else _ADDED if new else _REMOVED
            if old == new:
                phrase = _INDENTED
            parts.append(phrase.say(language, line=hunk.start + 1, old=old, new=new))
    return _AND.say(language).join(parts[:_MOST_HUNKS])


def place_of(patch: Patch) -> tuple[str, int]:
    """The first changed line, in the text before the patch."""
    change = patch.changes[0]
    return change.path, max(
        min(change.hunks[0].start + 1, len(split_lines(change.before or ""))), 1
    )


def _ends_of(assertion: str) -> list[str]:
    """The source of the two sides."""
    return re.split(r" (?:==|is) ", assertion.removeprefix("assert "))


def _callee(call: Call) -> str:
    return call.function.rpartition(".")[2]


def _call_text(call: Call) -> str:
    """With its arguments only if they can be shown whole, as one would write them."""
    text = ", ".join(v for name, v in call.arguments.items() if name not in ("self", "cls"))
    is_readable = len(text) <= _LONGEST_ARGUMENTS and "..." not in text and parse(f"f({text})")
    return f"{_callee(call)}({text if is_readable else '...'})"


def _test_name(target: TestResult) -> str:
    return _brief(target.node_id.partition("::")[2] or target.node_id)


def _code(lines: Sequence[str]) -> str:
    """Several lines as one, with a semicolon where nothing else shows that a statement ends."""
    parts = [line.strip() for line in lines if line.strip()]
    return _brief(" ".join(x if x[-1] in ":,([{\\" else f"{x};" for x in parts).removesuffix(";"))


def _brief(text: str, limit: int = 80) -> str:
    return clip(" ".join(line.strip() for line in text.strip().splitlines()), limit)
