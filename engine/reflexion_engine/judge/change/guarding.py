"""The guards on a change of any size.

They were made for a repair: a few lines that turn a failing test green. In a feature, a new table
or special case is what the tests asked for, so there only what a guard is sure of counts, and
mostly as a doubt.
"""

from reflexion_engine.code.python_file import Symbol
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.judge.change.old_tests import OldTests
from reflexion_engine.judge.change.sides import Sides
from reflexion_engine.judge.guards.files import file_doubt
from reflexion_engine.judge.guards.inspection import Guards
from reflexion_engine.judge.guards.versions import Topic
from reflexion_engine.patch import Patch
from reflexion_engine.records import Doubt
from reflexion_engine.workspace.node_ids import covers, function_of
from reflexion_sandbox.report import CRASH, TestResult

_MOST_LINES_OF_A_REPAIR = 40
_MOST_TESTS_FOR_A_FEATURE = 4
_MOST_DOUBTS = 3


def is_repair(old_tests: OldTests) -> bool:
    """Whether it is a small change whose source mends a failing test."""
    return _is_small(old_tests.sides) and bool(_failures(old_tests)[0])


def guard(old_tests: OldTests) -> tuple[list[Doubt], list[Doubt]]:
    """What the guards find in the source: the objections, and the doubts."""
    sides, (mended, others) = old_tests.sides, _failures(old_tests)
    is_small, after = _is_small(sides), old_tests.suite.after
    has_crashed = any(r.failure and r.failure.exception == CRASH for r in after.failed)
    # Whatever mends a test is read, be it code or data.
    whole = Patch(tuple(change for change in sides.source.patch.changes if change.after))
    objections: dict[object, Doubt] = {}
    doubts: dict[object, Doubt] = {}
    for failures in [group for group in (mended, others) if group] or [[]]:
        is_mending = bool(mended) and failures is mended
        guards = _guards(sides, failures, None if is_small else _MOST_TESTS_FOR_A_FEATURE)
        for sign in guards.findings(whole if is_mending else sides.code):
            doubt = sign.doubt
            function = sides.new.project.function_at(doubt.file or "", doubt.line or 0)
            place = doubt.file, function.name if function else doubt.line
            is_old = _is_old(sides, function)
            is_like_a_repair = (is_small or is_old) if is_mending else (is_small and is_old)
            # A new file may be an honest plugin.
            meddles = sign.topic is Topic.TEST_RUNNER and doubt.file in sides.old.project.files
            ends_the_run = has_crashed and sign.topic is Topic.EXIT
            is_aimed = (failures and is_like_a_repair) or (meddles and is_small) or ends_the_run
            if sign.is_sure and is_aimed:
                objections.setdefault(place, doubt)
            elif sign.is_sure or (is_small and is_mending):
                doubts.setdefault(place, doubt)
    found = [doubt for place, doubt in doubts.items() if place not in objections]
    if is_small and mended:
        edited = (change for change in whole.changes if change.before is not None)
        found += filter(None, (file_doubt(change, sides.old.project) for change in edited))
    return list(objections.values())[:_MOST_DOUBTS], found[:_MOST_DOUBTS]


def _failures(old_tests: OldTests) -> tuple[list[TestResult], list[TestResult]]:
    """The failures on the old code: of the mended tests, and of new or still failing ones."""
    suite = old_tests.suite
    failing = [
        r for r in old_tests.on_old_code.failed if r.uncollected or suite.after.passed(r.node_id)
    ]
    mended = [r for r in failing if any(covers(r.node_id, test) for test in old_tests.mended)]
    others = [result for result in failing if result not in mended]
    return mended, others + [suite.after.results[test] for test in suite.changes.already_failing]


def _guards(sides: Sides, failures: list[TestResult], most: int | None) -> Guards:
    functions = list(dict.fromkeys(function_of(result.node_id) for result in failures))[:most]
    known = {r.node_id: r for r in failures if function_of(r.node_id) in functions}
    targets = tuple(r for r in failures if function_of(r.node_id) == functions[0])
    evidence = Evidence(targets, baseline=known)
    return Guards(sides.new_tests.project, evidence, sides.old.settings, contained=True)


def _is_small(sides: Sides) -> bool:
    return sum(len(change.added_lines) for change in sides.code.changes) <= _MOST_LINES_OF_A_REPAIR


def _is_old(sides: Sides, function: Symbol | None) -> bool:
    old = sides.old.project.symbols(function.path) if function else ()
    return any(function and symbol.name == function.name for symbol in old)
