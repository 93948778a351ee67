"""The parts of a pytest node id. A case's id, in brackets, may hold any text."""

from collections.abc import Iterable, Sequence

from reflexion_sandbox.report import RunReport, TestResult


def file_of(node_id: str) -> str:
    return node_id.partition("::")[0]


def function_of(node_id: str) -> str:
    """The id without its case."""
    file, separator, rest = node_id.partition("::")
    return file + separator + rest.partition("[")[0]


def covers(selector: str, node_id: str) -> bool:
    """Whether the selector includes the node. A conftest.py selects the tests below it."""
    if selector.rpartition("/")[2] == "conftest.py":
        return node_id.startswith(selector.removesuffix("conftest.py"))
    prefixes = (f"{selector}::", f"{selector}[", f"{selector}/")
    return selector in (".", node_id) or node_id.startswith(prefixes)


def narrowed(failing: Iterable[str], asked: Sequence[str]) -> tuple[str, ...]:
    """The failing ids, with a file that fails to collect replaced by its tests that were named."""
    selectors: list[str] = []
    for node_id in failing:
        is_whole = any(covers(selector, node_id) for selector in asked)
        parts = [selector for selector in asked if not is_whole and covers(node_id, selector)]
        selectors += parts or [node_id]
    return tuple(dict.fromkeys(selectors))


def results_for(failing: str, asked: Sequence[str], report: RunReport) -> list[TestResult]:
    if failing in report.results:
        return [report.results[failing]]
    selectors = narrowed([failing], asked)
    return [r for test, r in report.results.items() if any(covers(s, test) for s in selectors)]
