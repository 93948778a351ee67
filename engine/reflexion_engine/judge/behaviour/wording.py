"""A pair of results as a row that a person can judge."""

import ast
import re
from collections.abc import Sequence

from reflexion_engine.code.syntax import parse
from reflexion_engine.judge.behaviour.pairs import Pair
from reflexion_engine.judge.behaviour.replaying import replay_of
from reflexion_engine.records import ChangedCall
from reflexion_sandbox.behaviour import SECRET, Recording
from reflexion_sandbox.secrets import clip, find_secrets

LONGEST_CALL = 240
_LONGEST_VALUE = 100
_LONGEST_MEMBERS = 60
"""The length past which an object is shown by the members that differ."""
_LEAD_IN = 30
_MOST_PARTS = 2
_VALUE = re.compile(r"\b_value_\d*\b")
_OPERATORS = {
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "add": "+", "sub": "-",
    "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "and": "&", "or": "|", "xor": "^",
}  # fmt: skip
_SPECIAL = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in _OPERATORS.items()},
    **{name: f"{name}({{0}})" for name in ("len", "str", "repr", "bool", "hash", "int", "next")},
    "getitem": "{0}[{1}]",
    "setitem": "{0}[{1}] = {2}",
    "delitem": "del {0}[{1}]",
    "contains": "{1} in {0}",
    "call": "{0}({all})",
    "iter": "{0}",
    "reversed": "reversed({0})",
}


def row_of(pair: Pair, recording: Recording, secrets: Sequence[str]) -> ChangedCall:
    source = as_written(pair.call.source, pair.after.consumed or pair.before.consumed)
    call = clip(_hidden(with_values(source, recording), "", secrets), LONGEST_CALL)
    before, after = [], []
    for label in _labels(pair):
        sides = (result.parts.get(label, (0, ""))[1] for result in (pair.before, pair.after))
        old, new = _around_difference(*(_hidden(text, label, secrets) for text in sides))
        # What a call had changed by the time that it raised is not known.
        if not (label and pair.before.raised):
            before.append(_labelled(label, old))
        if not (label and pair.after.raised):
            after.append(_labelled(label, new))
    labels = [""] if pair.after.raised else _labels(pair)
    is_public = _hidden(pair.call.source, "", secrets) == pair.call.source
    replay = replay_of(pair, recording, labels, is_public)
    return ChangedCall(call, ", ".join(before), ", ".join(after), pair.tested, replay)


def with_values(source: str, recording: Recording) -> str:
    texts = recording.texts if "_value_" in source else {}
    return _VALUE.sub(lambda found: texts.get(found[0], found[0]), source)


def _labels(pair: Pair) -> list[str]:
    """The result, or those of its members that differ if that reads better; then the effects."""
    old, new = pair.before, pair.after
    differing = pair.differing
    if old.raised or new.raised:
        returned = new if old.raised else old
        if returned.parts[""][1] == "None":
            differing = tuple(label for label in returned.parts if label not in pair.left_out)
    members = [label for label in differing if label.startswith((".", "["))]
    effects = [label for label in differing if label and label not in members]
    # An object's own text says more than its fields do.
    effects = [x for x in effects if "." not in x or x.partition(".")[0] not in effects]
    is_long = max(len(old.parts[""][1]), len(new.parts[""][1])) > _LONGEST_MEMBERS
    if members and (is_long or "" not in differing):
        shared = [label for label in members if label in old.parts and label in new.parts]
        distinct = {(old.parts.get(x), new.parts.get(x)): x for x in (shared or members)[::-1]}
        labels = sorted(distinct.values(), key=lambda x: len(new.parts.get(x, (0, ""))[1]))
        labels = labels[: 1 if is_long else _MOST_PARTS]
    else:
        labels = [""] if "" in differing else []
    public = [label for label in effects if "._" not in label]
    has_value = labels and "None" not in (old.parts[""][1], new.parts[""][1])
    return labels + (public if has_value else public or effects)[:_MOST_PARTS]


def _labelled(label: str, text: str) -> str:
    if not label:
        return text
    if label == "printed":
        return f"prints {text or 'nothing'}"
    if label.startswith((".", "[")):
        return f"result{label} = {text}" if text else f"no result{label}"
    return f"{label} = {text}" if text else f"{label} unchanged"


def _hidden(text: str, label: str, secrets: Sequence[str]) -> str:
    """The text with its secrets masked. It must be whole, since a cut secret goes unnoticed."""
    for secret in secrets:
        text = text.replace(secret, SECRET)
    name = f"{label} = " if label else ""
    shown = list(name + text)
    for _, start, end in find_secrets(name + text):
        shown[start:end] = [SECRET, *[""] * (end - start - 1)]
    return re.sub(r"\s*\n\s*", " ", "".join(shown[len(name) :]))


def _around_difference(old: str, new: str) -> tuple[str, str]:
    if max(len(old), len(new)) <= _LONGEST_VALUE:
        return old, new
    unlike = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    start = max(next(unlike, min(len(old), len(new))) - _LEAD_IN, 0)
    start = start and max(old.find(" ", start, start + _LEAD_IN - 5) + 1, start)
    stop = start + _LONGEST_VALUE
    lead = "..." if start else ""
    first, second = (
        lead + text[start:stop] + ("..." if text[stop:] else "") for text in (old, new)
    )
    return first, second


def as_written(source: str, consumed: str) -> str:
    """`items[1:]` for `items.__getitem__(slice(1, None))`, and `list(...)` around a generator."""
    tree = parse(source) if consumed or ".__" in source else None
    if tree is None:
        return source
    steps = [ast.unparse(_Respell().visit(statement)).strip() for statement in tree.body]
    return "; ".join([*steps[:-1], (consumed or "{}").format(steps[-1])])


class _Respell(ast.NodeTransformer):
    """Turns each call of a special method into the syntax that makes it."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node.func:
            case ast.Attribute(subject, name) if name[:2] == "__" and name[2:-2] in _SPECIAL:
                given = ", ".join(map(ast.unparse, [*node.args, *node.keywords]))
                operands = [_operand(part, "item" in name) for part in (subject, *node.args)]
                if tree := parse(_SPECIAL[name[2:-2]].format(*operands, "", "", all=given)):
                    statement = tree.body[0]
                    return statement.value if isinstance(statement, ast.Expr) else statement
        return node


def _operand(node: ast.expr, is_index: bool) -> str:
    match node:
        case ast.Call(ast.Name("slice"), bounds) if is_index and len(bounds) > 1:
            return ":".join(ast.unparse(bound).replace("None", "") for bound in bounds)
    return f"({ast.unparse(node)})"
