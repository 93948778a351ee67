"""The old tests as they were, but following what the source has renamed or moved."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from difflib import SequenceMatcher

from reflexion_engine.change import Change
from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import Import, bound_by, last_line
from reflexion_engine.judge.change.sides import Sides
from reflexion_engine.judge.guards.doctests import keep_examples
from reflexion_engine.judge.reading.lineage import Test
from reflexion_engine.patch import FileChange, Patch
from reflexion_engine.source import SourceText, indent_of, line_ending, split_lines
from reflexion_sandbox.request import Entry

_TOKEN = re.compile(r"\w+(?:\.\w+)*|\S")
_LONGEST_ALIGNED = 4000
_LEAST_SHARE = 0.4
"""The share of words that a new file has with a deleted one, to count as that one moved."""
_IF_IT_CAN = 'with __import__("contextlib").suppress(ImportError): '


class Porting:
    """Carries the old tests over a change's renames, and over nothing else."""

    def __init__(self, sides: Sides) -> None:
        self._sides = sides
        old, new = sides.definitions
        self._departed = {name for _, name in old - new}
        """Names that some file of the source no longer defines."""
        was, now = (Counter(name for _, name in side.elements()) for side in (old, new))
        lost, gained = was - now, now - was
        self._edits = _with_moves_paired(sides.change) if self._departed else sides.change.patch
        changes = self._edits.changes if lost and gained else ()
        votes = Counter(
            pair
            for change in changes
            for old_token, new_token in _replaced_tokens(change)
            for pair in zip(old_token.split(".")[::-1], new_token.split(".")[::-1], strict=False)
            if pair[0] in lost and pair[1] in gained
        )
        folders = _renamed_folders(sides.source)
        votes.update(pair for pair in folders if pair[0] in lost and pair[1] in gained)
        self.renames = dict(pair for pair, _ in reversed(votes.most_common()))

    def old_tests(self, known: Iterable[Test]) -> dict[str, Entry | None]:
        """The files that put the old tests in place of the new ones, on the new code."""
        sides = self._sides
        files = dict(sides.tests.before)
        for change in (c for c in self._edits.changes if self._departed and c.path in files):
            old = files[change.path]
            if old and change.before and (ported := self._ported(change)) != change.before:
                files[change.path] = _holding(old, self._with_imports(change, ported))
            elif old and change.before and change.path.endswith(".py"):
                files[change.path] = _holding(old, self._with_imports(change, change.before))
        for old_path in (path for path in list(files) if sides.tests.after[path] is None):
            # Tests that lay inside a renamed package move with it.
            *folders, name = old_path.split("/")
            path = "/".join([*(self.renames.get(folder, folder) for folder in folders), name])
            if path != old_path and path in files and files[path] is None:
                files[path], files[old_path] = files[old_path], None
        return files | dict(self._source_with_old_tests(list(known)))

    def _source_with_old_tests(self, known: list[Test]) -> Iterator[tuple[str, Entry]]:
        """The changed files of the source that hold tests or doctests, with those as they were."""
        source = self._sides.source
        inline = [test.text for test in known if _lies_in(test, source)]
        for change in source.patch.changes:
            new, own = source.after[change.path], [t for t in inline if t.path == change.path]
            if new and change.before and own:
                names = {text.symbol.name for text in own if text.node and text.symbol}
                kept = _with_old_tests(replace(change, before=self._ported(change)), names)
                if kept != change.after:
                    yield change.path, _holding(new, kept)

    def _ported(self, change: FileChange) -> str:
        """The old text, renamed in just the places that the change did not keep."""
        lines = split_lines(change.before or "")
        for hunk in reversed(change.hunks):
            text = "".join(lines[hunk.start : hunk.stop])
            for old, new in reversed(list(_differing_tokens(text, "".join(hunk.lines)))):
                text = text[: old.start()] + self._followed(old[0], new) + text[old.end() :]
            lines[hunk.start : hunk.stop] = [text]
        return "".join(lines)

    def _followed(self, old: str, new: str) -> str:
        """A dotted name under its new spelling. `new` is what took its place, if that is known."""
        kept = new.split(".")
        parts = [part if part in kept else self.renames.get(part, part) for part in old.split(".")]
        for index, part in enumerate(parts):
            has_moved = index and old.split(".")[index] in self._departed and part in kept[1:]
            if has_moved and kept[kept.index(part, 1) :] == parts[index:]:
                return new
        return ".".join(parts)

    def _with_imports(self, change: FileChange, text: str) -> str:
        """The text with each name imported by itself, from its old home or else its new one.

        So a name that is gone fails only the tests that use it.
        """
        file = view(text)
        if not change.path.endswith(".py") or file.error:
            return text
        lines, ending, homes = list(file.lines), line_ending(text), self._homes(change)
        kept = {
            ast.dump(node) for node in view(change.after).statements if isinstance(node, Import)
        }
        wanted = sorted(view(change.after).imports.keys() & file.words - file.imports.keys())
        for node in reversed([node for node in file.statements if isinstance(node, Import)]):
            if ast.dump(node) in kept or not _stands_alone(file.lines, node):
                continue
            steps = [homes[name] for name in wanted if name in homes]
            for alias in node.names:
                steps += filter(None, [homes.get(bound_by(alias))])
                steps.append(_import_of(node, alias))
            indent = indent_of(lines[node.lineno - 1])
            lines[node.lineno - 1 : last_line(node)] = [
                indent + _IF_IT_CAN + step + ending for step in steps
            ]
        return "".join(lines)

    def _homes(self, change: FileChange) -> dict[str, str]:
        """How the new tests import each name. The file's own way comes before that of others."""
        changes = self._sides.tests.patch.changes
        others = (each for each in changes if each.path.endswith(".py") and each is not change)
        return {
            bound_by(alias): _import_of(node, alias)
            for each in (*others, change)
            for node in view(each.after).statements
            if isinstance(node, Import) and (each is change or not getattr(node, "level", 0))
            for alias in node.names
            if alias.name != "*"
        }


