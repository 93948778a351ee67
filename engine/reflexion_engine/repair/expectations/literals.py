"""Writes a new value over an expected one. Parts that still hold keep their text."""

import ast
import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import last_name
from reflexion_engine.judge.updates.listing import differences
from reflexion_engine.mutation.candidate import Edit
from reflexion_engine.mutation.code.module import Module
from reflexion_engine.patch import FileChange
from reflexion_engine.repair.expectations.origins import NotWritten, Origin
from reflexion_engine.repair.expectations.strings import respelt, spelt, transplanted
from reflexion_engine.source import indent_of

_TIDYING = ("dedent", "cleandoc", "strip", "lstrip", "rstrip")
_Item = tuple[ast.expr | None, ast.expr]
"""A key, if it is in a dict, and a value."""


def rewrite(origin: Origin, old: ast.expr, new: ast.expr) -> Iterator[Edit]:
    """The edits that give the origin a new value for its `old` one. Raises NotWritten."""
    if _shape(old) == _shape(new):
        return
    origin = origin.followed()
    node, module = origin.node, origin.module
    match node, old, new:
        case ast.Call(function, [value, *_]), _, _ if last_name(function) == "approx":
            yield from rewrite(origin.at(value), old, new)
        case ast.Call(), ast.Constant(str(before)), ast.Constant(str(after)):
            yield from _text_call(origin, node, before, after)
        case ast.Call(), ast.Call(), ast.Call() if last_name(node.func) == last_name(new.func):
            yield from _arguments(origin, node, old, new)
        case ast.Attribute(), ast.Attribute(), ast.Attribute() if node.attr == old.attr:
            yield module.rewrite(node, f"{module.source(node.value)}.{new.attr}")
        case _ if type(node) is type(old) is type(new) and _items(node) and _items(new):
            yield from _collection(origin, old, new)
        case _ if _shape(node) != _shape(old) or not hasattr(node, "lineno"):
            raise NotWritten
        case ast.Constant(str() | bytes()), _, ast.Constant(str() | bytes() as value):
            yield module.rewrite(node, respelt(module.source(node), value, module.newline))
        case _:
            yield module.rewrite(node, _source(new, module))


def in_old_quotes(change: FileChange) -> FileChange:
    """The change with each string in its old quotes, which a snapshot tool may have replaced."""
    old, new = (Module(change.path, view(text)) for text in (change.before or "", change.after))
    text = change.after
    for was, now in reversed(list(differences(old.tree, new.tree))):
        match was, now:
            case ast.Constant(str()), ast.Constant(str(value)) if "\n" not in value:
                source = respelt(old.source(was), value, old.newline)
                text = text[: new.start(now)] + source + text[new.stop(now) :]
    return replace(change, after=text)


def _shape(node: ast.expr | None) -> str:
    if isinstance(node, ast.Set):
        return str(sorted(map(_shape, node.elts)))
    return re.sub(r"\bu(?=['\"])", "", ast.unparse(node)) if node else ""


def _items(node: ast.expr) -> list[_Item]:
    if isinstance(node, ast.Dict):
        return list(zip(node.keys, node.values, strict=True))
    return [(None, value) for value in getattr(node, "elts", ())]


def _source(node: ast.expr | None, module: Module) -> str:
    """The source of a plain value, in the file's usual quotes."""
    match node:
        case ast.Constant(str() | bytes() as value):
            return spelt(value, max("\"'", key=module.text.count))
        case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()) if "..." not in _shape(node):
            return _shape(node)
        case ast.List() | ast.Tuple() | ast.Set() | ast.Dict():
            inner = ", ".join(_item_source(item, module) for item in _items(node))
            inner += "," if isinstance(node, ast.Tuple) and len(node.elts) == 1 else ""
            brackets = {ast.List: "[]", ast.Tuple: "()"}.get(type(node), "{}")
            return f"{brackets[0]}{inner}{brackets[1]}"
        case ast.Call(ast.Name(name), values, keywords) if name in {"set", *module.file.imports}:
            parts = [_source(value, module) for value in values]
            parts += [f"{it.arg}={_source(it.value, module)}" for it in keywords]
            return f"{name}({', '.join(parts)})"
        case ast.Attribute(ast.Name(name)) if name in module.file.imports:
            return _shape(node)
    raise NotWritten


def _item_source(item: _Item, module: Module) -> str:
    return ": ".join(_source(part, module) for part in item if part)


