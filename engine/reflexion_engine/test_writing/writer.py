"""Writes a pin into a file of tests, in the style of its neighbours."""

import ast
import re
import sys
from collections.abc import Callable, Sequence
from itertools import count, pairwise
from pathlib import PurePosixPath

from reflexion_engine.code.python_file import PythonFile, Symbol, view
from reflexion_engine.code.syntax import Import, bound_names, imported, last_line
from reflexion_engine.repair.expectations.strings import spelt
from reflexion_engine.source import indent_of, line_ending
from reflexion_engine.test_writing.pins import Pin, Source

_LONGEST_LINE = 88
_FLOAT_DIGITS = 12
_PUNCTUATION = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[][(){},]""")
_UNITTEST = re.compile(r"self\.assert|TestCase\):")
_RUNS_ASYNC_TESTS = re.compile(r"pytest\.mark\.(asyncio|anyio|trio)")


class Writer(ast.NodeTransformer):
    """Writes one test into one file. As a transformer, it respells code in that file's way."""

    def __init__(self, path: str, text: str, neighbour_name: str) -> None:
        self._path, self._newline = path, line_ending(text)
        self._file = file = view(text + self._newline if text[-1:] not in "\r\n" else text)
        symbols = {symbol.name: symbol for symbol in file.symbols}
        neighbour, owner = (
            symbols.get(neighbour_name),
            symbols.get(neighbour_name.rpartition(".")[0]),
        )
        self._is_unittest = bool(owner and _UNITTEST.search(file.text_of(owner.node)))
        # A decorator on a pytest class may hand arguments to each of its tests.
        self._owner = owner if owner and not _hands_out_arguments(owner) else None
        self._is_async = bool(neighbour and isinstance(neighbour.node, ast.AsyncFunctionDef))
        marks = map(ast.unparse, neighbour.node.decorator_list) if neighbour else iter(())
        self._async_marks = [f"@{mark}" for mark in marks if _RUNS_ASYNC_TESTS.match(mark)]
        indents = (indent_of(file.lines[it.node.body[-1].lineno - 1]) for it in file.symbols)
        self._indent = min(filter(None, indents), key=len, default="    ")
        self._quote = max("\"'", key=re.sub(r'(?s)""".*?"""', "", text).count)
        self._spellings: dict[str, str] = {}

    @property
    def text(self) -> str:
        return self._file.text

    def write(self, pin: Pin) -> str:
        """Adds the test, and returns its node id."""
        self._spellings = {name: f"the_{name}" for name in self._file.imports}
        self._spellings |= {name: self._spelling(source) for name, source in pin.sources}
        is_async = self._is_async and any("await " in it for it in (*pin.steps, pin.subject))
        body = [*map(self._code, pin.steps), *self._check(pin)]
        names = (pin.name if number == 1 else f"{pin.name}_case_{number}" for number in count(1))
        name = next(name for name in names if name not in self._file.words)
        owner = self._owner and next(it for it in self._file.symbols if it.name == self._owner.name)
        room = _LONGEST_LINE - (len(self._indent) if owner else 0)
        lines = [
            *(self._async_marks if is_async else ()),
            f"{'async ' if is_async else ''}def {name}({'self' if owner else ''}):",
            *(part for line in body for part in _wrapped(self._indent + line, self._indent, room)),
        ]
        if owner:
            margin = indent_of(self._file.lines[owner.node.body[-1].lineno - 1])
            self._insert(owner.end, ["", *(margin + line for line in lines)])
        else:
            end = _end_of_tests(self._file)
            self._insert(end, ["", "", *lines] if end else lines)
        dotted = f"{owner.name}.{name}" if owner else name
        return f"{self._path}::{dotted.replace('.', '::')}"

    def _check(self, pin: Pin) -> list[str]:
        subject, expected = self._code(pin.subject), self._code(pin.expected)
        if pin.raises:
            raises = "self.assertRaises" if self._is_unittest else f"{self._pytest()}.raises"
            return [f"with {raises}({expected}):", self._indent + subject]
        value = ast.parse(pin.expected, mode="eval").body
        is_singleton = pin.expected in ("True", "False", "None")
        if self._is_unittest:
            method = "Is" if is_singleton else "AlmostEqual" if _is_inexact(value) else "Equal"
            form = f"self.assert{method}({{}}, {{}})"
        else:
            form = "assert {} is {}" if is_singleton else "assert {} == {}"
            expected = ast.unparse(self.visit(_Approximate(self._pytest).visit(value)))
        if len(form.format(subject, expected)) + 8 > _LONGEST_LINE and "(" in subject:
            return [f"result = {subject}", form.format("result", expected)]
        needs_brackets = isinstance(ast.parse(subject, mode="eval").body, ast.Compare)
        return [form.format(f"({subject})" if needs_brackets else subject, expected)]

    def _code(self, source: str) -> str:
        return ast.unparse(self.visit(ast.parse(source)))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Name(self._spellings.get(node.id, node.id))

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        is_text = isinstance(node.value, str | bytes)
        return ast.Name(spelt(node.value, self._quote)) if is_text else node  # type: ignore[arg-type]

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return node

    def visit_Await(self, node: ast.Await) -> ast.AST:
        self.generic_visit(node)
        if self._is_async:
            return node
        return ast.Call(ast.Name(f"{self._spelling(('asyncio', ''))}.run"), [node.value], [])

    def _pytest(self) -> str:
        return self._spelling(("pytest", ""))

    def _spelling(self, source: Source) -> str:
        """How the file refers to the name. An import is added if it has no way yet."""
        module, name = source
        body = self._file.tree.body
        imports = [node for node in body if isinstance(node, Import)]
        if module.rpartition(".")[2] == PurePosixPath(self._path).stem:
            return name
        for node in imports:
            for alias, (local, dotted) in zip(node.names, imported(node), strict=True):
                spelling = alias.asname or alias.name
                if name and _is_same(dotted, f"{module}.{name}"):
                    return local
                if name[:1].isalpha() and _is_same(dotted, f"{module}.*"):
                    return name
                if _is_same(dotted, module):
                    return f"{spelling}.{name}".rstrip(".")
                # A package often offers the names of its modules.
                if local == name and dotted.partition(".")[0] == module.partition(".")[0]:
                    return local
        if not name or name in bound_names(body):
            self._import(imports, module, f"import {module}")
            return f"{module}.{name}".rstrip(".")
        for node in imports:
            _, dotted = next(imported(node))
            if _is_same(dotted.rpartition(".")[0], module) and isinstance(node, ast.ImportFrom):
                return self._extend(node, name)
        self._import(imports, module, f"from {module} import {name}")
        return name

    def _extend(self, node: ast.ImportFrom, name: str) -> str:
        """Adds the name to an import, in its sorted place."""
        later = (it for it in node.names if it.name > name and it.name != "*")
        alias, lines = next(later, None), list(self._file.lines)
        if node.names[0].name == "*":
            self._insert(last_line(node), [f"from {'.' * node.level}{node.module} import {name}"])
            return name
        index = (alias or node.names[-1]).lineno - 1
        line = lines[index]
        is_tall = node.names[0].lineno > node.lineno
        glue = f",{self._newline}{indent_of(line)}" if is_tall else ", "
        offset = alias.col_offset if alias else node.names[-1].end_col_offset
        column = len(line.encode()[:offset].decode())
        lines[index] = line[:column] + (name + glue if alias else glue + name) + line[column:]
        self._file = view("".join(lines))
        return name

    def _import(self, imports: Sequence[Import], module: str, line: str) -> None:
        """Adds an import to its group: the standard library, then pytest, then the rest."""
        group = _group(module)
        groups = [(_group(next(imported(node))[1]), node) for node in imports]
        if alike := [node for its_group, node in groups if its_group == group]:
            is_last = line.startswith("from") or "__future__" in self._file.text_of(alike[0])
            self._insert(last_line(alike[-1]) if is_last else alike[0].lineno - 1, [line])
        elif later := [node for its_group, node in groups if its_group > group]:
            self._insert(later[0].lineno - 1, [line, ""])
        elif imports:
            self._insert(last_line(imports[-1]), ["", line])
        else:
            body = self._file.tree.body
            has_docstring = ast.get_docstring(self._file.tree) is not None
            first = next((it.start - 1 for it in self._file.symbols), 0)
            after_docstring = (last_line(body[0]), ["", line]) if has_docstring else None
            self._insert(*after_docstring or (first, [line, "", ""] if body else [line]))

    def _insert(self, index: int, lines: Sequence[str]) -> None:
        old = self._file.lines
        new = (line + self._newline for line in lines)
        self._file = view("".join([*old[:index], *new, *old[index:]]))


