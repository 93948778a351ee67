"""The red tests that the setting `known_failures` excuses."""

import re
from collections.abc import Sequence

from reflexion_engine.workspace.node_ids import covers


def is_known(test: str, known_failures: Sequence[str]) -> bool:
    """A name stands for all that it holds, and `*` for any text. Brackets mean themselves."""
    for name in known_failures:
        name = (
            name.replace("\\", "/", name.partition("::")[0].count("\\"))
            .removeprefix("./")
            .rstrip("/")
        )
        pattern = ".*".join(map(re.escape, name.split("*")))
        if covers(name, test) or any(
            re.fullmatch(pattern, each, re.DOTALL) for each in (test, f"{test}::")
        ):
            return True
    return False