def _text_call(origin: Origin, call: ast.Call, old: str, new: str) -> Iterator[Edit]:
    """The edits to a text that is built as in `dedent(text).strip()` and `"\\n".join(lines)`."""
    match call:
        case ast.Call(ast.Attribute(ast.Constant(str(glue)), "join"), [lines]) if glue:
            before: list[ast.expr] = [*map(ast.Constant, old.split(glue))]
            after: list[ast.expr] = [*map(ast.Constant, new.split(glue))]
            is_tuple = isinstance(origin.at(lines).followed().node, ast.Tuple)
            old_lines, new_lines = (
                ast.Tuple(it) if is_tuple else ast.List(it) for it in (before, after)
            )
            yield from rewrite(origin.at(lines), old_lines, new_lines)
            return
    while isinstance(node := origin.node, ast.Call) and last_name(node.func) in _TIDYING:
        is_method = isinstance(node.func, ast.Attribute) and node.func.attr.endswith("strip")
        origin = origin.at(getattr(node.func, "value", node) if is_method else node.args[0])
        origin = origin.followed()
    whole = node.value if isinstance(node, ast.Constant) else None
    if not isinstance(whole, str) or (text := transplanted(whole, old, new)) is None:
        raise NotWritten
    yield from rewrite(origin, ast.Constant(whole), ast.Constant(text))


def _arguments(origin: Origin, call: ast.Call, old: ast.Call, new: ast.Call) -> Iterator[Edit]:
    """The edits to an object whose repr is the call that makes it."""

    def named(it: ast.Call) -> dict[int | str | None, ast.expr]:
        return {**dict(enumerate(it.args)), **{k.arg: k.value for k in it.keywords}}

    written, before, after = named(call), named(old), named(new)
    if list(before) != list(after):
        raise NotWritten
    for index, key in enumerate(before):
        if _shape(before[key]) != _shape(after[key]):
            if (node := written.get(key) or written.get(index)) is None:
                raise NotWritten
            yield from rewrite(origin.at(node), before[key], after[key])


def _collection(origin: Origin, old: ast.expr, new: ast.expr) -> Iterator[Edit]:
    written, before, after = _items(origin.node), _items(old), _items(new)
    if len(written) != len(before):
        raise NotWritten
    if isinstance(old, ast.Set):
        before = written

    def name(item: _Item) -> str:
        return _shape(item[0] or item[1])

    names = list(map(name, before))
    if isinstance(old, ast.Set | ast.Dict):
        rank = {it: index for index, it in enumerate(names)}
        kept = iter(sorted((it for it in after if name(it) in rank), key=lambda i: rank[name(i)]))
        after = [next(kept) if name(it) in rank else it for it in after]
    matcher = difflib.SequenceMatcher(None, names, list(map(name, after)), autojunk=False)
    is_in_step = len(before) == len(after) and isinstance(old, ast.List | ast.Tuple)
    steps = [("", 0, len(before), 0, len(after))] if is_in_step else matcher.get_opcodes()
    for _, start, stop, first, last in steps:
        if stop - start != last - first:
            yield _splice(origin, written, range(start, stop), after[first:last])
            continue
        for items in zip(written[start:stop], before[start:stop], after[first:last], strict=True):
            for node, was, now in zip(*items, strict=True):
                if node and was and now:
                    yield from rewrite(origin.at(node), was, now)


def _splice(origin: Origin, written: Sequence[_Item], gone: range, new: Sequence[_Item]) -> Edit:
    """The edit that puts `new` in place of some items, on lines of their own if those were."""
    module = origin.module
    starts = [module.outer_span(key or value)[0] for key, value in written]
    stops = [module.outer_span(value)[1] for _, value in written]
    line = module.line_at(starts[-1])
    is_tall = not module.text[module.line_start(line) : starts[-1]].strip()
    glue = f",{module.newline}{indent_of(module.lines[line - 1])}" if is_tall else ", "
    texts = [_item_source(item, module) for item in new]
    if gone and texts:
        return module.edit(starts[gone[0]], stops[gone[-1]], glue.join(texts))
    if gone.stop < len(written):
        return module.edit(starts[gone.start], starts[gone.stop], "".join(t + glue for t in texts))
    if texts and is_tall and (end := re.match(r",[^\r\n]*", module.text[stops[-1] :])):
        place = stops[-1] + end.end()  # After the comment of the last line.
        return module.edit(place, place, "".join(f"{glue[1:]}{text}," for text in texts))
    is_single = isinstance(origin.node, ast.Tuple) and gone.start == 1 and not texts
    comma = "," if is_single and module.text[stops[-1]] != "," else ""
    return module.edit(stops[gone.start - 1], stops[-1], "".join(glue + t for t in texts) + comma)