class _Approximate(ast.NodeTransformer):
    """Wraps each fraction in `pytest.approx`, since its last digits are an accident."""

    def __init__(self, pytest: Callable[[], str]) -> None:
        self._pytest = pytest

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.expr) and _is_inexact(node):
            number = float(f"{ast.literal_eval(node):.{_FLOAT_DIGITS}g}")
            return ast.Name(f"{self._pytest()}.approx({number!r})")
        return self.generic_visit(node)


def _wrapped(line: str, indent: str, room: int) -> list[str]:
    """A line that is too long, with each item of its widest brackets on a line of its own."""
    brackets: list[list[int]] = []
    depth = 0
    for mark in _PUNCTUATION.finditer(line):
        if mark[0] in "([{":
            depth += 1
            brackets += [[]] if depth == 1 else []
        if depth == 1 and len(mark[0]) == 1:
            brackets[-1].append(mark.start())
        if mark[0] in ")]}":
            depth -= 1
    places = max(brackets, key=lambda it: it[-1] - it[0], default=[])
    items = [it for start, stop in pairwise(places) if (it := line[start + 1 : stop].strip())]
    if len(line) <= room or not items or "lambda" in line:
        return [line]
    margin, comma = indent_of(line), "," if len(places) > 2 else ""
    inner = (_wrapped(margin + indent + item + comma, indent, room) for item in items)
    return [
        line[: places[0] + 1],
        *(it for part in inner for it in part),
        margin + line[places[-1] :],
    ]


def _is_inexact(node: ast.expr) -> bool:
    value = getattr(getattr(node, "operand", node), "value", None)
    return isinstance(value, float) and not value.is_integer()


def _is_same(imported_name: str, dotted: str) -> bool:
    is_relative = imported_name.startswith(".")
    tail = imported_name.lstrip(".")
    return dotted.endswith(f".{tail}") if is_relative else imported_name == dotted


def _group(module: str) -> int:
    package = module.partition(".")[0]
    return 0 if package in sys.stdlib_module_names else 1 if package == "pytest" else 2


def _hands_out_arguments(owner: Symbol) -> bool:
    return any("parametrize" in ast.unparse(it) for it in owner.node.decorator_list)


def _end_of_tests(file: PythonFile) -> int:
    """The line after which a function goes: above any `if __name__ == "__main__"`."""
    ends = [symbol.end for symbol in file.symbols]
    return max(ends) if ends else len(file.lines)
