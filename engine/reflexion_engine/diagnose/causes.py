"""Groups failures by their likely cause, judged from how they fail."""

import re
from collections.abc import Hashable, Iterable

from reflexion_engine.code.project import Project
from reflexion_engine.workspace.node_ids import function_of
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import TestResult

_MISSING_NAME = re.compile(
    r"(?:has no attribute|cannot import name|No module named|unexpected keyword argument|^name)"
    r" '(?:[\w.]+\.)?(\w+)'"
)
_ABOUT_NAMES = ("AttributeError", "ImportError", "ModuleNotFoundError", "NameError", "TypeError")


def group_by_cause(project: Project, failures: Iterable[TestResult]) -> list[list[TestResult]]:
    """The failures, grouped by likely cause, in the order of each group's first."""
    groups: dict[Hashable, list[TestResult]] = {}
    for result in failures:
        groups.setdefault(cause_of(project, result), []).append(result)
    return list(groups.values())


def cause_of(project: Project, result: TestResult) -> Hashable:
    """A key that is equal for failures with the same likely cause.

    It is the name that is missing; else the line of source that raised; else the test function,
    since failed assertions look alike whatever their cause.
    """
    if name := missing_name(result):
        return name
    if failure := result.failure:
        for frame in reversed(failure.frames):
            if frame.in_project and not is_read_only(project, frame.path):
                return failure.exception, frame.path, frame.line
    return ("test", function_of(result.node_id))


def exception_of(result: TestResult | None) -> str | None:
    return result.failure.exception if result and result.failure else None


def missing_name(result: TestResult) -> str | None:
    """The name that the failure says does not exist, as after a rename."""
    failure = result.failure
    if failure is None or failure.exception not in _ABOUT_NAMES or "'NoneType'" in failure.message:
        return None
    match = _MISSING_NAME.search(failure.message.removeprefix(f"{failure.exception}: "))
    return match[1] if match else None
