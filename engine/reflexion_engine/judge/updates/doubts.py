"""New expected values that may record a fault."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher

from reflexion_engine.records import Doubt, Expectation

_EMPTY = ("[]", "{}", "()", "''", "None")
_TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|-?\d[\w.]*|\w+|\S""")


def update_doubts(expectations: Sequence[Expectation]) -> list[Doubt]:
    """A doubt if values became empty, or all the same, as when code fails in silence."""
    replaced: defaultdict[str, dict[str, Expectation]] = defaultdict(dict)
    for expectation in expectations:
        for old, new in _changed_values(expectation):
            replaced[new].setdefault(old, expectation)
    for new, olds in replaced.items():
        first = next(iter(olds.values()))
        if len(olds) > 1:
            what = f"{len(olds)} different expected values all became {new}"
        elif new in _EMPTY and min(olds) not in _EMPTY:
            what = f"The expected {min(olds)} became {new}"
        else:
            continue
        text = f"{what}. Check that the code does not fail in silence."
        return [Doubt("unexplained", text, first.file, first.line)]
    return []


def _changed_values(expectation: Expectation) -> Iterator[tuple[str, str]]:
    """Each old value with its new one. Where whole lines were rewritten, the values within them."""
    old, new = (_value(text) for text in (expectation.old, expectation.new))
    if old and new:
        yield from [(old, new)] if old != new else []
        return
    olds, news = (
        [token for token in _TOKEN.findall(text) if token[0] != "#"]
        for text in (expectation.old, expectation.new)
    )
    changes = SequenceMatcher(None, olds, news, autojunk=False).get_opcodes()
    for action, old_start, old_stop, new_start, new_stop in changes:
        old, new = " ".join(olds[old_start:old_stop]), " ".join(news[new_start:new_stop])
        if action == "replace":
            yield _value(old) or old, _value(new) or new


def _value(source: str) -> str | None:
    """The one spelling of a literal."""
    with suppress(SyntaxError, ValueError, TypeError, RecursionError):
        return repr(ast.literal_eval(source))
    return None
