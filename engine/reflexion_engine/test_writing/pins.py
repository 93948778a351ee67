"""Turns the call that tells a mutant from the real code into what a test could check."""

import ast
import builtins
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import expression, last_name, parse
from reflexion_engine.judge.behaviour.pairs import Pair
from reflexion_engine.judge.behaviour.wording import as_written
from reflexion_sandbox.behaviour import Recording

Source = tuple[str, str]
"""Where a name comes from: a module, and the name in it. That is empty for the module itself."""

_MOST_PINS = 4
_LONGEST_WHOLE_VALUE = 160
_LONGEST_ARGUMENTS_IN_A_NAME = 24
_ENUMERATION = re.compile(r"<(\w+\.\w+): [^<>]*>")
_VALUE_SYNTAX = (
    ast.Constant | ast.List | ast.Tuple | ast.Set | ast.Dict | ast.UnaryOp | ast.USub
    | ast.Call | ast.keyword | ast.Name | ast.Attribute | ast.Load
)  # fmt: skip
_LIBRARY_NAMES: dict[str, Source] = {
    **{name: ("datetime", name) for name in ("date", "datetime", "time", "timedelta", "timezone")},
    "Decimal": ("decimal", "Decimal"),
    "deepcopy": ("copy", "deepcopy"),
    "call": ("unittest.mock", "call"),
}


@dataclass(frozen=True)
class Pin:
    """A test in no particular style: after the steps, `subject` gives or raises `expected`."""

    name: str
    steps: tuple[str, ...]
    subject: str
    expected: str
    raises: bool
    sources: tuple[tuple[str, Source], ...]


def pins_for(project: Project, path: str, pair: Pair, recording: Recording) -> list[Pin]:
    """The ways to pin the call on a mutant of `path`, the best first. Only a run shows which hold.

    There is none for private state, or for a value that cannot be written as source.
    """
    module, file = recording.setting.modules.get(path, ""), project.view(path)
    known: dict[str, Source] = {it.name: (module, it.name) for it in file.symbols}
    for name, dotted in file.imports.items():
        package, _, member = dotted.rpartition(".")
        known[name] = (package, member) if package and dotted[0] != "." else (module, name)
    known |= _LIBRARY_NAMES
    known |= {name: (it[1], it[2]) for name, it in recording.names.items() if it[0] == "name"}
    name, raises = _test_name(pair.call.source, pair.after.raised), bool(pair.after.raised)
    pins = (_pin(name, *check, known, raises=raises) for check in _checks(pair))
    return [pin for pin in pins if pin][:_MOST_PINS]


def pin_of(source: str, imports: Mapping[str, Source], expected: str) -> Pin | None:
    """The pin for a recorded call, where `expected` is a value or the name of an exception."""
    *steps, call = _statements(source, "")
    raises = isinstance(expression(expected), ast.Name)
    name = _test_name(source, expected if raises else "")
    return _pin(name, steps, call, expected, {**_LIBRARY_NAMES, **imports}, raises=raises)


def is_crash(project: Project, path: str, pair: Pair, recording: Recording) -> bool:
    """Whether the real code raises an exception that no `raise` of the project names."""
    files = (project.view(it) for it in {path, *recording.used_files} if it.endswith(".py"))
    raises = (it for file in files for it in file.statements if isinstance(it, ast.Raise))
    meant = {last_name(getattr(it.exc, "func", it.exc)) for it in raises}
    return pair.after.raised not in {"", *meant}


def _pin(
    name: str,
    steps: list[str],
    subject: str,
    expected: str,
    known: Mapping[str, Source],
    *,
    raises: bool,
) -> Pin | None:
    """None if the code uses a name that a test could not import, such as a stand-in's."""
    tree = parse("\n".join([*steps, subject, expected]))
    is_simple = tree and all(isinstance(it, ast.Expr | ast.Assign | ast.Delete) for it in tree.body)
    if not (tree and is_simple and (raises or expression(subject))) or "async for" in subject:
        return None
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} - _variables(tree)
    foreign = sorted(name for name in used if name in known or not hasattr(builtins, name))
    sources = tuple((name, known.get(name, ("", ""))) for name in foreign)
    modules = (module for _, (module, _) in sources)
    if any(not it or it.endswith("conftest") or "reflexion_sandbox" in it for it in modules):
        return None
    return Pin(name, tuple(steps), subject, expected, raises, sources)


