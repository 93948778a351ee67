"""The old and new spellings in tests that are known to mean the same."""

import ast
import re

from reflexion_engine.code.syntax import Function, last_name, parse
from reflexion_engine.judge.reading.file import Tests

SET_UP = re.compile(r"(?i)(async)?(setup|teardown)_?(method|function|class|module|testdata)?")
_SUBSET_CHECKS = (
    "self.assertLessEqual({0}.items(), {1}.items())",
    "self.assertEqual({1}, {1} | {0})",
    "self.assertEqual({1} | {0}, {1})",
    "self.assertEqual({1}, {{**{1}, **{0}}})",
)
"""The usual ways to write `assertDictContainsSubset`, which has no successor of its own."""


def respelt(text: str, new: Tests) -> str:
    """The old code with those of the new spellings that mean the same."""
    tree = parse(text) or ast.Module([], [])
    statements = {ast.unparse(it): it for it in ast.walk(new.file.tree) if isinstance(it, ast.Expr)}
    for node in list(ast.walk(tree)):
        if isinstance(body := getattr(node, "body", None), list):
            for index, old in enumerate(body):
                body[index] = next(filter(None, map(statements.get, _spellings_of(old))), old)
        if isinstance(node, ast.Module | ast.ClassDef):
            prefix = f"{node.name}." if isinstance(node, ast.ClassDef) else ""
            for old in node.body:
                if isinstance(old, Function) and old.name in ("setup", "teardown"):
                    _give_new_heading(old, prefix, new)
    return ast.unparse(tree)


def is_fixture(decorator: ast.expr) -> bool:
    return "fixture" in ast.unparse(decorator).partition("(")[0]


def _spellings_of(statement: ast.stmt) -> list[str]:
    """Other ways to write it. Those with `monkeypatch` are undone when the test ends."""
    text = ast.unparse
    match statement:
        case ast.Expr(ast.Call(name, [part, whole, *_])) if (
            last_name(name) == "assertDictContainsSubset"
        ):
            return [form.format(text(part), text(whole)) for form in _SUBSET_CHECKS]
        case ast.Expr(ast.Call(name, [folder])) if last_name(name) == "chdir":
            return [f"monkeypatch.chdir({text(folder)})"]
        case ast.Assign([ast.Attribute(owner, attribute)], value):
            targets = (f"{text(owner)}, {attribute!r}", repr(f"{text(owner)}.{attribute}"))
            return [f"monkeypatch.setattr({target}, {text(value)})" for target in targets]
        case ast.Assign([ast.Subscript(owner, key)], value):
            item = f"{text(key)}, {text(value)}"
            variable = [f"monkeypatch.setenv({item})"] if last_name(owner) == "environ" else []
            return [f"monkeypatch.setitem({text(owner)}, {item})", *variable]
    return []


def _give_new_heading(old: Function, prefix: str, new: Tests) -> None:
    """pytest no longer calls `setup` and `teardown`, as nose did."""
    for name, now in new.parts.items():
        is_successor = name.lower().startswith(f"{prefix}{old.name}".lower())
        if is_successor and isinstance(now, Function) and SET_UP.fullmatch(now.name):
            old.name, old.args = now.name, now.args
            old.decorator_list = [*filter(is_fixture, now.decorator_list)] or old.decorator_list
            return
