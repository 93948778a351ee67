"""Merges a code fence into a file by name.

Whatever the fence defines, imports or assigns replaces the thing of that name, or is added if
there is none. Nothing else in the file changes.
"""

import ast
import re
from collections.abc import Sequence
from copy import copy
from functools import cached_property

from reflexion_engine.agent.replies.edits import BadReply
from reflexion_engine.agent.replies.placing import shifted, splice, uses_tabs, width
from reflexion_engine.code.outline import Block, end_of_block, outline
from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import (
    Assignment,
    Definition,
    Import,
    bound_by,
    bound_names,
    first_line,
    is_docstring,
    last_line,
)
from reflexion_engine.source import bare_lines


class Code:
    """The text of a file or a fence, with its definitions. The text need not parse."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = bare_lines(text)
        self.file = view(text)

    @classmethod
    def from_fence(cls, lines: Sequence[str]) -> "Code":
        """The code of a fence, moved to the left margin. Imports may stand there already."""
        code = [x for x in lines if x.strip() and not re.match(r"\s*#|import |from \S+ import", x)]
        if margin := width(code[0]) if code else 0:
            lines = [shifted(x, -margin, False) if width(x) >= margin else x for x in lines]
        return cls("".join(f"{line}\n" for line in lines))

    @cached_property
    def blocks(self) -> list[Block]:
        return outline(self.text)

    @property
    def names(self) -> set[str]:
        """The names of its definitions, methods included, and of its constants."""
        constants = bound_names(s for s in self.body() if isinstance(s, Assignment))
        return constants | {block.short_name for block in self.blocks}

    def members(self, owner: str = "") -> list[Block]:
        return [block for block in self.blocks if block.owner == owner]

    def body(self, owner: str = "") -> list[ast.stmt]:
        """The statements of the definition with this dotted name, or else of the module."""
        bodies = (symbol.node.body for symbol in self.file.symbols if symbol.name == owner)
        return next(bodies, []) if owner else self.file.tree.body

    def takes_self(self, block: Block) -> bool:
        return bool(re.search(r"\(\s*(self|cls)\b", self.lines[block.header]))

    def decorators(self, block: Block) -> list[str]:
        return [line.strip() for line in self.lines[block.start : block.header]]

    def with_lines(self, start: int, stop: int, lines: Sequence[str]) -> "Code":
        return Code(splice(self.text, start, stop, lines))

    def moved(self, start: int, stop: int, columns: int, into: "Code") -> list[str]:
        """Some of the lines, indented for another file. Lines inside a string stay as they are."""
        shift, tabs = columns - width(self.lines[start]), uses_tabs(into.lines)
        if not shift and tabs == uses_tabs(self.lines[start:stop]):
            return self.lines[start:stop]
        strings = (
            n for n in ast.walk(self.file.tree) if isinstance(n, ast.Constant | ast.JoinedStr)
        )
        in_strings = {index for node in strings for index in range(node.lineno, last_line(node))}
        return [
            line
            if index in in_strings and (line in into.lines or not width(line))
            else shifted(line, shift, tabs)
            for index, line in enumerate(self.lines[start:stop], start)
        ]


def is_whole_file(listing: Code, file: Code, is_named: bool) -> bool:
    """Whether the listing replaces the file. If in doubt it is merged, which loses nothing."""
    if not {block.name for block in file.blocks} <= {block.name for block in listing.blocks}:
        return False
    if file.file.error or listing.file.error:
        return _top_lines(listing) >= _top_lines(file) and (is_named or bool(file.blocks))
    lost = bound_names(file.body()) - bound_names(listing.body())
    imported = bound_names(s for s in file.body() if isinstance(s, Import))
    if lost - imported or lost & listing.file.words:
        return False
    if nameless := _nameless(file):
        return len(_nameless(listing)) >= len(nameless)
    starts_alike = bare_lines(listing.text.lstrip())[:1] == bare_lines(file.text.lstrip())[:1]
    return is_named and (starts_alike or not file.blocks)


def merge(listing: Code, file: Code, owner: str = "") -> Code:
    """The file with the listing's module level, or with the body of its class `owner`."""
    blocks = [b for b in listing.members(owner) if owner or not b.is_test or b.name in file.names]
    for block in blocks:
        if (old := _counterpart(listing, block, file)) is None:
            others = (_counterpart(listing, other, file) for other in blocks)
            file = _add(listing, block, file, next(filter(None, others), None))
        elif block.is_class and old.is_class:
            if block.name != old.name:
                raise BadReply(f"Show `{block.name}` inside `{old.owner}`.")
            file = merge(listing, _replace_heading(listing, block, file, old), block.name)
        else:
            file = _replace(listing, block, file, old)
    for statement in listing.body(owner) if file.body(owner) else ():
        if isinstance(statement, Import | Assignment) and bound_names([statement]):
            file = _merge_statement(listing, statement, file, owner)
    return file


def _counterpart(listing: Code, block: Block, file: Code) -> Block | None:
    """The definition that the block is a new version of. A method may come without its class."""
    named = (old for old in file.blocks if old.short_name == block.short_name)
    same = [old for old in named if block.owner in ("", old.owner)]
    same = [old for old in same if file.takes_self(old) == listing.takes_self(block)] or same
    if len({old.name for old in same}) == 1:  # Such as a property and its setter.
        same = [old for old in same if file.decorators(old) == listing.decorators(block)] or same
    if len(same) > 1:
        raise BadReply(
            f"`{block.short_name}` is defined at lines {same[0].header + 1} and "
            f"{same[1].header + 1}. Show it inside its class, or send a SEARCH/REPLACE block."
        )
    return same[0] if same else None


