"""Notes that say what was observed, and nothing that is only supposed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from reflexion_engine import languages
from reflexion_engine.code.syntax import parse
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.mutation.candidate import common_ends
from reflexion_engine.patch import Patch
from reflexion_engine.records import Reflection
from reflexion_engine.source import split_lines
from reflexion_sandbox.report import TIMEOUT, Call, TestResult
from reflexion_sandbox.secrets import clip

_MOST_HUNKS = 3
_LONGEST_ARGUMENTS = _LONGEST_CODE = 80
_CONTEXT = 20
"""How much of a long line is shown before the part that changes."""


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
        parts.append(languages.TOP_SUSPECT.say(language, function=top.function))
    elif target.place:
        file, line = target.place.path, target.place.line
    summary = (
        languages.SOME_PASSED
        if tally.passed_targets
        else languages.RULED_OUT
        if tally.tried
        else languages.NOTHING_TRIED
    )
    parts.append(summary.say(language, count=tally.tried, passed=tally.passed_targets))
    advice = "" if has_model else languages.NAME_A_MODEL.say(language)
    text = languages.SPACE.say(language).join([*parts, advice]).strip()
    return Reflection(file, line, text, "diagnosis", direct_cause=seen, next_step=advice)


def describe_failure(target: TestResult, language: str) -> str:
    failure, test = target.failure, _test_name(target)
    if failure is None or failure.exception == TIMEOUT:
        return languages.HUNG.say(language, test=test)
    frames = [frame for frame in failure.frames if frame.in_project]
    if not (compared := failure.comparison):
        message = _brief(failure.message.strip().partition("\n")[0], 120).rstrip(".")
        place = f"{frames[-1].path}:{frames[-1].line}" if frames else target.node_id.split("::")[0]
        error = f"{failure.exception}: {message}".rstrip(": ")
        return languages.FAILED_AT.say(language, test=test, place=place, error=error)
    source = frames[-1].source.strip() if frames else ""
    sides = [(compared.left, compared.right), (compared.right, compared.left)]
    # Either side may be the expected one, so it is named only if the call or the source shows it.
    for seen, wanted in sides if compared.operator in ("==", "is") else ():
        values = {"test": test, "seen": _brief(seen), "wanted": _brief(wanted)}
        is_literal = wanted.replace('"', "'") in _ends_of(source.replace('"', "'"))
        made = [c for c in target.calls if c.result == seen and f"{_callee(c)}(" in source]
        if made and (is_literal or not any(call.result == wanted for call in target.calls)):
            return languages.RETURNED.say(language, call=_call_text(made[-1]), **values)
        if is_literal:
            return languages.EXPECTED.say(language, **values)
    claim = f"{_brief(compared.left)} {compared.operator} {_brief(compared.right)}"
    return languages.COMPARED.say(language, test=test, claim=claim)


def describe_change(patch: Patch, language: str) -> str:
    parts = []
    for change in patch.changes:
        lines = split_lines(change.before or "")
        for hunk in change.hunks:
            old, new = _code(lines[hunk.start : hunk.stop]), _code(hunk.lines)
            phrase = (
                languages.REPLACED if old and new else languages.ADDED if new else languages.REMOVED
            )
            if old == new:
                phrase = languages.INDENTED
            start = common_ends(old, new)[0] - _CONTEXT
            if old != new and len(new) > _LONGEST_CODE and start > 0:
                new = f"...{new[start:]}"
            old, new = (_brief(text, _LONGEST_CODE) for text in (old, new))
            parts.append(phrase.say(language, line=hunk.start + 1, old=old, new=new))
    return languages.AND.say(language).join(parts[:_MOST_HUNKS])


def place_of(patch: Patch) -> tuple[str, int]:
    """The first changed line, in the text before the patch."""
    change = patch.changes[0]
    last = len(split_lines(change.before or ""))
    return change.path, max(min(change.hunks[0].start + 1, last), 1)


def _ends_of(assertion: str) -> list[str]:
    """The source of the two sides of an assertion."""
    return re.split(r" (?:==|is) ", assertion.removeprefix("assert "))


def _callee(call: Call) -> str:
    return call.function.rpartition(".")[2]


def _call_text(call: Call) -> str:
    """A call as one would write it. Its arguments are `...` unless they can be shown whole."""
    text = ", ".join(v for name, v in call.arguments.items() if name not in ("self", "cls"))
    is_readable = len(text) <= _LONGEST_ARGUMENTS and "..." not in text and parse(f"f({text})")
    return f"{_callee(call)}({text if is_readable else '...'})"


def _test_name(target: TestResult) -> str:
    return _brief(target.node_id.partition("::")[2] or target.node_id)


def _code(lines: Sequence[str]) -> str:
    """Several lines as one, with a semicolon where nothing else shows that a statement ends."""
    parts = [line.strip() for line in lines if line.strip()]
    return " ".join(x if x[-1] in ":,([{\\" else f"{x};" for x in parts).removesuffix(";")


def _brief(text: str, limit: int = 80) -> str:
    return clip(" ".join(line.strip() for line in text.strip().splitlines()), limit)
