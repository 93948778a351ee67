"""The plugin for pytest-xdist's workers, which notes the tests that they find.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

from typing import Any

from ...loading.modules import LOADED_LOG
from ...watching.subprocesses import append
from .selection import node_id

FOUND_LOG = f"{LOADED_LOG}-found"


def pytest_itemcollected(item: Any) -> None:
    if getattr(item.config, "workerinput", {}).get("workerid") == "gw0":
        append(FOUND_LOG, node_id(item))
