"""Simple syntax errors: try small changes near the error, and keep those that parse."""

import keyword
import re
from collections.abc import Iterator

from reflexion_engine.code.syntax import tree_or_error
from reflexion_engine.mutation.candidate import Guess, difference
from reflexion_engine.mutation.costs import A_LITTLE, LIKELY, NEXT_IN_LINE, POSSIBLE, SURE
from reflexion_engine.repair.rules.clue import Clue, code_of, similar
from reflexion_engine.source import split_lines

_MOST_ERRORS = 3
_MOST_REPAIRS = 8
_AT_THE_END = SURE / 3  # the commonest syntax error is a line that lacks its last character
_A_LINE_EARLIER = SURE / 2  # Python mostly names the right line
_RESPELLINGS = (
    (SURE, r"(?<![=!<>+*/%:-])=(?!=)", "=="),
    (SURE, r"=>", ">="),
    (SURE, r"=<", "<="),
    (SURE, r"<>|!==", "!="),
    (SURE, r"===", "=="),
    (SURE, r"&&", "and"),
    (SURE, r"\|\|", "or"),
    (SURE, r"!(?!=) ?", "not "),
    (SURE, r"\+\+$", " += 1"),
    (SURE, r"--$", " -= 1"),
    (SURE, r"\belse +if\b|\belseif\b|\belsif\b", "elif"),
    (SURE, r"\belse(?= +\S.*:$)", "elif"),
    (SURE, r"\bprint +(.+)", r"print(\1)"),
    (SURE, r"(?<=except )([\w.]+), *(\w+):", r"\1 as \2:"),
    (SURE, r"(?<=def )(\w+):", r"\1():"),
    (SURE, r";$", ":"),
    (SURE, r"[“”]", '"'),
    (SURE, r"：", ":"),
    (SURE, r"，", ","),
    (LIKELY, r"[)\]}]", ""),
    (LIKELY, r"[\]}]", ")"),
    (LIKELY, r"[)}]", "]"),
    (LIKELY, r"[)\]]", "}"),
    (LIKELY, r"""(?<=[\w)\]"'])(?= +[\w"'(\[])""", ","),
    (POSSIBLE - A_LITTLE, r"[(\[{]", ""),
    (POSSIBLE, r"[,:.=+*/-]", ""),
    (POSSIBLE, r"(?=[,)\]]| [-+*/<>=!%]| if | for )", ")"),
    (POSSIBLE, r"(?=[,)\]]| [-+*/<>=!%]| if | for )", "]"),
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
                elif line and after > line and cost < LIKELY:
                    improved.append((spent + cost, changed))
            if len(repaired) >= _MOST_REPAIRS:
                break
        for cost, text in sorted(repaired)[:_MOST_REPAIRS]:
            yield cost, *difference(module.path, module.text, text)
        if repaired:
            return
        texts = sorted(improved)[:3]


def _changes(text: str, error_line: int) -> Iterator[tuple[float, str]]:
    """Texts with one small change at the error or just above it, each with its cost."""
    lines = split_lines(text)
    earlier = [index for index in range(min(error_line, len(lines))) if code_of(lines[index])]
    for back, index in enumerate(reversed(earlier[-3:])):
        code = code_of(lines[index])
        head, tail = "".join(lines[:index]), lines[index][len(code) :] + "".join(lines[index + 1 :])
        indents = {re.split(r"\S", lines[near])[0] for near in earlier[-12:]}
        for cost, changed in dict.fromkeys(_respelt(code, indents)):
            if changed != code:
                yield cost + _A_LINE_EARLIER * back, head + changed + tail


def _respelt(code: str, indents: set[str]) -> Iterator[tuple[float, str]]:
    yield _AT_THE_END, f"{code}:"
    yield LIKELY, f"{code},"
    body, colon = code.removesuffix(":"), ":" * code.endswith(":")
    for closer in (")", "]", "}", "))", "])", ")]"):
        yield _AT_THE_END + NEXT_IN_LINE, body + closer + colon
    for quote in "\"'":
        if code.count(quote) % 2:
            for closers in range(len(body) - len(body.rstrip(")]},")) + 1):
                at = len(body) - closers
                yield SURE, body[:at] + quote + body[at:] + colon
    for indent in sorted(indents | {deeper + "    " for deeper in indents}):
        shift = abs(len(indent.expandtabs(4)) - len(re.split(r"\S", code)[0].expandtabs(4)))
        yield SURE + NEXT_IN_LINE * shift, indent + code.lstrip()
    for cost, pattern, replacement in _RESPELLINGS:
        yield cost + NEXT_IN_LINE, re.sub(pattern, replacement, code) if cost < LIKELY else code
        for match in list(re.finditer(pattern, code))[:8]:
            yield cost, code[: match.start()] + match.expand(replacement) + code[match.end() :]
    for word in re.finditer(r"[A-Za-z]{2,}", code):
        for cost, option in [] if keyword.iskeyword(word[0]) else similar(word[0], keyword.kwlist):
            yield cost / 2, code[: word.start()] + option + code[word.end() :]


def _error_line(text: str) -> int | None:
    error = tree_or_error(text)
    return (error.lineno or 1) if isinstance(error, SyntaxError) else None
