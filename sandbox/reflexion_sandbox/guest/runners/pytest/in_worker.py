"""The plugin for pytest-xdist's workers, which notes the tests that they find and how they fail.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

from typing import Any, Iterator

import pytest

from ...reporting import failures
from ...watching.logs import Log
from ...wire import decode, encode
from ...wire.results import Failure
from .selection import node_id

FOUND_LOG = Log("found")


def pytest_itemcollected(item: Any) -> None:
    if getattr(item.config, "workerinput", {}).get("workerid") == "gw0":
        FOUND_LOG.append(node_id(item))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Iterator[None]:
    outcome: Any = yield
    if call.excinfo and not outcome.excinfo and hasattr(item.config, "workerinput"):
        report = outcome.get_result()
        if report.failed:
            report.reflexion_failure = encode(
                failures.from_exception(call.excinfo.value, call.when)
            )


def failure_of(report: Any) -> Failure | None:
    """The failure that a worker sent along with its report."""
    failure = decode(getattr(report, "reflexion_failure", b"null"))
    return failure if isinstance(failure, Failure) else None
