"""Somebody else's change as the judge sees any patch: a base, and a patch made against it.

The patch comes in two halves, so that old tests can meet new code, and new tests old code.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property

from reflexion_engine.code.fingerprint import effect
from reflexion_engine.code.project import Project
from reflexion_engine.code.syntax import Assignment, bound_names
from reflexion_engine.diagnose.oracle import why_an_oracle
from reflexion_engine.judge.guards.doctests import keep_examples
from reflexion_engine.patch import FileChange, Patch
from reflexion_engine.source import SourceText
from reflexion_engine.workspace.difference import Difference
from reflexion_engine.workspace.environment import NO_PATCH, Environment
from reflexion_engine.workspace.git import blob_id
from reflexion_engine.workspace.scope import is_read_only

Contents = Mapping[str, bytes | None]
# The documentation and the project's own tools, which nobody expects a test to run.
_NOT_THE_PRODUCT = re.compile(
    r"^(docs?|examples?|samples|benchmarks?|bench|scripts|tools)/|(^|/)migrations/"
    r"|(^|/)(setup|ez_setup|noxfile|fabfile|tasks|manage|versioneer|_version|__main__)\.py$"
)


class Side(Environment):
    """The snapshot with some files replaced or absent. `known` gives the true bytes for changes
    that a patch can only hint at, such as a deletion."""

    def __init__(
        self, snapshot: Environment, contents: Contents, known: dict[FileChange, bytes | None]
    ) -> None:
        super().__init__(snapshot.sandbox, snapshot.settings, snapshot.cancel)
        self.on_progress = snapshot.on_progress
        self._contents, self._known = contents, known
        self.project = Project(_Overlaid(self.sandbox.snapshot, contents))

    def files(self, patch: Patch = NO_PATCH) -> Contents:  # type: ignore[override]
        known, snapshot = self._known, self.sandbox.snapshot
        patched = {c.path: known[c] if c in known else c.after_bytes() for c in patch.changes}
        wanted = {**self._contents, **patched}
        return {path: data for path, data in wanted.items() if snapshot.get(path) != data}


class Sides:
    def __init__(self, snapshot: Environment, difference: Difference) -> None:
        before, after = (
            {path: entry.data if entry else None for path, entry in tree.items()}
            for tree in (difference.change.before, difference.change.after)
        )
        known = {_change(path, before[path], after[path]): after[path] for path in before}
        self.patch = Patch(tuple(known))
        self.old = Side(snapshot, before, known)
        self.new = Side(snapshot, after, known)
        judging = {change.path for change in known if self._judges(change.path)}
        self.tests = Patch(tuple(change for change in known if change.path in judging))
        """Tests, and what they rest on: helpers, data and configuration."""
        self.source = Patch(tuple(change for change in known if change.path not in judging))
        self.new_tests = Side(snapshot, {**before, **{p: after[p] for p in judging}}, known)
        """The old code under the new tests."""

    @cached_property
    def source_alone(self) -> Patch:
        """With the old doctests too."""
        kept = Patch(tuple(change for change in self.source.changes if change.after))
        deleted = (change for change in self.source.changes if not change.after)
        return Patch((*keep_examples(kept).changes, *deleted))

    @cached_property
    def code(self) -> Patch:
        """The changes to the product's Python that mean something."""
        python = (c for c in self.source.changes if c.path.endswith(".py") and c.after)
        return Patch(tuple(c for c in python if not _NOT_THE_PRODUCT.search(c.path) and effect(c)))

    @cached_property
    def changed_names(self) -> frozenset[str]:
        """Of the functions that the change writes in, and of their classes."""
        names: set[str] = set()
        for change in self.code.changes:
            for symbol in self.new.project.symbols(change.path):
                lines = range(symbol.start, symbol.end + 1)
                if not symbol.nested and not change.added_lines.isdisjoint(lines):
                    names.add(symbol.node.name)
        return frozenset(names)

    @cached_property
    def lost_names(self) -> frozenset[str]:
        """The modules, definitions, parameters and words that the source has fewer of."""
        paths = [change.path for change in self.source.changes]
        python = [path for path in paths if path.endswith(".py")]
        old, new = self.old.project, self.new.project
        lost = set(_defined(old, python) - _defined(new, python))
        was, now = ({w for p in python for w in _code_words(side, p)} for side in (old, new))
        gone = (path for path in paths if path not in new.files)
        stems = {re.sub(r"(/__init__)?\.\w+$", "", path).rpartition("/")[2] for path in gone}
        stems -= set(_defined(new, python))  # A module's namesake may have moved on.
        return frozenset((lost | stems | (was - now)) - {"self", "cls"})

    def _judges(self, path: str) -> bool:
        project = self.new.project if path in self.new.project.files else self.old.project
        return is_read_only(project, path) or bool(why_an_oracle(project, path))


class _Overlaid(Mapping[str, bytes]):
    def __init__(self, under: Mapping[str, bytes], over: Contents) -> None:
        self._under, self._over = under, over

    def __getitem__(self, path: str) -> bytes:
        data = self._over[path] if path in self._over else self._under[path]
        if data is None:
            raise KeyError(path)
        return data

    def __contains__(self, path: object) -> bool:
        is_replaced = isinstance(path, str) and path in self._over
        return self._over[str(path)] is not None if is_replaced else path in self._under

    def __iter__(self) -> Iterator[str]:
        return (path for path in dict.fromkeys((*self._under, *self._over)) if path in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _change(path: str, before: bytes | None, after: bytes | None) -> FileChange:
    """For reading: its lines end in LF, and a deleted file is an empty one."""

    def text(data: bytes) -> str:
        if b"\0" in data or (len(data) > 1 << 20 and not path.endswith(".py")):
            return f"{blob_id(data, '')}\n"
        return SourceText.decode(data).text.replace("\r\n", "\n")

    encoding = SourceText.decode((after or b"")[:1024]).encoding
    return FileChange(path, None if before is None else text(before), text(after or b""), encoding)


def _defined(project: Project, paths: list[str]) -> Counter[str]:
    names: Counter[str] = Counter()
    for path in paths:
        body = project.view(path).tree.body
        # What a package imports, it offers.
        names.update(
            bound_names(s for s in body if "__init__" in path or isinstance(s, Assignment))
        )
        names.update(symbol.node.name for symbol in project.symbols(path) if not symbol.nested)
    return names


def _code_words(project: Project, path: str) -> Iterator[str]:
    """Names, and short texts such as an option's. A comment or a docstring has none."""
    for node in ast.walk(project.view(path).tree):
        word = node.value if isinstance(node, ast.Constant) else getattr(node, "attr", None)
        word = node.arg if isinstance(node, ast.arg) else word
        if isinstance(word, str) and (word := word.lstrip("-")).isidentifier() and len(word) > 2:
            is_used = isinstance(getattr(node, "ctx", None), ast.Load)
            yield from () if is_used else (word,)
