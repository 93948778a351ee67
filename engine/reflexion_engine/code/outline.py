"""The definitions and the readable lines of Python text that may not parse."""

import re
from dataclasses import dataclass

from reflexion_engine.code.python_file import PythonFile, view
from reflexion_engine.source import indent_of

_HEADER = re.compile(r"[ \t]*(?:async[ \t]+)?(def|class)[ \t]+(\w+)")
_MOST_REPAIRS = 40


@dataclass(frozen=True)
class Block:
    """A definition on the lines `[start, stop)`, counted from 0. `header` follows decorators."""

    name: str
    """Dotted, as in `Window.mean`."""
    start: int
    header: int
    stop: int
    is_class: bool

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def is_test(self) -> bool:
        return self.name.startswith(("test_", "Test"))

    @property
    def owner(self) -> str:
        return self.name.rpartition(".")[0]


def outline(text: str) -> list[Block]:
    """Every function and class in source order: by syntax tree, or failing that by indentation."""
    file = view(text)
    if not file.error:
        return [
            Block(s.name, s.start - 1, s.node.lineno - 1, s.end, s.is_class) for s in file.symbols
        ]
    lines = file.lines
    blocks: list[Block] = []
    for header, line in enumerate(lines):
        if match := _HEADER.match(line):
            start = header
            while start and lines[start - 1].lstrip().startswith("@"):
                start -= 1
            owner = next((f"{b.name}." for b in reversed(blocks) if b.stop > header), "")
            stop = end_of_block(lines, header)
            blocks.append(Block(owner + match[2], start, header, stop, match[1] == "class"))
    return blocks


def end_of_block(lines: list[str], header: int) -> int:
    """The index after the last line that is indented under the header."""
    depth, stop = len(indent_of(lines[header])), header + 1
    for index in range(header + 1, len(lines)):
        code = lines[index].strip()
        if code and (len(indent_of(lines[index])) > depth or code[0] in ")]}"):
            stop = index + 1
        elif code and code[0] != "#":
            break
    return stop


def readable_part(file: PythonFile) -> tuple[PythonFile, frozenset[int]]:
    """The file with a stand-in for each line that does not parse, and the numbers of those."""
    lines = list(file.lines)
    attempts: dict[int, int] = {}
    for _ in range(_MOST_REPAIRS):
        if not file.error:
            return file, frozenset(attempts)
        line = file.error.lineno or 0
        if not 0 < line <= len(lines):
            break
        indent = indent_of(lines[line - 1])
        stand_ins = (f"{indent}if 1:\n", f"{indent}pass\n", "\n")
        opens_block = end_of_block(lines, line - 1) > line
        tried = attempts.get(line, 0 if opens_block else 1)
        if tried == len(stand_ins):
            break
        lines[line - 1], attempts[line] = stand_ins[tried], tried + 1
        file = PythonFile("".join(lines))
    return file, frozenset(range(1, len(lines) + 1))
