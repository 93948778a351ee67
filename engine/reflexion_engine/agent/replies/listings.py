"""Merges the functions, methods and classes of a code fence into the file that has them."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from reflexion_engine.agent.replies.edits import BadReply
from reflexion_engine.agent.replies.placeholders import is_placeholder
from reflexion_engine.agent.replies.placing import shifted, splice, uses_tabs, width
from reflexion_engine.agent.replies.statements import merge_statements
from reflexion_engine.code.outline import Block, outline
from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import (
    Assignment,
    Definition,
    Import,
    bound_names,
    first_line,
    is_docstring,
)
from reflexion_engine.source import bare_lines


class Code:
    """A file as the blocks of lines that merging moves, which even broken text has."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = bare_lines(text)
        self.file = view(text)

    @property
    def tree(self) -> ast.Module | None:
        return None if self.file.error else self.file.tree

    @cached_property
    def blocks(self) -> list[Block]:
        return [self._with_last_comments(block) for block in outline(self.text)]

    @property
    def names(self) -> set[str]:
        """The names of its definitions, methods included, and of its constants."""
        return {block.short_name for block in self.blocks} | self._constants

    @property
    def offered(self) -> set[str]:
        """What it is a new version of, as a listing: its definitions, or else its constants."""
        return {block.name for block in self.members()} or self._constants

    @property
    def _constants(self) -> set[str]:
        return bound_names(s for s in self.file.tree.body if isinstance(s, Assignment))

    @property
    def at_margin(self) -> list[str]:
        """The lines that start a top-level statement, as far as broken text shows."""
        return [line for line in self.lines if re.match(r"[^\s#@)]", line)]

    @classmethod
    def from_fence(cls, lines: Sequence[str]) -> "Code":
        """The lines, moved to the left margin. Imports may stand there already."""
        code = [x for x in lines if x.strip() and not re.match(r"\s*#|import |from \S+ import", x)]
        margin = width(code[0]) if code else 0
        if margin:
            lines = [shifted(x, -margin, False) if width(x) >= margin else x for x in lines]
        return cls("".join(f"{line}\n" for line in lines))

    def members(self, owner: str = "") -> list[Block]:
        return [block for block in self.blocks if block.owner == owner]

    def source(self, block: Block) -> list[str]:
        return self.lines[block.start : block.stop]

    def decorators(self, block: Block) -> list[str]:
        return [line.strip() for line in self.lines[block.start : block.header]]

    def takes_self(self, block: Block) -> bool:
        return bool(re.search(r"\(\s*(self|cls)\b", self.lines[block.header]))

    def node(self, block: Block) -> Definition | None:
        return next((s.node for s in self.file.symbols if s.node.lineno == block.header + 1), None)

    def _with_last_comments(self, block: Block) -> Block:
        """The block with the comments after its last statement, such as `# rest unchanged`."""
        stop = block.stop
        for index in range(block.stop, len(self.lines)):
            line = self.lines[index]
            if line.lstrip().startswith("#") and width(line) > width(self.lines[block.header]):
                stop = index + 1
            elif line.strip():
                break
        return block if stop == block.stop else replace(block, stop=stop)


def is_whole_file(listing: Code, file: Code, is_named: bool) -> bool:
    """Whether the listing replaces the file. If in doubt it is merged, which loses nothing."""
    if any(is_placeholder(line) or line.strip() == "..." for line in listing.lines):
        return False
    if not {block.name for block in file.blocks} <= {block.name for block in listing.blocks}:
        return False
    if not (file.tree and listing.tree):
        return len(listing.at_margin) >= len(file.at_margin) and (is_named or bool(file.blocks))
    lost = bound_names(file.tree.body) - bound_names(listing.tree.body)
    imported = bound_names(s for s in file.tree.body if isinstance(s, Import))
    if lost - imported or lost & listing.file.words:
        return False
    if _actions(file.tree):
        return len(_actions(listing.tree)) >= len(_actions(file.tree))
    starts_alike = bare_lines(listing.text.lstrip())[:1] == bare_lines(file.text.lstrip())[:1]
    return is_named and (starts_alike or not file.blocks)


def merge(listing: Code, text: str, path: str) -> str:
    """The file's text with the listing's definitions, and the imports and constants they need."""

    def place(file: Code, block: Block, owner: str | None, beside: Block | None) -> Code:
        old = _counterpart(listing, block, file, owner, path)
        if old is None:
            return Code(_add(listing, block, file, owner, beside))
        if listing.source(block) == file.source(old):
            return file
        if block.is_class and old.is_class:
            for member in listing.members(block.name):
                file = place(file, member, old.name, None)
            return Code(_merge_class_itself(listing, block, file.text, old.name))
        return Code(_replace(listing, block, file, old))

    file = Code(text)
    blocks = listing.members()
    known = (_counterpart(listing, block, file, None, path) for block in blocks)
    anchor = next((old for old in known if old), None)
    for block in blocks:
        if not block.is_test or block.name in file.names:
            file = place(file, block, None, anchor)
    return merge_statements(listing.text, file.text)


