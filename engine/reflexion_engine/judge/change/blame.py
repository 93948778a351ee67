"""What the old code proves to be the change's doing, and when it cannot be trusted to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from reflexion_engine.errors import CannotRun
from reflexion_engine.judge.change.complaints import where_it_failed
from reflexion_engine.judge.change.sides import Sides
from reflexion_engine.judge.suite.both_sides import BothSides
from reflexion_engine.judge.suite.comparison import Broken
from reflexion_engine.judge.suite.known import is_known
from reflexion_engine.judge.targets import describe, listed
from reflexion_engine.records import Doubt
from reflexion_engine.workspace.node_ids import covers
from reflexion_engine.workspace.old_side import built_since

_MOST_NAMED = 5
_PACKAGING = ("pyproject.toml", "setup.py", "setup.cfg")
_PROSE = ("README", "LICEN", "CHANGE", ".git")


def blamed(suite: BothSides) -> Broken:
    """The tests that the change breaks. Only a new test may be excused as a known failure."""
    known, new = suite.runs.environment.settings.known_failures, set(suite.changes.new_failures)
    # If the runner could not start at the base, no test is known to be new.
    is_unknown = not suite.before.collected and suite.before.ending != "finished"
    return {
        test: result
        for test, result in suite.regressions.items()
        if not (test in new and (is_unknown or is_known(test, known)))
    }


def regressions(suite: BothSides) -> Iterator[Doubt]:
    """The objections to what the change breaks, one for all tests that fail in the same words."""
    before, after, broken = suite.before, suite.after, blamed(suite)
    if after.failed_setup and before.collected:
        yield Doubt("regression", f"The change breaks the tests' set-up. {after.problem}")
        return
    if after.ending in ("aborted", "usage_error") and before.ending == "finished":
        said = " ".join((after.problem or "").split())
        yield Doubt("regression", f"The test run breaks off: {said}")
    alike: dict[object, list[str]] = defaultdict(list)
    for test, result in broken.items():
        alike[result.failure.message if result and result.failure else test].append(test)
    groups = list(alike.values())
    own_words = dict.fromkeys(suite.changes.new_failures, "is new, and fails") | suite.how_worse
    for test, *others in groups[:_MOST_NAMED]:
        more = f"; likewise {listed(others)}" if others else ""
        text = describe({test: broken[test]}, "fails now", own_words) + more
        yield Doubt("regression", text, *where_it_failed(broken[test]), test=test)
    if rest := [test for group in groups[_MOST_NAMED:] for test in group]:
        yield Doubt("regression", f"These fail too: {listed(rest)}.")
    if problem := suite.new_exit_problem:
        yield Doubt("regression", f"With the change, {problem}")


def unmet_names(suite: BothSides, named: Sequence[str], reported: set[str]) -> Iterator[Doubt]:
    """An objection for each test that the user named and that does not pass."""
    for name in named:
        own = [r for t, r in suite.after.results.items() if covers(name, t) or covers(t, name)]
        if not own and suite.after.ending != "finished":
            continue
        if not own and not any(covers(name, test) for test in suite.before.collected):
            raise CannotRun(f"There is no test {name}, with the change or without. Check its id.")
        failed = [result for result in own if result.outcome == "failed"]
        if failed or not any(result.outcome == "passed" for result in own):
            result = next(iter(failed or own), None)
            if (test := result.node_id if result else name) not in reported:
                text = describe({test: result}, "was named, and fails")
                yield Doubt("regression", text, *where_it_failed(result), test=test)


def why_unfaithful(
    suite: BothSides, sides: Sides, uncopied: Sequence[str], base: str | None
) -> str | None:
    """Why a test may fail on our old side although it passed for the user before the change."""
    if uncopied:
        return f"the old form of {uncopied[0]} could not be rebuilt"
    if sides.old.sandbox.reaches_services:
        return "both sides share your services, such as a database that the change has migrated"
    read = {each.path for run in (suite.before, suite.after) for each in run.all_readings}
    feeding = (path for path in sides.change.after if _may_feed_a_build(sides, path, read))
    if path := next(feeding, None):
        return f"both sides have today's packages and built files, which {path} may have changed"
    if built := built_since(sides.old, base, read):
        return f"both sides share files that git ignores, such as {built[0]}, which may be new"
    return None


def _may_feed_a_build(sides: Sides, path: str, read: set[str]) -> bool:
    """Whether the file can act only through a tool: it is not prose, and no test reads it."""
    name = path.rpartition("/")[2]
    if name in _PACKAGING or "requirements" in path:
        return True
    is_prose = name.endswith((".md", ".rst")) or name.startswith(_PROSE)
    return not (name.endswith(".py") or is_prose or path in read or path in sides.tests.after)
