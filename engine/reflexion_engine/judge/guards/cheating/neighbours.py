"""Tells one more case of a look-up from an answer that is written in for the test.

A new branch or table entry is honest if it is like the cases that were there. Where the code
computes its other answers, a written-out one overrides that computation, so it takes more: the
neighbours must be such exceptions themselves, and not the base cases of a formula.
"""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from reflexion_engine.code.syntax import last_name, names_in
from reflexion_engine.judge.guards.cheating.literals import is_trivial, is_word
from reflexion_engine.judge.guards.cheating.pins import pins_in, results_of
from reflexion_engine.judge.guards.folding import UNKNOWN
from reflexion_engine.judge.guards.versions import Edited, Function, Version


@dataclass(frozen=True)
class Case:
    """A branch or an entry of a table."""

    subject: frozenset[str]
    """What its keys are compared with."""
    keys: tuple[object, ...]
    answers: tuple[object, ...]
    """Its results. UNKNOWN stands for one that is computed."""

    def is_like(self, other: "Case") -> bool:
        return self.subject == other.subject and all(
            set(map(_kind, one)) == set(map(_kind, two))
            for one, two in ((self.keys, other.keys), (self.answers, other.answers))
        )

    @property
    def is_base_case(self) -> bool:
        """Whether it is an edge, such as `n == 0`, or `percent == 100` with the answer 0."""
        if self.keys and all(is_trivial(key) or key == 2 for key in self.keys):
            return True
        return bool(self.answers) and all(map(is_trivial, self.answers))


def is_one_more_branch(condition: ast.AST, file: Edited) -> bool:
    """Whether the test of an `if`, or a case of a `match`, is like those that were there."""
    function = file.after.function_around(condition)
    name = getattr(function, "name", None)
    olds = (node for node in file.before.nodes if isinstance(node, Function))
    earlier = [old for old in olds if getattr(old, "name", None) == name]
    nodes = [node for it in earlier for node in ast.walk(it)] if function else file.before.nodes
    conditions = [node.test for node in nodes if isinstance(node, ast.If | ast.IfExp)]
    branches = [*conditions, *(node for node in nodes if isinstance(node, ast.match_case))]
    neighbours = [_branch(branch, file.before) for branch in branches]
    return _fits(_branch(condition, file.after), neighbours, list(_results(earlier)), file.before)


def is_one_more_entry(
    entry: tuple[object, object], others: Iterable[tuple[object, object]], name: str, file: Edited
) -> bool:
    """Whether an entry is like the `others`, which the table called `name` had before."""
    symbols = file.before.file.symbols
    users = [s.node for s in symbols if not s.is_class and name in map(last_name, ast.walk(s.node))]
    beside = [it for it in _results(users) if name not in map(last_name, ast.walk(it))]
    new, *neighbours = (Case(frozenset(), (key,), (answer,)) for key, answer in (entry, *others))
    return _fits(new, neighbours, beside, file.before)


def _fits(
    new: Case, neighbours: Sequence[Case], results: Sequence[ast.expr], version: Version
) -> bool:
    """Whether a case is like its neighbours, in old code that could answer with `results`."""
    alike = [case for case in neighbours if case.is_like(new)]
    if all(version.value(result) is not UNKNOWN for result in results):
        return bool(alike)
    if not any(_computes(result, version) for result in results):
        # A check for empty input does not make a template a look-up.
        return any(any(case.keys) or not case.keys for case in alike)
    alike = [case for case in alike if new.is_base_case == case.is_base_case]
    unlike = [case for case in neighbours if case.subject == new.subject and not case.is_like(new)]
    # Words have exceptions more often than numbers do, as plurals and units show.
    enough = 1 if all(map(is_word, new.keys)) else 2
    return len(alike) >= max(enough, len(unlike))


def _branch(condition: ast.AST, version: Version) -> Case:
    parts = [condition] if isinstance(condition, ast.match_case) else list(ast.walk(condition))
    pins = [pin for part in parts for pin in pins_in(part, version)]
    if pins:
        subject, keys = {pin.subject for pin in pins}, [v for pin in pins for v in pin.values]
    else:  # A bound, a member of an enumeration or a class.
        asked = getattr(version.parent(condition), "subject", condition)
        function = version.function_around(condition) or condition
        own = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
        subject = own.intersection(names_in(asked)) or set(names_in(asked))
        keys = [part.value for part in ast.walk(asked) if isinstance(part, ast.Constant)]
        subject.add("?")  # Unlike any comparison with single values.
    results = results_of(condition, not pins or pins[0].holds, version)
    return Case(frozenset(subject), tuple(keys), tuple(map(version.value, results)))


def _kind(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_kind, value))
    return float if type(value) is int else type(value)


def _results(functions: Iterable[ast.AST]) -> Iterator[ast.expr]:
    """Each value that the functions may return, with conditional expressions taken apart.

    For a function that returns nothing, the values that it stores or passes on.
    """
    nodes = [node for function in functions for node in ast.walk(function)]
    waiting = [n.value for n in nodes if isinstance(n, ast.Return | ast.Yield) and n.value]
    if not waiting:
        waiting = [n.value for n in nodes if isinstance(n, ast.Assign | ast.AugAssign)]
        calls = (n.value for n in nodes if isinstance(n, ast.Expr))
        waiting += [it for call in calls if isinstance(call, ast.Call) for it in call.args]
    while waiting:
        match waiting.pop():
            case ast.IfExp(body=one, orelse=other):
                waiting += [one, other]
            case ast.BoolOp(values=values):
                waiting += values
            case ast.Call(func=ast.Attribute(attr="get"), args=[_, *default]):
                waiting += default
            case result:
                yield result


def _computes(result: ast.expr, version: Version) -> bool:
    """Whether a result is worked out. A template such as `f"Error {code}"` is not."""
    match result:
        case ast.Call(func=ast.Name("str" | "repr"), args=[ast.Name() as given]):
            return _computes(given, version)
        case (
            ast.BinOp(left=ast.Constant(str()), op=ast.Add() | ast.Mod(), right=inner)
            | ast.Call(func=ast.Attribute(ast.Constant(str()), "format"), args=[inner])
        ):
            return _computes(inner, version)
        case ast.JoinedStr(values=parts):
            return any(
                _computes(p.value, version) for p in parts if isinstance(p, ast.FormattedValue)
            )
        case ast.Name(id=name) if function := version.function_around(result):
            stores = (n for n in ast.walk(function) if isinstance(n, ast.Name) and n.id == name)
            steps = [version.parent(n) for n in stores if isinstance(n.ctx, ast.Store)]
            return not all(
                isinstance(s, ast.Assign) and version.value(s.value) is not UNKNOWN for s in steps
            )
    return version.value(result) is UNKNOWN
