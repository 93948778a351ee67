"""Which test files bear on a failure, judged from their text before any of them runs."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Sequence

from reflexion_engine.project import Project

_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")
_WORD = re.compile(rb"[A-Za-z_]\w{2,}")
_MOST_READ = 150


def related_files(project: Project, own: Sequence[str], names: Collection[str]) -> tuple[str, ...]:
    """The targets' own files, then other test files by the rare `names` that they mention."""
    others = [path for path in project.python_files if _TEST_FILE.search(path) and path not in own]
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
