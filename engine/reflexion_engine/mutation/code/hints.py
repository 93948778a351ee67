"""Constants and words that the failure suggests."""

import ast
import contextlib
import re
from collections import Counter
from dataclasses import dataclass

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.mutation.candidate import common_ends
from reflexion_sandbox.report import Failure

_MOST = 200
_UNITTEST_COMPARISON = re.compile(r"(?:\w+ differ: )?(.+?) != (.+)")


@dataclass(frozen=True)
class Hints:
    exception: str = ""
    mentions_none: bool = False
    mismatches: tuple[tuple[object, object], ...] = ()
    """The two sides of each failed comparison, narrowed to the first item that differs."""
    expected: tuple[str, ...] = ()
    """Short literals that the failing tests compare with, as source."""
    texts: tuple[str, ...] = ()
    """The strings in the failing tests, the most frequent first."""

    @property
    def text_changes(self) -> list[tuple[str, str]]:
        """The part that differs between two compared strings, both ways round."""
        changes = []
        for left, right in self.mismatches:
            if isinstance(left, str) and isinstance(right, str):
                head, tail = common_ends(left, right)
                old, new = left[head : len(left) - tail], right[head : len(right) - tail]
                changes += [(old, new), (new, old)]
        return changes


def read_hints(project: Project, evidence: Evidence) -> Hints:
    failures = [target.failure for target in evidence.targets if target.failure]
    mismatches = [pair for failure in failures[:5] if (pair := _mismatch(failure))]
    places = {(t.place.path, t.place.line) for t in evidence.targets if t.place}
    suspected = {path for path, _ in evidence.line_scores}
    for failure in failures:
        places |= {(f.path, f.line) for f in failure.frames if f.in_project}
    texts: Counter[str] = Counter()
    expected = [repr(pair[1]) for pair in mismatches]
    for path, line in sorted(places):
        symbol = None if path in suspected else project.function_at(path, line)
        for node in ast.walk(symbol.node) if symbol else ():
            match node:
                case ast.Constant(value=str(text)):
                    texts[text] += 1
                case ast.Compare(comparators=[ast.Constant() | ast.UnaryOp() as value]):
                    expected.append(ast.unparse(value))
    texts.update(side for pair in mismatches for side in pair if isinstance(side, str))
    return Hints(
        failures[0].exception.rpartition(".")[2] if failures else "",
        any("NoneType" in failure.message for failure in failures),
        tuple(mismatches),
        tuple(dict.fromkeys(text for text in expected if len(text) <= 12))[:3],
        tuple(text for text, _ in texts.most_common(_MOST)),
    )


def _mismatch(failure: Failure) -> tuple[object, object] | None:
    if failure.comparison:
        sides = [failure.comparison.left, failure.comparison.right]
    elif match := _UNITTEST_COMPARISON.match(failure.message):
        sides = [match[1], match[2]]
    else:
        return None
    with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError):
        left, right = (ast.literal_eval(side.split(" ± ")[0]) for side in sides)
        return _narrow(left, right)
    return None


def _narrow(left: object, right: object) -> tuple[object, object]:
    if isinstance(left, dict) and isinstance(right, dict):
        return _narrow(list(left.items()), list(right.items()))
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        for first, second in zip(left, right, strict=False):
            if first != second:
                return _narrow(first, second)
    return left, right