def _counterpart(
    listing: Code, block: Block, file: Code, owner: str | None, path: str
) -> Block | None:
    """The definition that the block is a new version of. With no `owner`, it may be a method."""
    same = [b for b in file.blocks if b.short_name == block.short_name and owner in (None, b.owner)]
    if len(same) > 1:
        same = [b for b in same if file.takes_self(b) == listing.takes_self(block)] or same
    if len({b.name for b in same}) == 1:  # Such as a property and its setter.
        same = [b for b in same if file.decorators(b) == listing.decorators(block)] or same
    if len(same) > 1:
        raise BadReply(
            f"{path} defines `{block.short_name}` at lines {same[0].header + 1} and "
            f"{same[1].header + 1}. Show it inside its class, or send a SEARCH/REPLACE block."
        )
    return same[0] if same else None


def _replace(listing: Code, block: Block, file: Code, old: Block) -> str:
    lines = _moved(listing, block, file, width(file.lines[old.header]))
    new_node, old_node = listing.node(block), file.node(old)
    if new_node and old_node and ast.get_docstring(old_node) and not ast.get_docstring(new_node):
        docstring, first = old_node.body[0], new_node.body[0]
        at = first_line(first)
        if at > new_node.lineno and docstring.lineno > old_node.lineno:
            at -= 1 + block.start
            while lines[at - 1].lstrip().startswith("#"):
                at -= 1
            lines[at:at] = file.lines[docstring.lineno - 1 : docstring.end_lineno]
    start = old.header if block.start == block.header else old.start
    return splice(file.text, start, old.stop, lines)


def _add(listing: Code, block: Block, file: Code, owner: str | None, beside: Block | None) -> str:
    if owner is None and beside and listing.takes_self(block):
        owner = beside.owner or None
    if home := next((old for old in file.blocks if old.name == owner), None):
        body = (x for x in file.lines[home.header + 1 : home.stop] if x.strip()[:1] not in "#)")
        columns = width(next(body, shifted(file.lines[home.header], 4, False)))
        return splice(file.text, home.stop, home.stop, ["", *_moved(listing, block, file, columns)])
    lines = _moved(listing, block, file, 0)
    outermost = beside.name.partition(".")[0] if beside else None
    tops = [old for old in file.members() if not width(file.lines[old.header])]
    at = next((old.start for old in tops if old.name == outermost), None)
    if at is None:
        at = next((n for n, x in enumerate(file.lines) if x.startswith("if __name__")), None)
    if at is None:
        gap = ["", ""] if file.lines else []
        return splice(file.text, len(file.lines), len(file.lines), [*gap, *lines])
    while at and file.lines[at - 1].startswith("#") and at > 2:
        at -= 1
    return splice(file.text, at, at, [*lines, "", ""])


def _merge_class_itself(listing: Code, block: Block, text: str, name: str) -> str:
    """The class's attributes, and its decorators and bases where the listing has any."""
    text = merge_statements(listing.text, text, block.name, name)
    file = Code(text)
    old = next((other for other in file.blocks if other.name == name), None)
    if old is None:
        return text
    columns, tabs = width(file.lines[old.header]), uses_tabs(file.lines)
    head = listing.lines[block.start : block.header + 1]
    *decorators, header = (shifted(line, columns - width(head[-1]), tabs) for line in head)
    if header.endswith("):") and file.lines[old.header].rstrip().endswith(":"):
        text = splice(text, old.header, old.header + 1, [header])
    return splice(text, old.start, old.header, decorators) if decorators else text


def _moved(listing: Code, block: Block, file: Code, columns: int) -> list[str]:
    """The block's lines at this indentation, in the file's own kind of indentation."""
    lines = listing.source(block)
    margin, tabs = width(listing.lines[block.header]), uses_tabs(file.lines)
    if margin == columns and tabs == uses_tabs(lines):
        return lines
    known = set(file.lines)
    in_strings = _string_lines(listing.node(block))
    return [
        line
        if number in in_strings and (line in known or not width(line))
        else shifted(line, columns - margin, tabs)
        for number, line in enumerate(lines, block.start + 1)
    ]


def _string_lines(node: ast.AST | None) -> set[int]:
    """Lines that continue a string, where indentation is data."""
    nodes = ast.walk(node) if node else ()
    strings = (each for each in nodes if isinstance(each, ast.Constant | ast.JoinedStr))
    return {n for each in strings for n in range(each.lineno + 1, (each.end_lineno or 0) + 1)}


def _actions(tree: ast.Module) -> list[ast.stmt]:
    """Module-level statements that merging by name cannot reach."""
    return [
        statement
        for statement in tree.body
        if not isinstance(statement, Definition | Import)
        and not (isinstance(statement, Assignment) and bound_names([statement]))
        and not is_docstring(statement)
    ]
