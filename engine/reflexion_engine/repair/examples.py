"""The examples in docstrings: doctests, and looser ones such as `area(2, 3) -> 6`."""

import ast
import re
from collections.abc import Iterator, Sequence

from reflexion_engine.code.examples import examples as doctest_examples
from reflexion_engine.code.project import Project
from reflexion_engine.code.syntax import parse
from reflexion_engine.patch import Patch
from reflexion_engine.records import Suspect
from reflexion_sandbox.screening import Example

_MOST_EXAMPLES = 30
_YIELDS = re.compile(
    r"\s*#?\s*(?:=+>?|-+>|[→➞⇒]|(?:should |must |will )?(?:returns?|be|gives?|is)\b:?)\s*(.+)"
)


_STATED = re.compile(
    r"(?:\bInput:\s*|\b[Ff]or (?=\w+ ?=))(.+?),?\s*"
    r"(?:Output:|(?:the )?(?:output|result) (?:should be|is))\s*(.+)"
)


def examples_near(project: Project, patch: Patch, suspects: Sequence[Suspect]) -> list[Example]:
    """The examples of the changed functions, and of the top suspects, which may call them."""
    places = [(c.path, max(h.stop, 1)) for c in patch.changes for h in c.hunks]
    places += [(suspect.file, suspect.line) for suspect in suspects[:2]]
    symbols = dict.fromkeys(filter(None, (project.function_at(*place) for place in places)))
    examples = [
        Example(symbol.path, source, expected)
        for symbol in symbols
        for source, expected in read_examples(ast.get_docstring(symbol.node) or "", symbol.name)
    ]
    return examples[:_MOST_EXAMPLES] if any(example.expected for example in examples) else []


def read_examples(docstring: str, function: str) -> Iterator[tuple[str, str | None]]:
    """Code and the literal that it should give, or None for code that only prepares."""
    for source, want in doctest_examples(docstring):
        tree, expected = parse(source), _literal(want.partition("\n")[0])
        if tree and tree.body:
            is_value = isinstance(tree.body[0], ast.Expr) and not source.startswith("print")
            yield source, expected if is_value else None
    for call in re.finditer(rf"(?<![\w.]){re.escape(function)}\(", docstring):
        line = docstring[call.start() :].partition("\n")[0]
        for closer in re.finditer(r"\)", line):
            source = line[: closer.end()]
            if parse(source):
                result = _YIELDS.match(line, closer.end())
                if result and (expected := _literal(result[1])):
                    yield source, expected
                break
    for match in _STATED.finditer(docstring):
        arguments = re.sub(r"(^|, ?)\w+ ?= ?", r"\1", match[1])
        source = f"{function}({arguments})"
        if parse(source) and (expected := _literal(match[2])):
            yield source, expected


def _literal(text: str) -> str | None:
    """The literal that the text starts with, if what follows is a remark or nothing."""
    text = re.sub(r"^(true|false)\b", lambda word: word[0].title(), text.strip())
    ends = [match.start() for match in re.finditer(r"[.,;]?(?:\s+[(#a-z]|$)", text)]
    for end in ends[:12]:
        if tree := parse(text[:end]):
            try:
                ast.literal_eval(getattr(tree.body[0], "value", ""))
            except (ValueError, TypeError, IndexError):
                continue
            return text[:end]
    return None