def _lies_in(test: Test, change: Change) -> bool:
    places = (result.place for result in test.cases.values() if result)
    return any(place and place.path in change.after for place in places)


def _with_moves_paired(change: Change) -> Patch:
    """The change as text, in which a file that moved has its new text under its old path."""
    edits = change.patch.changes
    added = {c.after: view(c.after).words for c in edits if change.before[c.path] is None}

    def likest(old: str) -> str:
        words = view(old).words
        shares = {text: len(words & new) / (len(words | new) or 1) for text, new in added.items()}
        best = max(shares, key=shares.__getitem__, default="")
        return best if shares.get(best, 0) > _LEAST_SHARE else ""

    gone = (c for c in edits if change.after[c.path] is None)
    moved = {c.path: replace(c, after=likest(c.before or "")) for c in gone}
    return Patch(tuple(moved.get(c.path, c) for c in edits))


def _renamed_folders(change: Change) -> Iterator[tuple[str, str]]:
    """The names in which the paths of a deleted file and of a new one like it differ."""
    added = {
        entry: path for path, entry in change.after.items() if entry and change.before[path] is None
    }
    for path, entry in change.before.items():
        if entry and change.after[path] is None and entry in added:
            yield from zip(path.split("/")[:-1], added[entry].split("/")[:-1], strict=False)


def _replaced_tokens(change: FileChange) -> Iterator[tuple[str, str]]:
    lines = split_lines(change.before or "")
    for hunk in change.hunks:
        pairs = _differing_tokens("".join(lines[hunk.start : hunk.stop]), "".join(hunk.lines))
        yield from ((old[0], new) for old, new in pairs if new)


def _differing_tokens(old: str, new: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each token of the old text that the new one lacks, with the token in its place, if any."""
    before, after = list(_TOKEN.finditer(old)), _TOKEN.findall(new)
    matcher = SequenceMatcher(
        None, [token[0] for token in before], after, len(after) > _LONGEST_ALIGNED
    )
    for tag, start, stop, new_start, new_stop in matcher.get_opcodes():
        is_one_for_one = stop - start == new_stop - new_start
        for offset, token in enumerate(before[start:stop] if tag != "equal" else ()):
            yield token, after[new_start + offset] if is_one_for_one else ""


def _with_old_tests(change: FileChange, names: set[str]) -> str:
    """A file of the source, with the doctests and the test functions that it had."""
    kept = keep_examples(Patch((change,))).get(change.path)
    old, new = view(change.before or ""), view(kept.after if kept else change.before or "")
    was = {symbol.name: symbol for symbol in old.symbols if symbol.name in names}
    lines = list(new.lines)
    for symbol in reversed(new.symbols):
        if symbol.name in was:
            lines[symbol.start - 1 : symbol.end] = [old.text_of(was[symbol.name].node)]
    return "".join(lines)


def _stands_alone(lines: list[str], node: Import) -> bool:
    is_first = len(indent_of(lines[node.lineno - 1])) == node.col_offset
    is_last = b";" not in lines[last_line(node) - 1].encode(errors="replace").partition(b"#")[0]
    return is_first and is_last and getattr(node, "module", "") != "__future__"


def _import_of(node: Import, alias: ast.alias) -> str:
    if isinstance(node, ast.Import):
        return ast.unparse(ast.Import([alias]))
    return ast.unparse(ast.ImportFrom(node.module, [alias], node.level))


def _holding(entry: Entry, text: str) -> Entry:
    return replace(entry, data=SourceText(text, SourceText.decode(entry.data).encoding).encode())
