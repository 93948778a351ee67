"""Finds the commit, or the uncommitted edit, that broke a test."""

import random
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import Literal

from reflexion_engine.causes.commands import command_for
from reflexion_engine.causes.experiments import Conditions, Experiments, fewest, symptom
from reflexion_engine.causes.hunks import Piece, Reversal
from reflexion_engine.hiding.private_files import is_private
from reflexion_engine.records import Cause
from reflexion_engine.workspace.node_ids import file_of
from reflexion_engine.workspace.past import TODAY, Past
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.errors import SandboxError
from reflexion_sandbox.report import TestResult
from reflexion_sandbox.request import Files
from reflexion_sandbox.secrets import clip

_MOST_SKIPS_IN_A_ROW = 10
_MOST_LATER_COMMITS = 8
_LONGEST_DIFF = 3000

Verdict = Literal["good", "bad", "skip"]
Learner = Callable[[Mapping[str, bytes]], None]
"""Hears of old files before any of their text is quoted, so that their secrets can be hidden."""


class Bisection:
    """The search through one line of history, with today's tests or with those of each commit."""

    def __init__(
        self, lab: Experiments, past: Past, learn: Learner, keeps_tests: bool = True
    ) -> None:
        self._lab = lab
        self._past = past
        self._learn = learn
        self._keeps_tests = keeps_tests
        self.verdicts: dict[str, Verdict] = {TODAY: "bad"}

    def likely_revisions(self) -> list[str]:
        """Revisions at growing distances, first those just before a change to what the test ran."""
        history = self._past.history()
        return [
            *history[1:2],
            *_at_growing_distances(self._nearby()),
            *_at_growing_distances(history),
        ]

    def all_revisions(self) -> list[str]:
        """The test may have passed only for a short while."""
        return [*self._nearby(), *self._past.history()]

    def find(self, revisions: Iterable[str], seconds: float) -> list[Cause]:
        """The causes, if the test passes at one of these revisions that is reached in time."""
        deadline = time.monotonic() + seconds
        in_time = (revision for revision in revisions if time.monotonic() < deadline)
        if (good := self._first_good(in_time)) is None:
            return []
        history = self._past.history()
        gap = self._bisect(history, good)
        # It may have been mended since, and broken again.
        while good := self._first_good(self._later_changes(history, gap)):
            gap = self._bisect(history, good)
        return self._narrowed(self._inside_merge(gap))

    def _nearby(self) -> list[str]:
        seen = self._lab.seen
        frames = seen.failure.frames if seen.failure else ()
        paths = {*seen.lines, *(it.path for it in seen.readings)}
        paths.update(frame.path for frame in frames if frame.in_project)
        changes = self._past.commits_to(filter(self._goes_back, paths))
        return [parent for commit in changes for parent in self._past.parents(commit)[:1]]

    def _later_changes(self, history: Sequence[str], gap: Sequence[str]) -> list[str]:
        later = set(history[: history.index(gap[0])])
        changes = self._past.commits_to(self._reversal(gap).paths)
        return [commit for commit in changes if commit in later][-_MOST_LATER_COMMITS:]

    def _first_good(self, revisions: Iterable[str]) -> str | None:
        return next((it for it in revisions if self._judge(it) == "good"), None)

    def _bisect(self, history: Sequence[str], passing: str) -> Sequence[str]:
        """A bad revision, those before it that cannot be judged, and the good one before them."""
        good, skips = history.index(passing), 0
        bad = max(index for index in range(good) if self.verdicts.get(history[index]) == "bad")
        while skips < _MOST_SKIPS_IN_A_ROW:
            open_ = [i for i in range(bad + 1, good) if self.verdicts.get(history[i]) != "skip"]
            if not open_:
                break
            # The neighbours of a revision that cannot run mostly cannot either.
            middle = random.Random(skips).choice(open_) if skips else open_[len(open_) // 2]
            verdict = self._judge(history[middle])
            skips = skips + 1 if verdict == "skip" else 0
            good = middle if verdict == "good" else good
            bad = middle if verdict == "bad" else bad
        return history[bad : good + 1]

    def _inside_merge(self, gap: Sequence[str]) -> Sequence[str]:
        """The gap in a branch that was merged within this one, if the test was broken there."""
        for merged in (parent for it in gap[:-1] for parent in self._past.parents(it)[1:]):
            if self._judge(merged) == "bad":
                branch = self._past.history(merged)
                if good := self._first_good(_at_growing_distances(branch)):
                    return self._inside_merge(self._bisect(branch, good))
        return gap

    def _judge(self, revision: str) -> Verdict:
        if revision not in self.verdicts:
            lab = self._lab
            try:
                result = lab.result(self._with(self._files(revision)))
            except SandboxError:  # As when the revision's own settings are wrong.
                result = None
            is_alike = result is not None and _failure(result) == _failure(lab.seen)
            passes = result is not None and result.outcome == "passed"
            self.verdicts[revision] = "good" if passes else "bad" if is_alike else "skip"
        return self.verdicts[revision]

    def _narrowed(self, gap: Sequence[str]) -> list[Cause]:
        lab, reversal = self._lab, self._reversal(gap)

        def undone(pieces: Sequence[Piece]) -> Conditions:
            return self._with(reversal.files(pieces))

        pieces = fewest(reversal.pieces, lambda some: lab.outcome(undone(some)) == "passed")
        is_mended = lab.outcome(undone(pieces)) == "passed" and lab.outcome(undone(())) == "failed"
        if not (is_mended and lab.is_steady(undone(pieces), undone(()))):
            return []
        by_commit: dict[str, list[Piece]] = {}
        for piece in pieces:
            made = (it for it in reversed(gap[:-1]) if reversal.is_made(piece, self._files(it)))
            by_commit.setdefault(next(made), []).append(piece)
        return [self._cause(it, reversal, own, len(by_commit)) for it, own in by_commit.items()]

    def _cause(self, commit: str, reversal: Reversal, pieces: list[Piece], commits: int) -> Cause:
        lab, change = self._lab, reversal.change(pieces)
        for side in (reversal.change(reversal.pieces).only(change.after).before, change.after):
            self._learn({path: entry.data for path, entry in side.items() if entry})
        path, file, line = reversal.place(pieces, self._past.renames, lab.seen.lines)
        where = f"at {file}:{line}" if line else f"to {path}"
        others = f", with {len(pieces) - 1} more," if len(pieces) > 1 else ""
        subject = clip(self._past.subject(commit), 80) if commit else ""
        culprit = f'Commit {commit[:7]} ("{subject}")' if commit else "An uncommitted edit"
        if all(is_read_only(lab.environment.project, each) for each in change.after):
            text = (
                f"{culprit} changed the tests or their set-up {where}, and {lab.test} passed "
                "before that. The source may never have done what is asked now."
            )
        else:
            effect = "makes it pass" if commits == 1 else "helps to make it pass"
            then = " at that commit" if commit else ""
            text = f"{culprit} broke {lab.test}. Undoing its change {where}{others} {effect}{then}."
        failed_then = lab.result(self._with(reversal.files(())))
        if commit and symptom(failed_then)[:2] != symptom(lab.seen)[:2]:
            text += " Today's failure reads differently, so a later change may matter too."
        return Cause(
            "commit" if commit else "uncommitted",
            text,
            file,
            line,
            commit=commit or None,
            command=self._command(commit, list(change.after)),
            failing=lab.test,
            diff=clip(
                change.only(filterfalse(is_private, change.after)).patch.diff(), _LONGEST_DIFF
            )
            or None,
        )

    def _command(self, commit: str, paths: list[str]) -> str:
        if not commit and not self._past.git_can_show(paths):
            return command_for(self._lab.environment, self._lab.test, self._lab.usual.earlier)
        words = ["show", "-m", "--first-parent", commit] if commit else ["diff", "HEAD"]
        return shlex.join(["git", *words, "--", *self._past.names_in(commit, paths)])

    def _reversal(self, gap: Sequence[str]) -> Reversal:
        return Reversal(self._lab.environment.project, self._files(gap[-1]), self._files(gap[0]))

    def _files(self, revision: str) -> Files:
        return self._past.files(revision, self._goes_back)

    def _goes_back(self, path: str) -> bool:
        return not (self._keeps_tests and is_read_only(self._lab.environment.project, path))

    def _with(self, files: Files) -> Conditions:
        return replace(self._lab.usual, files=frozenset(files.items()))


def _at_growing_distances(revisions: Sequence[str]) -> Iterator[str]:
    distance = 1
    while distance < len(revisions):
        yield revisions[distance - 1]
        distance *= 2
    yield from revisions[-1:]


def _failure(result: TestResult) -> object:
    """What stays the same of a failure while the source around it changes."""
    failure = result.failure
    if failure is None:
        return None
    in_test = [frame.source for frame in failure.frames if frame.path == file_of(result.node_id)]
    return failure.exception, failure.phase, in_test[:1]
