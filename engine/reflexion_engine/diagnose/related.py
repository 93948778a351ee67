"""The tests that are most like a failing one."""

import math
from collections.abc import Mapping, Sequence

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.wording import rarity, terms


def tests_in(project: Project, files: Sequence[str]) -> dict[str, frozenset[str]]:
    """The node id and the terms of each test function that the files' text shows."""
    return {
        f"{path}::{symbol.name.replace('.', '::')}": terms(project.text_of(symbol))
        for path in files
        for symbol in project.symbols(path)
        if symbol.node.name.startswith("test") and not symbol.is_class and not symbol.nested
    }


def nearest_tests(tests: Mapping[str, frozenset[str]], target: frozenset[str]) -> list[str]:
    """The tests, those most like the target first, since their passing clears the most code."""
    weights = rarity(tests.values())

    def likeness(node_id: str) -> float:
        shared = sum(weights[term] for term in sorted(tests[node_id] & target))
        return shared / math.sqrt(len(tests[node_id]) + 1)

    return sorted(tests, key=likeness, reverse=True)
