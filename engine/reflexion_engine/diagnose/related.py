"""Which test files bear on a failure, judged from their text before any of them runs."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.wording import rarity, terms
from reflexion_engine.workspace.scope import is_test_file

_WORD = re.compile(rb"[A-Za-z_]\w{2,}")
_MOST_READ = 150


def related_files(project: Project, own: Sequence[str], names: Collection[str]) -> tuple[str, ...]:
    """The targets' own files, then other test files by the rare `names` that they mention."""
    others = [
        path
        for path in project.python_files
        if "test" in path and path not in own and is_test_file(project, path)
    ]
    others.sort(key=lambda path: -len(posixpath.commonpath([path, own[0]])))
    wanted = {name.encode() for name in names}
    mentions = {
        path: wanted.intersection(_WORD.findall(project.files[path]))
        for path in others[:_MOST_READ]
    }
    spread = Counter(name for found in mentions.values() for name in found)

    def relevance(path: str) -> float:
        return sum(math.log(1 + len(mentions) / spread[name]) for name in mentions[path])

    return (*own, *sorted(filter(mentions.get, mentions), key=relevance, reverse=True))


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
