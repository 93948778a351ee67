"""Expected values that are not Python literals: golden files, doctest output and patterns."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from reflexion_engine.code.examples import EXAMPLE, examples
from reflexion_engine.code.syntax import last_name
from reflexion_engine.mutation.candidate import Edit
from reflexion_engine.mutation.code.module import Module
from reflexion_engine.repair.expectations.literals import rewrite
from reflexion_engine.repair.expectations.origins import NotWritten, Origin
from reflexion_engine.repair.expectations.strings import transplanted
from reflexion_engine.source import bare_lines, indent_of
from reflexion_engine.workspace.scope import is_read_only

_READS = re.compile(r"(?i)read|load|golden|expected|fixture")


def golden_file(origin: Origin, old: ast.expr, new: ast.expr, read: Sequence[str]) -> Edit:
    """The edit to a golden file: one that the test opened once, and expects in full."""
    modules = origin.moment.modules
    calls = (node for node in ast.walk(origin.followed().node) if isinstance(node, ast.Call))
    names = {last_name(call.func) for call in calls}
    is_tidied = names <= {"strip", "rstrip", "splitlines", "decode"}
    if not (is_tidied or any(map(_READS.search, names))) or _calls_the_source(origin):
        raise NotWritten
    edits = []
    for path in read:
        if read.count(path) == 1 and is_read_only(modules.project, path):
            file = modules[path]
            with suppress(ValueError, TypeError):
                if (text := _content(file, *map(ast.literal_eval, (old, new)))) is not None:
                    edits.append(file.edit(0, len(file.text), text))
    if len(edits) != 1:
        raise NotWritten
    return edits[0]


def _calls_the_source(origin: Origin) -> bool:
    own = {"json", "yaml", "pathlib", "os", "io", "codecs", "importlib", "", "tests", "conftest"}
    names = (node.id for node in ast.walk(origin.followed().node) if isinstance(node, ast.Name))
    return any(origin.module.file.imports.get(n, "").partition(".")[0] not in own for n in names)


def _content(file: Module, old: object, new: object) -> str | None:
    text = file.text.replace("\r\n", "\n")
    if isinstance(old, bytes) and isinstance(new, bytes):
        old, new = old.decode(), new.decode()
    if isinstance(old, list) and isinstance(new, list) and old == bare_lines(text):
        old, new = "\n".join(old), "\n".join(new)
    if isinstance(old, str) and isinstance(new, str) and old == file.text:
        return new
    if isinstance(old, str) and isinstance(new, str) and (found := transplanted(text, old, new)):
        return found.replace("\n", file.newline)
    if json.loads(text) != old:
        return None
    indent = next(filter(None, map(indent_of, text.split("\n"))), None)
    dumped = json.dumps(new, indent=indent, ensure_ascii=text.isascii())
    return text.replace(text.strip(), dumped).replace("\n", file.newline)


def doctest_output(module: Module, line: int, source: str, old: str, new: str) -> Edit:
    def lines(text: str) -> list[str]:
        return [it.strip() for it in text.strip().split("\n")]

    def distance(match: re.Match[str]) -> int:
        return abs(module.line_at(match.start()) - line)

    is_python, escapes = module.path.endswith(".py"), ("\\\\", "\\")
    matches = (
        match
        for match in EXAMPLE.finditer(module.text)
        if lines(examples(match[0])[0].source.replace(*escapes)) == lines(source.replace(*escapes))
    )
    if (match := min(matches, key=distance, default=None)) is None or not new:
        raise NotWritten
    start = stop = match.start() + len(module.text[match.start() : match.end(1)].rstrip("\r"))
    for _ in range(old.count("\n")):
        following = re.compile(r"\r?\n(?:(?!\"\"\"|''')[^\r\n])*").match(module.text, stop)
        stop = following.end() if following else stop
    openings = re.findall(r"(?i)(r?)(?:\"\"\"|''')", module.text[:start])
    if is_python and not "".join(openings[-1:]):
        new = new.replace("\\", "\\\\")
    margin = module.newline + indent_of(match[0])
    output = (margin + (it if it.strip() else "<BLANKLINE>") for it in bare_lines(new))
    return module.edit(start, stop, "".join(output))


def pattern(origin: Origin, old: ast.expr, message: ast.expr) -> Iterator[Edit]:
    """The edits that make a `raises` pattern the whole new message, which is at least as strict."""
    before, text = ast.literal_eval(old), ast.literal_eval(message)
    origin = origin.followed()
    node = origin.node
    if isinstance(node, ast.Call) and last_name(node.func) == "escape":
        inner = origin.at(node.args[0]).followed()
        yield from rewrite(inner, inner.node, message)
        return
    after = re.sub(r"([\\^$*+?{}\[\]|()])", r"\\\1", text)
    after = after.replace(".", r"\.") if r"\." in before else after
    after = f"^{after}" if before.startswith("^") else after
    after = f"{after}$" if before.endswith("$") else after
    for edit in rewrite(origin, old, ast.Constant(after)):
        quote = edit.text[-1]
        if "\\" in after and quote not in after and after.isprintable():
            edit = origin.module.edit(edit.start, edit.stop, f"r{quote}{after}{quote}")
        yield edit
