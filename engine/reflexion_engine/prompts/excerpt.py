"""Chosen lines of source, numbered, with those that the failing test ran marked."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import Symbol
from reflexion_engine.code.syntax import Import, imported
from reflexion_engine.diagnose.localise import assignments
from reflexion_engine.diagnose.mentions import imported_files
from reflexion_engine.diagnose.wording import IDENTIFIER
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import Lines
from reflexion_sandbox.secrets import clip

_LONGEST_LINE = 240
_GAP = "..."
_GUTTER = re.compile(r"(?m)^([-+ ]??) {0,4}\d{1,6}[> ]\|")
_SUMMARY_LINES = 3
_LONGEST_DECORATOR = 14


class Excerpt:
    """Chosen lines of source within a number of characters, by file in the order added."""

    def __init__(
        self, project: Project, executed: Lines, room: int, longest_line: int = _LONGEST_LINE
    ) -> None:
        self.room = room
        self._longest_line = longest_line
        self._project = project
        self._executed = executed
        self.chosen: dict[str, set[int]] = {}

    def add(self, path: str, lines: Iterable[int], most: int | None = None) -> bool:
        """Adds all of the lines if they fit, in `most` characters too, and else none."""
        chosen = self.chosen.get(path, set())
        source = self._project.lines(path)
        new = {line for line in lines if 1 <= line <= len(source)} - chosen
        if not new:
            return True
        gaps = sum(line - 1 not in new and line - 1 not in chosen for line in new)
        texts = (
            min(len(source[line - 1]), self._longest_line + 1) + len(str(line)) for line in new
        )
        cost = sum(texts) + len(">|") * len(new) + gaps * (len(_GAP) + 1)
        cost += 0 if chosen else len(path) + 20
        if cost > min(self.room, self.room if most is None else most):
            return False
        self.room -= cost
        self.chosen[path] = chosen | new
        return True

    def add_nearest(
        self, path: str, lines: Iterable[int], focus: Collection[int], most: int
    ) -> None:
        """Adds as many of the lines as fit in `most` characters, those nearest the focus first."""
        floor = self.room - most
        for line in sorted(lines, key=lambda n: min((abs(n - f) for f in focus), default=n)):
            if not self.add(path, [line], self.room - floor):
                break

    @contextmanager
    def within(self, most: int) -> Iterator[None]:
        """Lets what is added meanwhile take at most so many characters."""
        spare = max(self.room - most, 0)
        self.room -= spare
        yield
        self.room += spare

    def add_constants(self, readers: Mapping[str, Iterable[int]], most: int) -> None:
        """Adds the constants that these lines read, each in at most `most` characters.

        Tests bring only those of tests, and source only those of the source.
        """
        project = self._project
        for reader, names in [(path, self.names({path: readers[path]})) for path in readers]:
            foreign = {it for it in names if it.isupper() or it in project.view(reader).imports}
            for path in dict.fromkeys([reader, *imported_files(project, reader)]):
                if is_read_only(project, path) == is_read_only(project, reader):
                    for name, start, end in assignments(project.tree(path)):
                        if name in (names if path == reader else foreign):
                            self.add_nearest(path, range(start, end + 1), [start], most)

    def add_imports(self, most: int = 0) -> None:
        """Adds each file's imports: all if they fit in `most`, else those that its lines use."""
        for path, lines in self.chosen.items():
            if not self.add(path, import_lines(self._project, path), most):
                self.add(path, import_lines(self._project, path, self.names({path: lines})))

    def names(self, lines: Mapping[str, Iterable[int]] | None = None) -> set[str]:
        """The identifiers in these lines, or else in the chosen ones."""
        places = ((path, n) for path, numbers in (lines or self.chosen).items() for n in numbers)
        texts = (text for path, n in places for text in self._project.lines(path)[n - 1 : n])
        return set(IDENTIFIER.findall("".join(texts)))

    def shows(self, path: str, line: int | None = None) -> bool:
        return path in self.chosen and (line is None or line in self.chosen[path])

    def __str__(self) -> str:
        blocks = []
        for path, chosen in self.chosen.items():
            source, shown, last = self._project.lines(path), [], min(chosen) - 1
            for line in sorted(chosen):
                if "".join(source[last : line - 1]).strip():
                    shown.append(_GAP)
                shown.append(self._line(path, line))
                last = line
            blocks.append(f"{path}\n```\n" + "\n".join(shown) + "\n```")
        return "\n".join(blocks)

    def _line(self, path: str, number: int) -> str:
        text = self._project.lines(path)[number - 1].rstrip("\r\n")
        mark = ">" if number in self._executed.get(path, ()) else " "
        return f"{number}{mark}|{clip(text, self._longest_line)}"


def without_gutter(text: str) -> str:
    """The text without the line numbers that models often copy along with the code."""
    return _GUTTER.sub(r"\1", text)


def code_lines(project: Project, symbol: Symbol) -> list[int]:
    """A function under its class's heading, with only the start of a long docstring or table."""
    lines = set(range(symbol.start, symbol.end + 1))
    for decorator in symbol.node.decorator_list:
        # Mostly a table of cases, and the failing case's values show in its traceback.
        if (decorator.end_lineno or 0) - decorator.lineno > _LONGEST_DECORATOR:
            lines -= set(range(decorator.lineno + _LONGEST_DECORATOR, decorator.end_lineno or 0))
    if ast.get_docstring(symbol.node) is not None:
        first = symbol.node.body[0]
        lines -= set(range(first.lineno + _SUMMARY_LINES, (first.end_lineno or 0)))
    around = (s for s in project.symbols(symbol.path) if s.start < symbol.start <= s.end)
    return sorted(lines | {owner.node.lineno for owner in around})


def import_lines(project: Project, path: str, names: Collection[str] | None = None) -> list[int]:
    """The file's imports, or only those that bind one of the names."""
    tree = project.tree(path)
    lines: list[int] = []
    for statement in tree.body if tree else ():
        # An import may stand under `try` or `if TYPE_CHECKING`.
        parts = statement.body if isinstance(statement, ast.If | ast.Try) else [statement]
        for node in (part for part in parts if isinstance(part, Import)):
            if names is None or any(local in names for local, _ in imported(node)):
                lines += [statement.lineno, *range(node.lineno, (node.end_lineno or 0) + 1)]
    return lines
