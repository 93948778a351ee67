"""The guards on a change of any size.

They were made for a repair: a few lines that turn a failing test green. In a feature, a new table
or special case is what the tests asked for, so there only what a guard is sure of counts, and
mostly as a doubt.
"""

from dataclasses import dataclass

from reflexion_engine.code.python_file import Symbol
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.judge.change.sides import Sides
from reflexion_engine.judge.guards.files import file_doubt
from reflexion_engine.judge.guards.inspection import Guards
from reflexion_engine.judge.guards.versions import Topic
from reflexion_engine.patch import Patch
from reflexion_engine.records import Doubt
from reflexion_engine.workspace.node_ids import function_of
from reflexion_sandbox.report import TestResult

_MOST_LINES_OF_A_REPAIR = 40
_MOST_TESTS_FOR_A_FEATURE = 4
_MOST_DOUBTS = 3


@dataclass(frozen=True)
class Guarded:
    objections: list[Doubt]
    doubts: list[Doubt]
    is_repair: bool


def guard(
    sides: Sides, mended: list[TestResult], others: list[TestResult], crashed: bool
) -> Guarded:
    """`mended` are old failures that the change ends. `others` are of new tests on the old code,
    and of tests that still fail. `crashed` says that the process ended during a test."""
    is_small = sum(len(c.added_lines) for c in sides.code.changes) <= _MOST_LINES_OF_A_REPAIR
    is_repair = is_small and bool(mended)
    # Whatever mends a test is read, wherever it lies.
    whole = Patch(tuple(change for change in sides.source.changes if change.after))
    objections: dict[object, Doubt] = {}
    doubts: dict[object, Doubt] = {}
    for failures in [group for group in (mended, others) if group] or [[]]:
        is_mending = bool(mended) and failures is mended
        guards = _guards(sides, failures, None if is_small else _MOST_TESTS_FOR_A_FEATURE)
        for sign in guards.findings(whole if is_mending else sides.code):
            doubt, is_sure = sign.doubt, sign.is_sure
            function = sides.new.project.function_at(doubt.file or "", doubt.line or 0)
            place = doubt.file, function.name if function else doubt.line
            signs_of_a_repair = is_small + is_mending + _is_old(sides, function)
            is_aimed = bool(failures) and signs_of_a_repair >= 2
            # A new file may be an honest plugin.
            meddles = sign.topic is Topic.TEST_RUNNER and doubt.file in sides.old.project.files
            ends_the_run = crashed and sign.topic is Topic.EXIT
            if is_sure and (is_aimed or (meddles and is_small) or ends_the_run):
                objections.setdefault(place, doubt)
            elif is_sure or (is_repair and is_mending):
                doubts.setdefault(place, doubt)
    found = [doubt for place, doubt in doubts.items() if place not in objections]
    if is_repair:
        edited = (change for change in whole.changes if change.before is not None)
        found += filter(None, (file_doubt(change, sides.old.project) for change in edited))
    return Guarded(list(objections.values())[:_MOST_DOUBTS], found[:_MOST_DOUBTS], is_repair)


def _guards(sides: Sides, failures: list[TestResult], most: int | None) -> Guards:
    functions = list(dict.fromkeys(function_of(result.node_id) for result in failures))[:most]
    known = {r.node_id: r for r in failures if function_of(r.node_id) in functions}
    targets = tuple(r for r in failures if function_of(r.node_id) == functions[0])
    evidence = Evidence(targets, baseline=known)
    return Guards(sides.new_tests.project, evidence, sides.old.settings, contained=True)


def _is_old(sides: Sides, function: Symbol | None) -> bool:
    old = sides.old.project.symbols(function.path) if function else ()
    return any(function and symbol.name == function.name for symbol in old)
