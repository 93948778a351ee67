"""A test must stay a test: finds where an update checks less than the old text did."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Callable

from reflexion_engine.code.assertions import Assertion
from reflexion_engine.code.examples import examples
from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import last_name
from reflexion_engine.judge.reading.file import MODULE, Tests
from reflexion_engine.patch import FileChange
from reflexion_sandbox.secrets import clip

Exists = Callable[[str], bool]
"""Whether the source still has a name."""

_MOST_FAULTS = 4
_EXACT = ("Eq", "Is")
_ONE_SIDED = re.compile(r"Lt|Gt|Not")
_LOOSE_EXAMPLE = re.compile(r"\.\.\.|doctest:|Traceback \(most")
_SNAPSHOT_NAME = re.compile(r"(?m)^# name: ([^\[\r\n]*)")
TOO_GENERAL = {"Exception", "BaseException", "object"}


def weakening(change: FileChange, exists: Exists = lambda name: True) -> str | None:
    """What the change does, as in "removes the test `x`", if it makes a test check less."""
    before, after = change.before or "", change.after
    if found := looser_examples(before, after):
        return found
    if not change.path.endswith(".py"):
        lost = Counter(_SNAPSHOT_NAME.findall(before)) - Counter(_SNAPSHOT_NAME.findall(after))
        return "removes expected data" if lost or not after.strip() else None
    old, new = Tests(view(before)), Tests(view(after))
    if odd := sorted(old.parts.keys() ^ new.parts.keys()):
        return f"{'removes' if odd[0] in old.parts else 'adds'} the function `{odd[0]}`"
    shapes = {name: (ast.dump(it), ast.dump(new.parts[name])) for name, it in old.parts.items()}
    # A constant or a fixture that changes may bear on functions that do not.
    is_shared = any(a != b and "test" not in name for name, (a, b) in shapes.items())
    faults = []
    for name in (name for name, (a, b) in shapes.items() if a != b or is_shared):
        if found := weaker_function(old, old.parts[name], new, new.parts[name], exists):
            faults.append(found)
    return "; and ".join(faults[:_MOST_FAULTS]) or None


def weaker_function(
    old: Tests, was: ast.AST, new: Tests, now: ast.AST, exists: Exists = lambda name: True
) -> str | None:
    """How one part of a file now checks less, if it does."""
    name, imported = getattr(was, "name", MODULE), {*old.file.imports, *new.file.imports}
    if type(was) is not type(now):
        return f"changes whether `{name}` is a coroutine"
    if added := new.means(now, imported) - old.means(was, imported):
        return f"gives {name} {next(iter(added))}"
    return weaker_checks(old, old.assertions(was), new, new.assertions(now), exists)


def looser_examples(before: str, after: str) -> str | None:
    old, new = examples(before), examples(after)
    if len(new) < len(old) or sum(bool(it.want) for it in new) < sum(bool(it.want) for it in old):
        return "removes a doctest example or its output"
    loose = (len(_LOOSE_EXAMPLE.findall(str(each))) for each in (old, new))
    return "loosens a doctest example" if next(loose) < next(loose) else None


def weaker_checks(
    old: Tests,
    before: list[Assertion],
    new: Tests,
    after: list[Assertion],
    exists: Exists = lambda name: True,
) -> str | None:
    """How the new assertions check less, unless each old one has its own that is as strong."""
    if len(after) < len(before):
        return "removes an assertion"
    if sum(it.kind == "raises" for it in after) > sum(it.kind == "raises" for it in before):
        return "expects an exception that the test did not expect"
    has_copies = len({ast.dump(it.node) for it in after}) < len(
        {ast.dump(it.node) for it in before}
    )
    # Two assertions on the same name may come to expect the same value.
    if has_copies and len(_subjects(new, after)) < len(_subjects(old, before)):
        return "replaces an assertion with a copy of another"
    left = list(after)
    kept = {ast.dump(it.node) for it in after}
    # One that is still there goes first and takes its own copy, which no other may then claim.
    for claim in sorted(before, key=lambda it: ast.dump(it.node) not in kept):
        copies = [it for it in left if ast.dump(it.node) == ast.dump(claim.node)]
        left = copies + [it for it in left if it not in copies]
        reasons = [_how_weaker(old, claim, new, other, exists) for other in left]
        if all(reasons):
            return f"{reasons[0]} in `{clip(ast.unparse(left[0].node), 120)}`"
        del left[reasons.index(None)]
    return None


def _subjects(file: Tests, claims: list[Assertion]) -> set[str]:
    return {ast.dump(it) for claim in claims for it in claim.operands if file.work(it)}


def _how_weaker(
    old: Tests, was: Assertion, new: Tests, now: Assertion, exists: Exists
) -> str | None:
    before, after = old.conditions(was), new.conditions(now)
    if len(after) > len(before) or any(
        a != b or fewer < times for (a, times), (b, fewer) in zip(before, after, strict=False)
    ):
        return "lets an assertion run less often"
    is_renamed = "_" in was.kind and "_" in now.kind and not was.kind.startswith("assert_")
    if now.kind != was.kind and now.kind not in _EXACT and not is_renamed:
        return "uses a weaker kind of assertion"
    if was.pattern and now.kind == was.kind:
        texts = (_text(old, was.pattern), now.pattern and _text(new, now.pattern))
        if now.pattern is None or _is_vaguer(*texts, is_pattern=True):
            return "matches less of the message"
    if was.kind in ("raises", "warns") and now.kind == was.kind:
        return _wider_class(was, now, exists)
    work = [[file.work(it) for it in claim.operands] for file, claim in ((old, was), (new, now))]
    shapes = [[ast.dump(f.resolved(it)) for it in c.operands] for f, c in ((old, was), (new, now))]
    # Such as `stream.getvalue()`, where the code under test has written to the stream.
    keeps_a_call = any(
        isinstance(it, ast.Call)
        and isinstance(it.func, ast.Attribute)
        and ast.dump(it) in shapes[0]
        for it in now.operands[:1]
    )
    if any(work[0]) and not any(work[1]) and not keeps_a_call:
        return "no longer looks at the code under test"
    is_same = len(shapes[1]) == 2 and len(set(shapes[1])) == 1 and len(set(shapes[0])) != 1
    is_pair = len(work[1]) > 1 or "called" in was.kind
    least = min(work[0], default=0) if len(work[0]) > 1 else 0
    if is_same or (is_pair and min(work[1], default=0) > least and shapes[0] != shapes[1]):
        return "lets the code under test compute the expectation"
    if len(work[0]) < 2 or len(work[1]) < 2 or now.kind != was.kind:
        return None
    return _weaker_operands(old, was, new, now, work)


def _weaker_operands(
    old: Tests, was: Assertion, new: Tests, now: Assertion, work: list[list[int]]
) -> str | None:
    (wanted, *_, subject), (expected, *_, found) = (
        [file.resolved(claim.operands[i]) for i in sorted(range(len(cost)), key=cost.__getitem__)]
        for file, claim, cost in ((old, was, work[0]), (new, now, work[1]))
    )
    if min(work[0]) or ast.dump(wanted) == ast.dump(expected):
        return None
    if _ONE_SIDED.search(was.kind):
        return "moves a bound"
    if was.kind == "In" and _is_vaguer(_text(old, wanted), _text(new, expected)):
        return "looks for less of the text"
    if was.kind == "In" and len(getattr(expected, "elts", ())) > len(getattr(wanted, "elts", ())):
        return "allows more values"
    if last_name(expected) in TOO_GENERAL:
        return "expects too general a class"
    if _projections(found) > _projections(subject) and _size(expected) < _size(wanted):
        return "checks only a part of the value"
    return None


def _wider_class(was: Assertion, now: Assertion, exists: Exists) -> str | None:
    before, after = (
        {last_name(node) for it in claim.operands for node in getattr(it, "elts", [it])}
        for claim in (was, now)
    )
    is_gone = not any(hasattr(builtins, name) or exists(name) for name in before)
    general = TOO_GENERAL if is_gone else vars(builtins)
    is_new_builtin = was.kind == "raises" and any(name in general for name in after - before)
    return "expects another exception" if is_new_builtin or len(after) > len(before) else None


def _text(file: Tests, node: ast.expr) -> str | None:
    value = getattr(file.resolved(node), "value", None)
    return value if isinstance(value, str) else None


def _is_vaguer(old: object, new: object, is_pattern: bool = False) -> bool:
    if not isinstance(old, str) or not isinstance(new, str) or old == new:
        return False
    wild = (len(re.findall(r"(?<!\\)[*+?|]", text)) if is_pattern else 0 for text in (old, new))
    is_part = new in old and not is_pattern
    return next(wild) < next(wild) or is_part or len(new) < min(len(old) / 2, 8)


def _projections(node: ast.expr) -> int:
    inner = node.value if isinstance(node, ast.Attribute | ast.Subscript) else None
    return 1 + _projections(inner) if inner else 0


def _size(node: ast.expr) -> int:
    leaves = (it.value for it in ast.walk(node) if isinstance(it, ast.Constant))
    return sum(len(it) if isinstance(it, str) else 1 for it in leaves)