def _replace(listing: Code, block: Block, file: Code, old: Block) -> Code:
    """Replaces a definition. A docstring or decorators that the listing leaves out are kept."""
    # The block's last lines may be comments, such as `# rest unchanged`.
    stop = max(block.stop, end_of_block(listing.lines, block.header))
    lines = listing.moved(block.start, stop, width(file.lines[old.header]), file)
    for was, now in zip(file.body(old.name)[:1], listing.body(block.name), strict=False):
        are_on_own_lines = old.header + 1 < was.lineno <= old.stop and block.header + 1 < now.lineno
        if is_docstring(was) and not is_docstring(now) and are_on_own_lines:
            at = first_line(now) - 1 - block.start
            while lines[at - 1].lstrip().startswith("#"):
                at -= 1
            lines[at:at] = file.lines[was.lineno - 1 : last_line(was)]
    return file.with_lines(old.start if listing.decorators(block) else old.header, old.stop, lines)


def _replace_heading(listing: Code, block: Block, file: Code, old: Block) -> Code:
    """Replaces a class's decorators and bases, where the listing has any."""
    columns = width(file.lines[old.header])
    *decorators, header = listing.moved(block.start, block.header + 1, columns, file)
    if header.endswith("):") and file.lines[old.header].rstrip().endswith(":"):
        file = file.with_lines(old.header, old.header + 1, [header])
    return file.with_lines(old.start, old.header, decorators) if decorators else file


def _add(listing: Code, block: Block, file: Code, beside: Block | None) -> Code:
    """Adds a definition: a method last in its class, a function above the code it came with."""
    owner = block.owner or (beside.owner if beside and listing.takes_self(block) else "")
    if home := next((old for old in file.blocks if old.name == owner), None):
        inside = (file.lines[statement.lineno - 1] for statement in file.body(owner))
        columns = width(next(inside, shifted(file.lines[home.header], 4, False)))
        lines = listing.moved(block.start, block.stop, columns, file)
        return file.with_lines(home.stop, home.stop, ["", *lines])
    lines, end = listing.moved(block.start, block.stop, 0, file), len(file.lines)
    places = [s for s in file.body() if beside and first_line(s) <= beside.stop <= last_line(s)]
    places += [s for s in file.body() if file.file.text_of(s).startswith("if __name__")]
    if not places:
        return file.with_lines(end, end, ["", "", *lines] if end else lines)
    return _insert_above(file, places[0], [*lines, "", ""])


def _merge_statement(listing: Code, new: Import | Assignment, file: Code, owner: str) -> Code:
    """Merges an import or an assignment. A new one is added only if the file uses its name."""
    body, names = file.body(owner), bound_names([new])
    columns = width(file.lines[body[0].lineno - 1])
    lines = listing.moved(new.lineno - 1, last_line(new), columns, file)
    same = [old for old in body if type(old) is type(new) and bound_names([old]) == names]
    if len(same) == 1 and not _is_same(same[0], new):
        return file.with_lines(same[0].lineno - 1, last_line(same[0]), lines)
    wanted = {name for name in names - bound_names(body) if owner or _is_global(name, file)}
    if not wanted:
        return file
    if isinstance(new, Import) and not owner:
        needed_part = copy(new)
        needed_part.names = [alias for alias in new.names if bound_by(alias) in wanted]
        lines = [ast.unparse(needed_part)]
        later = [old for old in body if not (isinstance(old, Import) or is_docstring(old))]
        if above := body[: body.index(later[0])] if later else body:
            return file.with_lines(last_line(above[-1]), last_line(above[-1]), lines)
    else:
        # After all that it needs, and else before the first definition.
        words = set(re.findall(r"\w+", "\n".join(lines)))
        needed = max((old.lineno for old in body if bound_names([old]) & words), default=0)
        later = [old for old in body if isinstance(old, Definition) and old.lineno > needed]
    if not later:
        return file.with_lines(last_line(body[-1]), last_line(body[-1]), lines)
    return _insert_above(file, later[0], [*lines, ""] if owner else [*lines, "", ""])


def _insert_above(file: Code, statement: ast.stmt, lines: list[str]) -> Code:
    """Inserts lines above a statement and its comments, but below the file's opening comments."""
    at = first_line(statement) - 1
    while at > 2 and file.lines[at - 1].lstrip().startswith("#"):
        at -= 1
    return file.with_lines(at, at, lines)


def _is_same(old: ast.stmt, new: ast.stmt) -> bool:
    if isinstance(old, ast.ImportFrom) and isinstance(new, ast.ImportFrom):
        # `from pkg.a import f` for `from .a import f` is only another spelling.
        return f".{new.module}".endswith(f".{old.module or ''}")
    return isinstance(new, ast.Import) or ast.dump(old) == ast.dump(new)


def _is_global(name: str, file: Code) -> bool:
    """Whether some statement uses the name without binding it."""
    for statement in (each for each in file.body() if name in file.file.text_of(each)):
        nodes = list(ast.walk(statement))
        uses = {type(node.ctx) for node in nodes if isinstance(node, ast.Name) and node.id == name}
        is_declared = any(isinstance(node, ast.Global) and name in node.names for node in nodes)
        is_parameter = any(isinstance(node, ast.arg) and node.arg == name for node in nodes)
        if is_declared or (uses == {ast.Load} and not is_parameter):
            return True
    return False


def _top_lines(code: Code) -> int:
    """The number of top-level statements, estimated from text that need not parse."""
    return len(re.findall(r"(?m)^[^\s#@)]", code.text))


def _nameless(code: Code) -> list[ast.stmt]:
    """Module-level statements that merging by name cannot reach."""
    named = (s for s in code.body() if isinstance(s, Definition | Import | Assignment))
    reached = [statement for statement in named if bound_names([statement])]
    return [s for s in code.body() if s not in reached and not is_docstring(s)]
