"""Simple syntax errors: try small changes near the error, and keep those that parse."""

import ast
import keyword
import re
import warnings
from collections.abc import Iterator

from reflexion_engine.repair.candidate import Guess, difference
from reflexion_engine.repair.rules.clue import Clue, code_of, similar
from reflexion_engine.source import split_lines

_MOST_ERRORS = 3
_MOST_REPAIRS = 8
_RESPELLINGS = (
    (0.3, r"(?<![=!<>+*/%:-])=(?!=)", "=="),
    (0.3, r"=>", ">="),
    (0.3, r"=<", "<="),
    (0.3, r"<>|!==", "!="),
    (0.3, r"===", "=="),
    (0.3, r"&&", "and"),
    (0.3, r"\|\|", "or"),
    (0.3, r"!(?!=) ?", "not "),
    (0.3, r"\+\+$", " += 1"),
    (0.3, r"--$", " -= 1"),
    (0.3, r"\belse +if\b|\belseif\b|\belsif\b", "elif"),
    (0.4, r"\belse(?= +\S.*:$)", "elif"),
    (0.3, r"\bprint +(.+)", r"print(\1)"),
    (0.3, r"(?<=except )([\w.]+), *(\w+):", r"\1 as \2:"),
    (0.3, r"(?<=def )(\w+):", r"\1():"),
    (0.3, r";$", ":"),
    (0.3, r"[“”]", '"'),
    (0.3, r"：", ":"),
    (0.3, r"，", ","),
    (0.5, r"[)\]}]", ""),
    (0.5, r"[\]}]", ")"),
    (0.5, r"[)}]", "]"),
    (0.5, r"[)\]]", "}"),
    (0.6, r"""(?<=[\w)\]"'])(?= +[\w"'(\[])""", ","),
    (0.9, r"[(\[{]", ""),
    (1.0, r"[,:.=+*/-]", ""),
    (1.0, r"(?=[,)\]]| [-+*/<>=!%]| if | for )", ")"),
    (1.0, r"(?=[,)\]]| [-+*/<>=!%]| if | for )", "]"),
)


def broken_syntax(clue: Clue) -> Iterator[Guess]:
    module = clue.module
    texts = [(0.0, module.text)]
    for _ in range(_MOST_ERRORS):
        repaired, improved = [], []
        for spent, text in texts:
            line = _error_line(text)
            for cost, changed in _changes(text, line) if line else ():
                after = _error_line(changed)
                if after is None:
                    repaired.append((spent + cost, changed))
                elif line and after > line and cost < 0.5:
                    improved.append((spent + cost, changed))
            if len(repaired) >= _MOST_REPAIRS:
                break
        for cost, text in sorted(repaired)[:_MOST_REPAIRS]:
            yield cost, *difference(module.path, module.text, text)
        if repaired:
            return
        texts = sorted(improved)[:3]


def _changes(text: str, error_line: int) -> Iterator[tuple[float, str]]:
    """Python may notice an error a line or two after its cause."""
    lines = split_lines(text)
    earlier = [index for index in range(min(error_line, len(lines))) if code_of(lines[index])]
    for back, index in enumerate(reversed(earlier[-3:])):
        code = code_of(lines[index])
        head, tail = "".join(lines[:index]), lines[index][len(code) :] + "".join(lines[index + 1 :])
        indents = {re.split(r"\S", lines[near])[0] for near in earlier[-12:]}
        for cost, changed in dict.fromkeys(_respelt(code, indents)):
            if changed != code:
                yield cost + 0.15 * back, head + changed + tail


def _respelt(code: str, indents: set[str]) -> Iterator[tuple[float, str]]:
    yield 0.1, f"{code}:"
    yield 0.5, f"{code},"
    body, colon = code.removesuffix(":"), ":" * code.endswith(":")
    for closer in (")", "]", "}", "))", "])", ")]"):
        yield 0.2, body + closer + colon
    for quote in "\"'":
        if code.count(quote) % 2:
            for closers in range(len(body) - len(body.rstrip(")]},")) + 1):
                at = len(body) - closers
                yield 0.3, body[:at] + quote + body[at:] + colon
    for indent in sorted(indents | {deeper + "    " for deeper in indents}):
        shift = abs(len(indent.expandtabs(4)) - len(re.split(r"\S", code)[0].expandtabs(4)))
        yield 0.3 + 0.05 * shift, indent + code.lstrip()
    for cost, pattern, replacement in _RESPELLINGS:
        yield cost + 0.1, re.sub(pattern, replacement, code) if cost < 0.5 else code
        for match in list(re.finditer(pattern, code))[:8]:
            yield cost, code[: match.start()] + match.expand(replacement) + code[match.end() :]
    for word in re.finditer(r"[A-Za-z]{2,}", code):
        for cost, option in [] if keyword.iskeyword(word[0]) else similar(word[0], keyword.kwlist):
            yield cost / 2, code[: word.start()] + option + code[word.end() :]


def _error_line(text: str) -> int | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except SyntaxError as error:
        return error.lineno or 1
    except (ValueError, RecursionError, MemoryError):
        return 1
    return None
