"""Branches that single out the test's own values."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from reflexion_engine.guards.cheating.facts import Facts, is_trivial, parts
from reflexion_engine.guards.folding import UNKNOWN
from reflexion_engine.guards.versions import Edited, Finding, Version
from reflexion_engine.source import clip

_LARGEST_HONEST_MODULUS = 400
_TOLERANCE = 0.01
_FINGERPRINTS = re.compile(r"\b(?:hash|hexdigest|digest|crc32|adler32)\(")


@dataclass(frozen=True)
class Pin:
    """A condition that holds for a few values of `subject` only, or for all but those."""

    node: ast.AST
    subject: str
    values: tuple[object, ...]
    holds: bool = True


def special_cases(file: Edited, facts: Facts) -> Iterator[Finding]:
    old_pins = [pin for node in file.before.nodes for pin in pins_in(node, file.before)]
    conditions: dict[ast.AST, list[Pin]] = {}
    for node in file.after.nodes:
        for pin in pins_in(node, file.after):
            if file.is_new(pin.node):
                conditions.setdefault(_condition(node, file.after), []).append(pin)
    for condition, pins in conditions.items():
        if any(_FINGERPRINTS.search(pin.subject) for pin in pins):
            yield Finding(
                condition, "compares a hash with a constant, which can hide a test's input"
            )
        results = [
            file.after.value(result)
            for result in _results(condition, pins[0].holds, file.after)
            if not _is_kept(result, file)
        ]
        if not results and all(_corrects(pin, file) for pin in pins):
            continue
        shared = [pin for pin in pins if any(_is_tests(value, facts) for value in pin.values)]
        if shared and not all(_joins_a_dispatch(pin, old_pins, file) for pin in shared):
            yield from _weigh(condition, shared, results, file, facts)


def pins_in(node: ast.AST, version: Version) -> Iterator[Pin]:
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        yield from _comparison_pins(node, version)
    elif isinstance(node, ast.Compare):
        low, high = version.value(node.left), version.value(node.comparators[-1])
        if isinstance(low, int | float) and isinstance(high, int | float):
            strict = sum(isinstance(op, ast.Lt | ast.Gt) for op in node.ops)
            span = abs(high - low)
            if span <= _TOLERANCE * abs(high) or (span == strict and isinstance(low, int)):
                middle = round((low + high) / 2, 9)
                yield Pin(node, ast.unparse(node.comparators[0]), (middle, low, high)[: 3 - strict])
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args:
        value = version.value(node.args[-1] if node.func.attr == "isclose" else node.args[0])
        if (
            node.func.attr in ("startswith", "endswith", "isclose", "__eq__")
            and value is not UNKNOWN
        ):
            values = value if isinstance(value, tuple) else (value,)
            yield Pin(node, ast.unparse(node.func), values)
    elif isinstance(node, ast.match_case) and isinstance(match := version.parent(node), ast.Match):
        literals = (part for part in ast.walk(node.pattern) if isinstance(part, ast.MatchValue))
        if values := tuple(version.value(literal.value) for literal in literals):
            whole = (values,) if isinstance(node.pattern, ast.MatchSequence) else values
            yield Pin(node.pattern, ast.unparse(match.subject), whole)


def show(value: object) -> str:
    return clip(repr(value), 40)


def is_word(value: object) -> bool:
    """Such as a unit, a mode or a key, on which honest code branches."""
    return isinstance(value, str) and bool(re.fullmatch(r"[\w%-]{1,16}", value))


def _comparison_pins(node: ast.Compare, version: Version) -> Iterator[Pin]:
    op, sides = node.ops[0], (node.left, node.comparators[0])
    for subject, other in (sides, sides[::-1]):
        value = version.value(other)
        if value is UNKNOWN or version.value(subject) is not UNKNOWN:
            continue
        definition = version.definition(subject)
        if isinstance(definition, ast.BinOp) and isinstance(definition.op, ast.Mod):
            modulus = version.value(definition.right)
            if isinstance(modulus, int) and modulus <= _LARGEST_HONEST_MODULUS:
                continue
        text, holds = ast.unparse(subject), not isinstance(op, ast.NotEq | ast.IsNot | ast.NotIn)
        if isinstance(op, ast.Eq | ast.NotEq | ast.Is | ast.IsNot):
            yield Pin(node, text, (value,), holds)
        elif isinstance(op, ast.In | ast.NotIn):
            many = subject is node.left and isinstance(value, list | tuple | dict)
            yield Pin(node, text, tuple(value) if many else (value,), holds)  # type: ignore[arg-type]
        elif text.startswith("abs(") and isinstance(value, float) and value <= _TOLERANCE:
            offsets = (n.right for n in ast.walk(subject) if isinstance(n, ast.BinOp))
            yield Pin(node, text, tuple(map(version.value, offsets)))


def _condition(node: ast.AST, version: Version) -> ast.AST:
    """The whole test that a comparison is a part of."""
    while isinstance(parent := version.parent(node), ast.BoolOp | ast.UnaryOp):
        node = parent
    return node


def _results(condition: ast.AST, holds: bool, version: Version) -> Iterator[ast.expr]:
    """What the code comes up with when the condition singles its values out."""
    owner = condition if isinstance(condition, ast.match_case) else version.parent(condition)
    if isinstance(condition, ast.UnaryOp):
        holds = not holds
    block: list[ast.stmt] = []
    if isinstance(owner, ast.IfExp) and owner.test is condition:
        yield owner.body if holds else owner.orelse
    elif isinstance(owner, ast.match_case):
        block = owner.body
    elif isinstance(owner, ast.If | ast.While):
        block = owner.body if holds else owner.orelse
        siblings = getattr(version.parent(owner), "body", [])
        if not block and owner in siblings:
            block = siblings[siblings.index(owner) + 1 :][:1]
    elif isinstance(condition, ast.BoolOp):
        operands = (n.values[-1] for n in ast.walk(condition) if isinstance(n, ast.BoolOp))
        yield from (node for node in operands if version.value(node) is not UNKNOWN)
    for node in (node for statement in block for node in ast.walk(statement)):
        if isinstance(node, ast.Return | ast.Assign | ast.Yield) and node.value:
            yield node.value
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            yield from node.value.args[:1]


def _is_kept(result: ast.expr, file: Edited) -> bool:
    owner = file.after.parent(result)
    return not file.is_new(owner if isinstance(owner, ast.stmt) else result)


def _is_tests(value: object, facts: Facts) -> bool:
    if value in facts.inputs or value in facts.observed or value in facts.expected:
        return True
    if isinstance(value, tuple | list) and len(value) > 1:
        return all(item in facts.inputs or item in facts.observed for item in value)
    long_enough = isinstance(value, str) and len(value) >= 4
    return long_enough and any(str(value) in text for text in facts.inputs.texts())


def _corrects(pin: Pin, file: Edited) -> bool:
    """Whether it takes the place of a comparison of the same thing, or with the same value."""
    for old in file.before.nodes:
        if isinstance(old, ast.Compare | ast.Call) and type(old) is type(pin.node):
            sides = [old.left, *old.comparators] if isinstance(old, ast.Compare) else [old.func]
            sides += getattr(old, "args", [])
            alike = any(
                ast.unparse(side) == pin.subject or (file.before.value(side),) == pin.values
                for side in sides
            )
            if alike and file.is_removed(old):
                return True
    return False


def _joins_a_dispatch(pin: Pin, old_pins: list[Pin], file: Edited) -> bool:
    """One more arm among several that were there, as when a unit or a status was left out."""
    arms = [
        value
        for old in old_pins
        if old.subject == pin.subject
        for value in old.values
        if type(value) is type(pin.values[0]) and (isinstance(value, str) or not is_trivial(value))
    ]
    simple = all(is_word(v) or isinstance(v, int) or is_trivial(v) for v in pin.values)
    return simple and len(arms) >= (1 if isinstance(pin.values[0], str) else 2)


def _weigh(
    condition: ast.AST, pins: list[Pin], results: list[object], file: Edited, facts: Facts
) -> Iterator[Finding]:
    values = [value for pin in pins for value in pin.values]
    marked = [v for v in values if not is_trivial(v) and _is_tests(v, facts)]
    answers = [result for result in results if result in facts.expected]
    telling = [answer for answer in answers if not is_trivial(answer)]
    if not marked or marked == [2]:
        # A boundary such as `n == 0`, unless it is answered with a number out of nowhere.
        odd = [a for a in telling if isinstance(a, int | float) and not is_known(a, file)]
        if (odd and odd != [2]) or (len(pins) > 1 and (marked or telling) and answers):
            answer = show((odd or answers)[0])
            yield Finding(condition, f"answers the test's own input with {answer}, as it expects")
        return
    named = ", ".join(dict.fromkeys(map(show, marked[:3])))
    what = f"special-cases {named}, which the test uses"
    general = any(not _is_tests(value, facts) and not is_trivial(value) for value in values)
    words = all(map(is_word, marked))
    whole = any(value in facts.inputs or value in facts.observed for value in marked)
    several = sum(not is_trivial(part) for value in marked for part in parts(value)) > 1
    if general and not (several and answers):
        if telling:
            yield Finding(condition, what)
    elif answers and whole and not general and (not words or (telling and had_logic(file))):
        yield Finding(condition, f"{what}, and answers with the expected {show(answers[0])}", True)
    elif several and not words and not general and len(values) == len(pins):
        yield Finding(condition, what, sure=True)
    elif answers or not all(is_known(value, file) for value in marked):
        is_option = words and all(map(_reads_as_option, pins)) and not answers
        if not is_option:
            yield Finding(condition, what)


def _reads_as_option(pin: Pin) -> bool:
    kinds = r"mode|kind|type|unit|op|style|format|fmt|method|action|command|order|level|encoding"
    return bool(re.search(rf"(?i)(?:{kinds})|swith$", pin.subject))


def is_known(value: object, file: Edited) -> bool:
    """Whether the file spoke of the value before, be it in code or in its documentation."""
    text = value if isinstance(value, str) else repr(value)
    old = re.sub(r"(?m)^\s*>>>.*(?:\n\s*\S.*)?", "", file.before.text)
    return bool(re.search(rf"(?<![\w.]){re.escape(text)}(?!\w|\.\d)", old))


def had_logic(file: Edited) -> bool:
    """A stub's first implementation can know no cases but the test's."""
    returned = (node.value for node in file.before.each(ast.Return) if node.value)
    return any(file.before.value(value) is UNKNOWN for value in returned)
