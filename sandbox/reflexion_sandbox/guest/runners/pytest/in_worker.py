"""The plugin for pytest-xdist's workers, which notes the tests that they find.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

from typing import Any

from ...watching.logs import Log
from .selection import node_id

FOUND_LOG = Log("found")


def pytest_itemcollected(item: Any) -> None:
    if getattr(item.config, "workerinput", {}).get("workerid") == "gw0":
        FOUND_LOG.append(node_id(item))
