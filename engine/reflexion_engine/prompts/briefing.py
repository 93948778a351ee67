"""The part that every prompt repeats: what a person would look at first."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.causes import group_by_cause, missing_name
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.diagnose.localise import MODULE
from reflexion_engine.diagnose.mentions import Mentions
from reflexion_engine.diagnose.neighbours import uses_of
from reflexion_engine.diagnose.wording import terms
from reflexion_engine.hiding.redactor import Redactor
from reflexion_engine.judge.goal import FIX, Goal
from reflexion_engine.patch import Patch
from reflexion_engine.prompts.changes import fitted_diff
from reflexion_engine.prompts.excerpt import Excerpt
from reflexion_engine.prompts.failure import describe_failure, describe_values, headline, steady
from reflexion_engine.prompts.hiding import (
    HiddenProject,
    hidden_evidence,
    hidden_patch,
    hidden_result,
    may_show,
)
from reflexion_engine.prompts.specification import specification
from reflexion_engine.prompts.suspects import LEADING_SUSPECTS, suspect_code
from reflexion_engine.records import Cause
from reflexion_engine.workspace.history import RecentChanges
from reflexion_engine.workspace.node_ids import function_of
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import TestResult
from reflexion_sandbox.secrets import clip

_LONGEST_BRIEFING = 24_000
"""The most characters, however large the window. More is better looked up than sent."""
_WHOLE_WINDOW = 14_000
"""The room up to which the briefing takes all of it. Past it, half is left for look-ups."""
# The most of the room that each section may take. The suspects' code gets all that is left.
_SHARES = {
    "task": 1 / 6,  # with the user's hint and lessons
    "failure": 1 / 6,
    "test": 1 / 4,  # the specification
    "others": 1 / 7,  # a line for each cause, so that one patch can mend several
    "changes": 1 / 6,  # a test that has just begun to fail usually does so for these
    "fixed": 1 / 12,  # the code shows these already, so a reminder will do
    "causes": 1 / 6,
    "uses": 1 / 5,  # after a rename, every use needs the same edit
    "data": 1 / 5,  # a template's lines are not traced, so it comes whole if it can
    "calls": 1 / 30,
    "outline": 1 / 50,  # names to look up
}
_LONGEST_FAILURE = 3500
_MOST_CALLS = 6
_MOST_SOUGHT = 50
_MOST_DATA_FILES = 12
_MOST_NAMED = 3
_MOST_CAUSES = 40


@dataclass(frozen=True)
class Background:
    """What else the run knows, beside the evidence on one failure."""

    advice: Sequence[str] = ()
    failures: Sequence[TestResult] = ()
    changes: RecentChanges = field(default_factory=RecentChanges)
    fixed: Patch = field(default_factory=Patch)
    goal: Goal = FIX
    causes: Sequence[Cause] = ()


class Briefing:
    """The account of one failure that opens every prompt. Call it with the room that it has."""

    def __init__(
        self, project: Project, evidence: Evidence, background: Background, redactor: Redactor
    ) -> None:
        self._redactor = redactor
        self._project = HiddenProject(project, redactor)
        self.evidence = hidden_evidence(evidence, project, redactor)
        """The evidence, with its secrets hidden."""
        self._background = background
        self._target = self.evidence.targets[0]
        self._mentions = Mentions.of(project, evidence.targets)
        siblings = (evidence.baseline[sibling] for sibling in evidence.siblings)
        failures = (*evidence.targets, *siblings, *evidence.companions, *background.failures)
        self._by_cause = group_by_cause(project, {it.node_id: it for it in failures}.values())

    def __call__(self, room: int) -> str:
        room = min(room, max(room // 2, _WHOLE_WINDOW), _LONGEST_BRIEFING)
        most = {section: int(room * share) for section, share in _SHARES.items()}
        failure = describe_failure(self._target, min(most["failure"], _LONGEST_FAILURE))
        opening = _join(self._task(most["task"]), f"# Failure\n{failure}", self._test(most["test"]))
        # Together these leave the code at least a third of the room.
        spare = room * 2 // 3 - len(opening)
        extras = {}
        for name, section in {
            "causes": self._causes,
            "uses": self._uses,
            "data": self._data,
            "changes": self._changes,
            "others": self._others,
            "calls": self._calls,
            "fixed": self._fixed,
        }.items():
            extras[name] = section(min(most[name], spare)) if spare > 150 else ""
            spare -= len(extras[name])
        legend = " (> marks the lines that the failing test ran)" if self._target.lines else ""
        heading = f"# Suspect code{legend}\n"
        left = room - len(_join(opening, heading, *extras.values())) - most["outline"] - 4
        code = suspect_code(self._project, self.evidence, self._mentions, left)
        return _join(
            opening,
            *(extras[name] for name in ("causes", "others", "changes", "fixed")),
            f"{heading}{code}" if str(code) else "",
            *(extras[name] for name in ("data", "uses", "calls")),
            self._outline(code, most["outline"]),
        )

    def _task(self, room: int) -> str:
        test = clip(self._target.node_id, 300)
        lines = [f"# Task\n{self._background.goal.task}: {test}"]
        lines += self._background.advice
        if (prelude := self.evidence.prelude) and not self._background.causes:
            lines.append(f"It fails like this only after these have run: {', '.join(prelude[-3:])}")
        return clip("\n".join(lines), room)

    def _test(self, room: int) -> str:
        # Failing tests of the same cause or code are the rest of the specification.
        alike = (*self._by_cause[0], *self.evidence.companions)
        proved = [test for cause in self._background.causes for test in cause.tests]
        earlier = map(self.evidence.baseline.get, (proved or self.evidence.prelude)[-_MOST_NAMED:])
        results = [self._target, *filter(None, earlier), *alike[:_MOST_CAUSES]]
        by_function = {function_of(result.node_id): result for result in reversed(results)}
        distinct = [it for it in results if by_function[function_of(it.node_id)] is it]
        excerpt = specification(self._project, distinct, room - 35)
        return f"# The tests\n{excerpt}" if str(excerpt) else ""

    def _causes(self, room: int) -> str:
        lines = []
        for cause in self._background.causes:
            lines.append(self._redactor.hide(cause.text))
            if cause.diff and cause.file and may_show(self._project, cause.file):
                lines.append(self._redactor.hide(cause.diff.rstrip(), cause.file))
            if cause.kind in ("polluted", "hash_seed", "chance"):
                lines.append("Remove that cause. A sleep or a retry is no fix.")
        return clip("\n".join(["# Cause, proved by experiment", *lines]), room) if lines else ""

    def _others(self, room: int) -> str:
        own, *groups = self._by_cause
        lines = []
        if alike := own[1:]:
            lines.append(f"{len(alike)} more, likely for the same cause, such as:")
            # Cases of one test differ in their values, which are worth seeing. Crashes do not.
            named = {headline(r): r for r in reversed(alike[:_MOST_CAUSES])}
            lines += [f"- {self._in_a_line(r)}" for r in [*named.values()][::-1][:_MOST_NAMED]]
        if groups:
            lines.append(
                f"{sum(map(len, groups))} more, by cause. Mend those whose fix you can see too: "
                "a patch that mends some tests and breaks none is kept, and the rest get a turn."
            )
        for group in groups[:_MOST_CAUSES]:
            count = f"{len(group)} like " if len(group) > 1 else ""
            lines.append(f"- {count}{self._in_a_line(group[0])}")
        return _section("# Other failing tests", lines, room)

    def _in_a_line(self, result: TestResult) -> str:
        result = hidden_result(result, self._redactor)
        frames = [f for f in result.failure.frames if f.in_project] if result.failure else []
        place = ""
        for frame in frames[-1:]:
            is_test = is_read_only(self._project, frame.path)
            source = clip(" ".join(frame.source.split()), 100)
            place = f" (at `{source}`)" if is_test else f" (at {frame.path}:{frame.line})"
        said, sides = headline(result, 140), result.failure and result.failure.comparison
        if sides and " " not in said:  # A helper's bare assert gives no values of its own.
            said += f": {clip(sides.left, 60)} {sides.operator} {clip(sides.right, 60)}"
        return f"{clip(result.node_id, 130)}: {said}{place}"

    def _changes(self, room: int) -> str:
        changes = self._background.changes
        leading = self.evidence.suspects[:LEADING_SUSPECTS]
        places = [(suspect.file, suspect.line) for suspect in leading]
        for change in changes.patch.changes:
            ran = self._target.lines.get(change.path, frozenset()).intersection(change.added_lines)
            places += [(change.path, line) for line in sorted(ran)]
        lines = ("".join(self._project.lines(path)[n - 1 : n]).strip() for path, n in places)
        names = sorted(self._mentions.names, key=lambda name: (-len(name), name))
        texts = [
            missing_name(self._target),
            *islice(lines, _MOST_SOUGHT),
            *names[:_MOST_SOUGHT],
        ]
        removed = [clip(f"Deleted: {', '.join(changes.deleted)}", 300)] if changes.deleted else []
        shown = Patch(tuple(c for c in changes.patch.changes if may_show(self._project, c.path)))
        diff = fitted_diff(hidden_patch(shown, self._redactor), [*filter(None, texts)], room - 150)
        what = "The last commit" if changes.is_committed else "The user's uncommitted changes"
        body = "\n".join(filter(None, [*removed, diff]))
        return f"# {what} (already in the code)\n{body}" if body else ""

    def _fixed(self, room: int) -> str:
        fixed = self._background.fixed
        if not fixed:
            return ""
        diff = fitted_diff(hidden_patch(fixed, self._redactor), (), room - 80)
        return f"# Changed so far in this run (already in the code)\n{diff}"

    def _uses(self, room: int) -> str:
        name = missing_name(self._target)
        with_tests = self._background.goal.ports_tests
        uses = uses_of(self._project, name, with_tests=with_tests) if name else []
        files = dict.fromkeys(path for path, _ in uses)
        if len(uses) < 2:
            return ""
        # The first use in each file comes before the second in any.
        firsts = {next(use for use in uses if use[0] == path) for path in files}
        lines = (
            f"{path}:{line}: {clip(self._project.lines(path)[line - 1].strip(), 160)}"
            for path, line in sorted(uses, key=lambda use: use not in firsts)
        )
        heading = f"# Where the code says `{name}` (lines: {len(uses)}, files: {len(files)})"
        return _section(heading, lines, room)

    def _data(self, room: int) -> str:
        project, wording = self._project, self._mentions.wording
        paths = [path for path in self.evidence.read_files if may_show(project, path)]
        paths.sort(key=lambda path: -len(terms(path) & wording))
        excerpt = Excerpt(project, {}, room - 200)
        frames = self._target.failure.frames if self._target.failure else ()
        for number, path in enumerate(paths[:_MOST_DATA_FILES]):
            lines = project.lines(path)
            most = excerpt.room if number == len(paths) - 1 else excerpt.room * 2 // 3
            if not excerpt.add(path, range(1, len(lines) + 1), most):
                alike = sorted(
                    range(len(lines[:5000])), key=lambda n: -len(terms(lines[n]) & wording)
                )
                focus = [f.line for f in frames if f.path == path] + [n + 1 for n in alike[:3]]
                near = {line + step for line in focus for step in range(-8, 9)}
                excerpt.add_nearest(path, near, focus, most // 2)
        unseen = [path for path in paths if not excerpt.shows(path)]
        more = clip(f"Also read: {', '.join(unseen)}", 130) if unseen else ""
        body = "\n".join(filter(None, (str(excerpt), more)))
        return (
            f"# Other files that the failing test read, which you may edit\n{body}" if body else ""
        )

    def _calls(self, room: int) -> str:
        leading = {(s.file, s.function) for s in self.evidence.suspects[:LEADING_SUSPECTS]}
        lines: dict[str, None] = {}
        for call in reversed(self._target.calls):
            function = self._project.function_at(call.path, call.line)
            # The traceback shows the calls that raised.
            is_news = call.result is not None and not call.function.startswith(("<", "__init__"))
            if function and (call.path, function.name) in leading and is_news:
                arguments, result = describe_values(call.arguments, 220), call.result or ""
                lines[f"{call.function}({arguments}) returned {clip(steady(result), 120)}"] = None
        return _section("# Calls of the suspects, the last first", [*lines][:_MOST_CALLS], room)

    def _outline(self, code: Excerpt, room: int) -> str:
        unseen: dict[str, list[str]] = defaultdict(list)
        for suspect in self.evidence.suspects:
            if suspect.function != MODULE and not code.shows(suspect.file, suspect.line):
                unseen[suspect.file].append(suspect.function)
        lines = (clip(f"{path}: {', '.join(names)}", room // 2) for path, names in unseen.items())
        return _section("# Other suspects, not shown", lines, room)


def _section(heading: str, lines: Iterable[str], room: int) -> str:
    """A heading, with as many of the first lines as fit."""
    text, rows = heading, list(lines)
    for shown, line in enumerate(rows):
        if len(text) + len(line) + 20 > room:
            return f"{text}\n... and {len(rows) - shown} more" if shown else ""
        text += f"\n{line}"
    return "" if text == heading else text


def _join(*sections: str) -> str:
    return "\n\n".join(section for section in sections if section)