def _checks(pair: Pair) -> Iterator[tuple[list[str], str, str]]:
    """The steps, the subject and the expected value for each part of what the call gives."""
    real = pair.after
    *steps, call = _statements(pair.call.source, real.consumed)
    if real.raised:
        yield steps, call, real.raised
        return
    labels = [it for it in real.parts if it not in pair.left_out] if pair.before.raised else []
    labels = labels or list(pair.differing)
    if (whole := real.parts[""][1]) == "None" or len(whole) > _LONGEST_WHOLE_VALUE:
        labels.sort(key=lambda label: label == "")
    for label in (it for it in labels if "._" not in it):
        value = _value(label, real.parts[label][1]) if label in real.parts else None
        if label[:1] in ("", ".", "["):
            if value and expression(call):
                yield steps, f"({call}){label}", value
            continue
        for source, subject in _with_holder_named(pair.call.source, label):
            *earlier, last = _statements(source, real.consumed)
            if label not in real.parts:
                yield [*earlier, f"before = deepcopy({subject})", last], subject, "before"
            elif value:
                yield [*earlier, last], subject, value


def _statements(source: str, consumed: str) -> list[str]:
    tree = parse(as_written(source, consumed))
    return [ast.unparse(statement) for statement in tree.body] if tree else [source]


def _value(label: str, text: str) -> str | None:
    """A repr as source, if it is made of literals and of calls that build values."""
    tree = expression(re.sub(r"\bdatetime\.(?=\w+[(.])", "", _ENUMERATION.sub(r"\1", text)))
    if label.endswith(".mock_calls") and isinstance(tree, ast.List):
        tree = expression(f"[{', '.join(str(getattr(it, 'value', '')) for it in tree.elts)}]")
    if tree is None or not all(isinstance(node, _VALUE_SYNTAX) for node in ast.walk(tree)):
        return None
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    functions = {name for name in names if not name[0].isupper()}
    return ast.unparse(tree) if functions <= {"set", "frozenset", *_LIBRARY_NAMES} else None


def _with_holder_named(source: str, label: str) -> Iterator[tuple[str, str]]:
    """The source with a variable for the argument that the call changes, and the part to read.

    A label names only the parameter, so each argument that may be the one is tried.
    """
    holder, dot, member = label.partition(".")
    tree = parse(source)
    if tree is None or holder in _variables(tree):
        yield source, label
        return
    last = tree.body[-1]
    for call in [node for node in ast.walk(last) if isinstance(node, ast.Call)][:1]:
        if holder == "self":
            arguments = [call.func.value] if isinstance(call.func, ast.Attribute) else []
            holder = _snake_case(last_name(getattr(next(iter(arguments), call), "func", None)))
        else:
            arguments = [it.value for it in call.keywords if it.arg == holder] or call.args
        for argument in (it for it in arguments if not isinstance(it, ast.Constant)):
            name, text = holder or "subject", ast.unparse(argument)
            steps = [*map(ast.unparse, tree.body[:-1]), f"{name} = {text}"]
            yield "; ".join([*steps, ast.unparse(last).replace(text, name, 1)]), name + dot + member


def _variables(tree: ast.AST) -> set[str]:
    nodes = list(ast.walk(tree))
    stored = {it.id for it in nodes if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store)}
    return stored | {it.arg for it in nodes if isinstance(it, ast.arg)}


def _test_name(source: str, raised: str) -> str:
    """Such as `test_is_adult_with_18`, or `test_withdraw_raises_value_error`."""
    nodes = (node for last in view(source).tree.body[-1:] for node in ast.walk(last))
    call = next((node for node in nodes if isinstance(node, ast.Call)), None)
    name = f"test_{_snake_case(last_name(call.func)) if call else ''}".removesuffix("_")
    if raised:
        return f"{name}_raises_{_snake_case(raised)}"
    arguments = " ".join(map(ast.unparse, [*call.args, *call.keywords])) if call else ""
    words = _snake_case(re.sub(r"-(?=\d)", "minus ", arguments))
    return f"{name}_with_{words}" if 0 < len(words) <= _LONGEST_ARGUMENTS_IN_A_NAME else name


def _snake_case(text: str) -> str:
    return "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", text)).lower()
