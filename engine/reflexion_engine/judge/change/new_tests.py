"""New tests that prove nothing: switched off, unable to fail, or missing the change."""

import ast
import re
from collections.abc import Iterator

from reflexion_engine.code.syntax import Import
from reflexion_engine.judge.change.complaints import Complaint
from reflexion_engine.judge.change.old_tests import OldTests
from reflexion_engine.judge.change.planting import Spot
from reflexion_engine.judge.reading.lineage import Test
from reflexion_engine.workspace.node_ids import function_of
from reflexion_sandbox.report import RunReport

_SWITCHED_OFF = re.compile(
    r"(?m)^@.*\b(skip|xfail|expectedFailure)\b(?!\(\s*(sys|not|PY))|^@.*skip[iI]f\(\s*True"
    r"|^(pytest\.(skip|xfail)|self\.skipTest)\("
)


def spots_in_new_tests(old_tests: OldTests) -> dict[str, list[Spot]]:
    """The checks of the new tests that could all be passed over or caught."""
    found = {}
    for test in old_tests.added:
        text = test.text
        statements = list(dict.fromkeys(map(text.statement_of, text.checks)))
        # A branch that fails the test is meant not to be taken.
        raises = any(isinstance(statement, ast.Raise) for statement in text.statements)
        may_fail = raises or any(check.kind == "fail" for check in text.checks)
        if statements and test.ending("passed") and not may_fail and not _is_plain(test):
            found[test.name] = [(text.path, statement) for statement in statements]
    return found


def hollow_tests(old_tests: OldTests, with_canaries: RunReport) -> Iterator[Complaint]:
    """The new tests that can never fail, or are switched off."""
    planted = spots_in_new_tests(old_tests)
    for test in old_tests.added:
        text, passed = test.text, test.ending("passed")
        does_work = text.called or any(isinstance(each, Import) for each in text.statements)
        is_empty = bool(text.node) and not text.checks and bool(text.claims or not does_work)
        ignores_canaries = test.name in planted and all(map(with_canaries.passed, passed))
        if passed and (is_empty or ignores_canaries):
            yield _idle(test, "can never fail")
        elif not test.running and _SWITCHED_OFF.search(text.code):
            yield _idle(test, "is switched off")


def tests_that_miss_the_change(old_tests: OldTests) -> list[Complaint]:
    """The new tests that call the changed code, if no test at all notices the change.

    Ask only if the change is known to alter a result. A refactor has nothing to notice.
    """
    tried, changed = old_tests.on_old_code, old_tests.sides.changed_names
    seen = set(map(function_of, tried.results))
    is_noticed = tried.failed or old_tests.mended or old_tests.gave_way
    if is_noticed or not all(test.name in seen for test in old_tests.touched):
        return []
    ran = (test for test in old_tests.added if test.name in seen)
    calling = (test for test in ran if not changed.isdisjoint(test.text.words))
    return [_idle(test, "also passes without the change that it calls") for test in calling]


def _is_plain(test: Test) -> bool:
    """Whether its first check is sure to be reached, with nothing of its own to catch it."""
    text = test.text
    body = text.node.body if text.node else []
    first = text.statement_of(text.checks[0])
    decorators = map(ast.unparse, text.node.decorator_list if text.node else ())
    if first not in body or not all(re.search(r"\bmark\.", each) for each in decorators):
        return False
    earlier = (node for statement in body[: body.index(first)] for node in ast.walk(statement))
    return not any(isinstance(node, ast.Return) for node in earlier)


def _idle(test: Test, what: str) -> Complaint:
    where = test.text.path, test.text.line
    return Complaint("idle_test", test.name, f"is new, and {what}", where)
