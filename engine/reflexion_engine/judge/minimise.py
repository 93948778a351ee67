"""Takes out of a patch what only reformats, and what only prints."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

from reflexion_engine.code.fingerprint import effect, meaning
from reflexion_engine.code.python_file import PythonFile, versions, view
from reflexion_engine.code.syntax import (
    Function,
    first_line,
    inner_statements,
    is_docstring,
    last_line,
)
from reflexion_engine.patch import FileChange, Patch, placed
from reflexion_engine.source import indent_of, split_lines

_DEBUGGING = re.compile(
    r"(?:print|pprint(?:\.pp(?:rint)?)?|breakpoint|ic|i?pdb\.set_trace|traceback\.print_\w+"
    r"|sys\.std(?:err|out)\.(?:write|flush)|logging\.basicConfig"
    r"|[\w.]*(?i:log)\w*(?:\(.*\))?\.(?:debug|info))\("
)
_MOST_TRIALS = 8


def leanest(patch: Patch) -> Patch:
    """The patch with no reformatting and no new output, though a test may need some of it."""
    return _without_reformatting(Patch.of(_without(c, _debugging(c)) for c in patch.changes))


def minimise(patch: Patch, passes: Callable[[Patch], bool]) -> Patch:
    """The patch without each reformatting and print that `passes` can do without.

    For a passing patch whose `leanest` form fails.
    """
    tidy = _without_reformatting(patch)
    if tidy != patch and passes(tidy):
        patch = tidy
    # From the bottom up, so that the line numbers still to come stay true.
    spans = [(c.path, span) for c in patch.changes for span in reversed(_debugging(c))]
    for path, span in spans[:_MOST_TRIALS]:
        trial = Patch.of(_without(c, [span]) if c.path == path else c for c in patch.changes)
        if trial and passes(trial):
            patch = trial
    return patch


def _debugging(change: FileChange) -> list[range]:
    """The new statements that only print, as ranges of lines counted from 0."""
    if change.before is None or not change.path.endswith(".py"):
        return []
    old, new = split_lines(change.before), split_lines(change.after)
    added: set[int] = set()
    for hunk, written in placed(change.hunks):
        # A line that was there already has been moved, and a replaced print is an edit.
        removed = "".join(old[hunk.start : hunk.stop])
        calls = len(_DEBUGGING.findall("".join(hunk.lines)))
        if calls > len(re.findall(rf"\b{_DEBUGGING.pattern}", removed)):
            added.update(written)
    if not added:
        return []
    before, after = versions(change)
    if before.error:
        return []
    known = {ast.dump(node) for node in before.statements if _only_prints(node)}
    spans: list[range] = []
    for block in _blocks(after.tree):
        noise = [s for s in block if _only_prints(s) and ast.dump(s) not in known]
        for statement in noise if len(noise) < len(block) else ():
            span = range(statement.lineno - 1, statement.end_lineno or 0)
            others = {n for s in block if s not in noise for n in (s.lineno, s.end_lineno)}
            alone = not others & {span.start + 1, span.stop}
            starts_line = (
                not new[span.start].encode(errors="replace")[: statement.col_offset].strip()
            )
            if alone and starts_line and added.issuperset(span):
                spans.append(span)
    return sorted(spans, key=lambda span: span.start)


def _blocks(tree: ast.AST) -> Iterator[list[ast.stmt]]:
    for node in ast.walk(tree):
        for name in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, name, None), list):
                yield block


def _only_prints(node: ast.AST) -> bool:
    if isinstance(node, ast.If):
        calls = any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(node.test))
        return not calls and all(map(_only_prints, node.body + node.orelse))
    is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    return is_call and bool(_DEBUGGING.match(ast.unparse(node)))


def _without(change: FileChange, spans: list[range]) -> FileChange:
    """The change without these lines, and without new imports that only they used."""
    if not spans:
        return change
    lines = split_lines(change.after)
    gone = {number for span in spans for number in span}
    words = set(re.findall(r"\w+", "".join(lines[number] for number in gone)))
    kept = [line for number, line in enumerate(lines) if number not in gone]
    for line in list(kept):
        match = re.fullmatch(r"\s*(?:from [\w.]+ )?import (\w+)\s*", line)
        if match and match[1] in words and line.strip() not in (change.before or ""):
            rest = [other for other in kept if other is not line]
            if not re.search(rf"\b{match[1]}\b", "".join(rest)):
                kept = rest
    lean = replace(change, after="".join(kept))
    return change if view(lean.after).error else lean


class _Piece(NamedTuple):
    """A whole statement, or else a single line such as a heading or a comment."""

    text: str
    key: str
    """Equal for pieces that differ only in layout, and in the comments within them."""
    is_code: bool


def _without_reformatting(patch: Patch) -> Patch:
    """The patch with the old text back: first for unchanged functions, then for statements."""
    return Patch.of(
        _restored(_restored(change, in_functions=False), in_functions=True)
        for change in patch.changes
    )


def _restored(change: FileChange, in_functions: bool) -> FileChange:
    """The change with the old text of each piece that means what it meant.
    Within a changed function, new comments stay, since they may explain the fix."""
    files = versions(change)
    if change.before is None or not change.path.endswith(".py") or any(f.error for f in files):
        return change
    old, new = (_pieces(file, in_functions) for file in files)
    matcher = SequenceMatcher(None, [p.key for p in old], [p.key for p in new])
    kept: list[_Piece] = []
    for action, start, stop, first, last in matcher.get_opcodes():
        olds, news = old[start:stop], new[first:last]
        if action == "equal":
            for was, now in zip(olds, news, strict=True):
                # An old last line that has no line end would swallow what now follows it.
                is_open = now is not new[-1] and not was.text.endswith(("\n", "\r"))
                kept.append(now if is_open or (in_functions and _says_more([now], [was])) else was)
        elif any(p.is_code for p in olds + news) or (in_functions and _says_more(news, olds)):
            kept += news
        else:
            kept += olds
    tidy = replace(change, after="".join(piece.text for piece in kept))
    return tidy if tidy == change or effect(tidy) == effect(change) else change


def _says_more(new: Sequence[_Piece], old: Sequence[_Piece]) -> bool:
    """Whether there are new words, or words that moved along with their block."""
    now, was = (
        {(indent_of(p.text), word) for p in pieces for word in re.findall(r"\w+", p.text)}
        for pieces in (new, old)
    )
    return not now <= was


def _pieces(file: PythonFile, in_functions: bool) -> list[_Piece]:
    whole = {first_line(node) - 1: node for node in _whole_statements(file.tree, in_functions)}
    pieces, start = [], 0
    while start < len(file.lines):
        node = whole.get(start)
        stop = last_line(node) if node else start + 1
        text = "".join(file.lines[start:stop])
        key = meaning(node) if node else re.sub(r"\s", "", text).replace("'", '"')
        is_prose = (is_docstring(node) and ">>>" not in text) if node else key[:1] in ("", "#")
        pieces.append(_Piece(text, key and indent_of(text) + key, not is_prose))
        start = stop
    return pieces


def _whole_statements(node: ast.AST, in_functions: bool) -> Iterator[ast.stmt]:
    for child in inner_statements(node):
        is_whole = not any(inner_statements(child)) or (
            isinstance(child, Function) and not in_functions
        )
        if not is_whole or not isinstance(child, ast.stmt):
            yield from _whole_statements(child, in_functions)
        elif first_line(child) != getattr(node, "lineno", 0):  # As in `if done: return`.
            yield child
