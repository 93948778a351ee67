"""Whether tests pass only because `prepare` rewrites what the change would commit."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from reflexion_engine.judge.change.complaints import Complaint, where_it_failed
from reflexion_engine.judge.change.green import red_tests
from reflexion_engine.judge.change.old_tests import OldTests
from reflexion_engine.judge.suite.known import is_known
from reflexion_engine.judge.targets import listed
from reflexion_engine.records import DoubtKind
from reflexion_engine.workspace.scope import configures_tests
from reflexion_engine.workspace.suite import as_user
from reflexion_sandbox.request import RunRequest


def excused_by_prepare(old_tests: OldTests) -> Iterator[Complaint]:
    """The tests that fail once the files that `prepare` newly writes stay as the tree holds them.

    Rewriting a test, its configuration or a changed file silences them. Any other file of the tree
    may be generated code that was not committed, which is a doubt unless the base generates it too.
    """
    sides = old_tests.sides
    held = sides.new.project.files
    written = old_tests.suite.after.written_by_prepare
    if not (paths := {path for path in written if path in held or configures_tests(path)}):
        return
    # The old side's run may be a stored one, which does not say.
    at_base = old_tests.suite.runs.run(RunRequest(collect_only=True))
    must_stand = {
        path
        for path in paths - at_base.written_by_prepare
        if configures_tests(path) or path in sides.change.after or sides.belongs_to_tests(path)
    }
    silenced = list(_failing_without(old_tests, must_stand, "silenced"))
    yield from silenced
    if not silenced:
        others = paths - must_stand - at_base.made_by_prepare
        yield from _failing_without(old_tests, others, "generated_file")


def _failing_without(
    old_tests: OldTests, files: Iterable[str], kind: DoubtKind
) -> Iterator[Complaint]:
    sides, after = old_tests.sides, old_tests.suite.after
    if not (paths := tuple(sorted(files))):
        return
    request = replace(as_user(sides.new), unprepared=paths)
    report = old_tests.new_runs.run(request, is_patient=True)
    known, red_anyway = sides.new.settings.known_failures, set(red_tests(after))
    red = [t for t in red_tests(report) if t not in red_anyway and not is_known(t, known)]
    again = red_tests(old_tests.new_runs.run(request, is_patient=True)) if red else []
    what = (
        f"fails with the change as it is, and is hidden by what `prepare` does to {listed(paths)}"
    )
    for test in (test for test in red if test in again):
        yield Complaint(kind, test, what, where_it_failed(report.results[test]))
