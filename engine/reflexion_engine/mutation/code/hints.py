"""Texts that the failing tests suggest."""

import ast
from collections import Counter
from dataclasses import dataclass

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.evidence import Evidence

_MOST = 200


@dataclass(frozen=True)
class Hints:
    texts: tuple[str, ...] = ()
    """The strings in the failing tests, the most frequent first."""


def read_hints(project: Project, evidence: Evidence) -> Hints:
    places = {(t.place.path, t.place.line) for t in evidence.targets if t.place}
    for failure in filter(None, (target.failure for target in evidence.targets)):
        places |= {(frame.path, frame.line) for frame in failure.frames if frame.in_project}
    suspected = {path for path, _ in evidence.line_scores}
    texts: Counter[str] = Counter()
    for path, line in sorted(places):
        symbol = None if path in suspected else project.function_at(path, line)
        for node in ast.walk(symbol.node) if symbol else ():
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                texts[node.value] += 1
    return Hints(tuple(text for text, _ in texts.most_common(_MOST)))
