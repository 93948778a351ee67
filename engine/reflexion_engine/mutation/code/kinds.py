"""A rough guess at what an expression holds, to leave out senseless edits."""

import ast
from collections.abc import Mapping
from typing import Literal

from reflexion_engine.code.syntax import last_name

Kind = Literal["number", "truth", "text", "list", "set", "dict", "unknown"]
COLLECTIONS: tuple[Kind, ...] = ("text", "list", "set", "dict")

_RESULTS: dict[Kind, str] = {
    "number": "int float len sum abs round ord pow count index find floor ceil sqrt",
    "truth": "bool any all isinstance startswith endswith isdigit isalpha isupper islower",
    "text": "str chr bin hex repr join lower upper strip lstrip rstrip replace format",
    "list": "list List tuple Tuple Sequence sorted range split reversed zip enumerate deque",
    "set": "set Set frozenset",
    "dict": "dict Dict Mapping Counter defaultdict OrderedDict",
}
_BY_NAME = {name: kind for kind, names in _RESULTS.items() for name in names.split()}


def kind_of(node: ast.AST, names: Mapping[str, Kind]) -> Kind:
    match node:
        case ast.Constant(value=bool()) | ast.Compare() | ast.UnaryOp(op=ast.Not()):
            return "truth"
        case ast.Constant(value=int() | float()) | ast.UnaryOp():
            return "number"
        case ast.Constant(value=str()) | ast.JoinedStr():
            return "text"
        case ast.List() | ast.ListComp() | ast.Tuple() | ast.GeneratorExp():
            return "list"
        case ast.Set() | ast.SetComp():
            return "set"
        case ast.Dict() | ast.DictComp():
            return "dict"
        case ast.Name(id=name):
            return names.get(name, "unknown")
        case ast.Call(func=function):
            return _BY_NAME.get(last_name(function), "unknown")
        case ast.Subscript(value=value, slice=index):
            whole = kind_of(value, names)
            if isinstance(index, ast.Slice):
                return whole
            return "text" if whole == "text" else "unknown"
        case ast.IfExp(body=first) | ast.BoolOp(values=[first, *_]):
            return kind_of(first, names)
        case ast.BinOp(left=left, op=op, right=right):
            kinds = (kind_of(left, names), kind_of(right, names))
            if collection := next((kind for kind in kinds if kind in COLLECTIONS), None):
                return collection
            if "number" in kinds or isinstance(op, ast.Div | ast.FloorDiv | ast.Pow | ast.Mod):
                return "number"
    return "unknown"


def infer_names(function: ast.AST, seen: Mapping[str, str]) -> dict[str, Kind]:
    """From the reprs that the failing test saw, then annotations and assignments, then uses."""
    names: dict[str, Kind] = {}

    def learn(target: ast.AST | str, kind: Kind) -> None:
        name = target.id if isinstance(target, ast.Name) else target
        if isinstance(name, str) and kind != "unknown":
            names.setdefault(name, kind)

    for name, text in seen.items():
        learn(name, _kind_of_repr(text))
    nodes = list(ast.walk(function))
    for node in nodes:
        match node:
            case ast.arg(arg=name, annotation=ast.Subscript(value=hint) | (ast.Name() as hint)):
                learn(name, _BY_NAME.get(last_name(hint), "unknown"))
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                for target, value in zip(targets, values, strict=False):
                    learn(target, kind_of(value, names))
            case ast.Assign(targets=[target], value=value) | ast.AugAssign(target, _, value):
                learn(target, kind_of(value, names))
            case ast.For(target, source) | ast.comprehension(target, source):
                called = last_name(source.func) if isinstance(source, ast.Call) else ""
                if called == "range":
                    learn(target, "number")
                elif called == "enumerate" and isinstance(target, ast.Tuple):
                    learn(target.elts[0], "number")
                elif called == "split" or kind_of(source, names) == "text":
                    learn(target, "text")
    for node in nodes:
        match node:
            case ast.BinOp(left, ast.Sub() | ast.Div() | ast.FloorDiv() | ast.Pow(), right):
                learn(left, "number")
                learn(right, "number")
            case ast.Subscript(value=value) | ast.For(iter=value) | ast.comprehension(iter=value):
                learn(value, "list")
    return names


def are_alike(first: Kind, second: Kind) -> bool:
    """Whether a value of one kind could stand where one of the other did."""
    return first == second or "unknown" in (first, second) or {first, second} <= {*COLLECTIONS}


def _kind_of_repr(text: str) -> Kind:
    if text in ("True", "False"):
        return "truth"
    if text.lstrip("-")[:1].isdigit():
        return "number"
    if text.startswith("{"):
        return "dict" if ":" in text or text == "{}" else "set"
    openers: dict[str, Kind] = {"'": "text", '"': "text", "[": "list", "(": "list"}
    return openers.get(text[:1], "unknown")
