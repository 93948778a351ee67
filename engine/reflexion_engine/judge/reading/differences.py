"""The smallest parts in which two versions of a file differ, each of which can be put back."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any, TypeGuard

from reflexion_engine.code.assertions import assertions
from reflexion_engine.code.syntax import Definition, Function, Import, bound_names

_OF_ANY_LENGTH = (
    "body", "orelse", "finalbody", "args", "keywords", "elts", "decorator_list", "items",
)  # fmt: skip
_Operator = ast.operator | ast.cmpop | ast.unaryop | ast.boolop


@dataclass(frozen=True, eq=False)
class Difference:
    """A node that was replaced, added or removed."""

    old: ast.AST | None
    new: ast.AST | None
    function: str
    """The outermost function around it, or nothing."""
    statements: tuple[ast.AST, ast.AST]
    """The old and the new version of the innermost statement around it."""

    @property
    def texts(self) -> tuple[str, ...]:
        """Its two sides, which are equal for the same edit in another place."""
        return tuple(ast.unparse(node) if node else "" for node in (self.old, self.new))


class Differences:
    """Those between two trees. An import of several names counts as one import for each."""

    def __init__(self, old: ast.Module, new: ast.Module) -> None:
        self.found: list[Difference] = []
        self._both = self._merged(old, new, "", (old, new))

    def put_back(self, texts: tuple[str, ...]) -> str:
        """The new code without this edit, wherever it was made."""

        def chosen(value: Any) -> Any:
            if isinstance(value, Difference):
                return value.old if value.texts == texts else value.new
            if isinstance(value, list):
                pairs = ((each, chosen(each)) for each in value)
                return [node for each, node in pairs if node is not None or each is None]
            if isinstance(value, ast.AST):
                node = type(value)(**{name: chosen(it) for name, it in ast.iter_fields(value)})
                return ast.If(ast.Constant(True), node.body, []) if _is_bare(node) else node
            return value

        return ast.unparse(ast.fix_missing_locations(chosen(self._both)))

    def _merged(self, old: Any, new: Any, function: str, statements: tuple[Any, Any]) -> Any:
        """The new node, with a `Difference` wherever the old one differs."""
        if _dump(old) == _dump(new):
            return new
        if not _are_alike(old, new):
            self.found.append(Difference(old, new, function, statements))
            return self.found[-1]
        function = function or (new.name if isinstance(new, Function) else "")
        statements = (old, new) if isinstance(new, ast.stmt) else statements
        fields = {}
        for name, now in ast.iter_fields(new):
            was = getattr(old, name)
            if isinstance(now, list):
                was = _in_bare_blocks(was, now) if name == "body" else was
                pairs = _paired(was, now) if name in _OF_ANY_LENGTH else zip(was, now, strict=True)
                fields[name] = [self._merged(*pair, function, statements) for pair in pairs]
            else:
                fields[name] = self._merged(was, now, function, statements)
        return type(new)(**fields)


def _in_bare_blocks(old: list[ast.AST], new: list[ast.AST]) -> list[ast.AST]:
    """The old statements, with a bare block around those that the new code puts into a `with` or
    a `try`/`finally`. Then only the context, or the last clause, is a difference."""
    known = [_context_of(it) for it in old if isinstance(it, ast.With | ast.Try)]
    blocks = [it for it in new if isinstance(it, ast.With | ast.Try)]
    added = [it for it in blocks if _only_surrounds(it) and _context_of(it) not in known]
    if not added or len(blocks) <= len(known):
        return old
    block_of = {inner: block for block in added for inner in block.body}
    opened = [inner for it in new for inner in (it.body if it in added else [it])]
    pairs = ((was, block_of.get(now)) for was, now in _paired(old, opened) if was)
    result: list[ast.AST] = []
    for block, group in groupby(pairs, lambda pair: pair[1]):
        body = [was for was, _ in group]
        bare = ast.With([], body) if isinstance(block, ast.With) else ast.Try(body, [], [], [])
        result += [ast.fix_missing_locations(bare)] if block else body
    return result


def _context_of(block: ast.With | ast.Try) -> list[str]:
    return [*map(_dump, block.items if isinstance(block, ast.With) else block.finalbody)]


def _only_surrounds(block: ast.With | ast.Try) -> bool:
    """Whether it neither checks for an error nor handles one."""
    if isinstance(block, ast.Try):
        return not block.handlers
    return not any(map(assertions, block.items))


def _is_bare(node: ast.AST) -> TypeGuard[ast.With | ast.Try]:
    return isinstance(node, ast.With | ast.Try) and _only_surrounds(node) and not _context_of(node)


def _are_alike(old: object, new: object) -> bool:
    """Whether two nodes differ only within their children."""

    def shape(name: str, value: object) -> object:
        if isinstance(value, list):
            return None if name in _OF_ANY_LENGTH else [shape(name, each) for each in value]
        is_child = isinstance(value, ast.AST) and not isinstance(value, _Operator)
        return None if is_child else _dump(value)

    if type(old) is not type(new) or isinstance(old, Import) or getattr(old, "arg", "") == "scope":
        return False
    fields = ast.iter_fields(old) if isinstance(old, ast.AST) else ()
    return all(shape(name, was) == shape(name, getattr(new, name)) for name, was in fields)


def _paired(old: list[ast.AST], new: list[ast.AST]) -> Iterator[tuple[Any, Any]]:
    """The items in order, each with its other version or with None."""
    old, new = list(_one_by_one(old)), list(_one_by_one(new))
    matcher = SequenceMatcher(None, [*map(_key, old)], [*map(_key, new)], autojunk=False)
    for _, start, stop, new_start, new_stop in matcher.get_opcodes():
        olds, news = old[start:stop], new[new_start:new_stop]
        while olds and news:
            # Of the longer side, those that are least like the other's next item have no pair.
            longer, other = (olds, news) if len(olds) > len(news) else (news, olds)
            choices = longer[: len(longer) - len(other) + 1]
            is_best = max(choices, key=lambda it: _likeness(it, other[0])) is longer[0]
            if is_best and _likeness(olds[0], news[0]) >= 0:
                yield olds.pop(0), news.pop(0)
            else:
                yield (olds.pop(0), None) if longer is olds else (None, news.pop(0))
        yield from ((each, None) for each in olds)
        yield from ((None, each) for each in news)


def _likeness(old: ast.AST, new: ast.AST) -> float:
    """Below 0 if one defines or imports a name that the other does not."""
    if isinstance(old, Definition | Import) or isinstance(new, Definition | Import):
        return 1 if _key(old) == _key(new) else -1
    is_same_kind = _is_bare(old) and type(old) is type(new)
    texts = ast.unparse(old), ast.unparse(new)
    return 1 if is_same_kind else SequenceMatcher(None, *texts).quick_ratio()


def _key(node: ast.AST) -> str:
    return str(bound_names([node])) if isinstance(node, Definition | Import) else _dump(node)


def _one_by_one(nodes: list[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (ast.Import([alias]) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (ast.ImportFrom(node.module, [alias], node.level) for alias in node.names)
        else:
            yield node


def _dump(value: object) -> str:
    return ast.dump(value) if isinstance(value, ast.AST) else repr(value)
