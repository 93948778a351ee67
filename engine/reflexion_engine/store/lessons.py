"""Lessons from fixes that the user applied, recalled when a failure touches the same code."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from reflexion_engine.code.python_file import view
from reflexion_engine.errors import CannotRun
from reflexion_engine.hiding.redactor import Redactor
from reflexion_engine.patch import FileChange, placed
from reflexion_engine.records import Outcome, Suspect
from reflexion_engine.source import split_lines
from reflexion_engine.store import files
from reflexion_engine.time_limits import ANSWER_SECONDS
from reflexion_sandbox.secrets import clip

_VERSION = 1
_MOST_LESSONS = 200
_MOST_FOR_ONE_FUNCTION = 3
_MOST_FROM_ONE_FIX = 5
_MOST_RECALLED = 3
_LONGEST_TEXT = 400
_SUSPECTS_CONSIDERED = 10
_MODULE = "<module>"


@dataclass(frozen=True)
class Lesson:
    file: str
    function: str
    text: str
    learned: float = 0.0
    """When it was learned, in seconds since the epoch."""


@dataclass(frozen=True)
class _Book:
    lessons: tuple[Lesson, ...] = ()


def remember(root: Path, outcome: Outcome) -> None:
    """Stores the lessons of a patch that the user applied. A storage fault is ignored."""
    learned = list(_lessons_of(outcome))[:_MOST_FROM_ONE_FIX]
    if not learned:
        return
    with contextlib.suppress(OSError), _locked(root) as path:
        kept: list[Lesson] = []
        for lesson in learned + all_lessons(root):
            same = [k.text for k in kept if (k.file, k.function) == (lesson.file, lesson.function)]
            if lesson.text not in same and len(same) < _MOST_FOR_ONE_FUNCTION:
                kept.append(lesson)
        files.write_record(path, _Book(tuple(kept[:_MOST_LESSONS])), _VERSION)
        files.remove_abandoned(path.parent)


def forget(root: Path, outcome: Outcome) -> None:
    """Removes the lessons of a patch that the user undid. A storage fault is ignored."""
    unlearned = {(x.file, x.function, x.text) for x in _lessons_of(outcome)}
    if not unlearned or not all_lessons(root):
        return
    with contextlib.suppress(OSError), _locked(root) as path:
        kept = (x for x in all_lessons(root) if (x.file, x.function, x.text) not in unlearned)
        files.write_record(path, _Book(tuple(kept)), _VERSION)


def recall(root: Path, suspects: Sequence[Suspect]) -> list[Lesson]:
    """A few lessons about the suspects themselves, then about the top suspect's file."""
    places = [(suspect.file, suspect.function) for suspect in suspects[:_SUSPECTS_CONSIDERED]]
    lessons = all_lessons(root) if places else []
    ranked = [x for place in places for x in lessons if (x.file, x.function) == place]
    ranked += [lesson for lesson in lessons if lesson.file == places[0][0]]
    by_text: dict[str, Lesson] = {}
    for lesson in ranked:
        by_text.setdefault(lesson.text, lesson)
    return list(by_text.values())[:_MOST_RECALLED]


def all_lessons(root: Path) -> list[Lesson]:
    """The project's lessons, the newest first."""
    try:
        book = files.read_record(_path(root), _Book, _VERSION)
    except OSError:
        return []
    return list(book.lessons) if book else []


def clear(root: Path) -> int:
    """Deletes the project's lessons and returns their number. Raises CannotRun."""
    try:
        if not _path(root).exists():
            return 0
        with _locked(root) as path:
            if files.is_newer(path, _VERSION):
                raise CannotRun(f"A newer reflexion-lsp wrote {path}. Upgrade, or delete it.")
            count = len(all_lessons(root))
            path.unlink(missing_ok=True)
            return count
    except OSError as error:
        raise CannotRun(f"The lessons were not cleared ({error}). Check that folder.") from error


def _path(root: Path) -> Path:
    return files.project_folder("data", "lessons", root) / "lessons.json"


@contextlib.contextmanager
def _locked(root: Path) -> Iterator[Path]:
    """The lessons' file, under a lock that a crash frees. A time-out is an OSError."""
    from filelock import FileLock

    path = _path(root)
    files.make_private_folder(path.parent)
    with FileLock(path.with_suffix(".lock"), timeout=ANSWER_SECONDS, mode=0o600):
        yield path


def _lessons_of(outcome: Outcome) -> Iterator[Lesson]:
    """What was wrong, and the last thing learned on the way, for each function changed."""
    fixes = [note for note in outcome.reflections if note.kind == "fix"]
    on_the_way = [note.lesson for note in outcome.reflections if note.lesson][-1:]
    for change in outcome.patch.changes:
        here = [note for note in fixes if note.file == change.path] or fixes
        parts = [note.text for note in here[-1:]] or [_summary(change)]
        parts += [lesson for lesson in on_the_way if lesson not in parts[0]]
        text = clip(" ".join(Redactor().hide(" ".join(parts)).split()), _LONGEST_TEXT)
        for function in _changed_functions(change):
            yield Lesson(change.path, function, text, time.time())


def _summary(change: FileChange) -> str:
    if not change.hunks:
        return f"Created {change.path}."
    hunk = change.hunks[0]
    old = "".join(split_lines(change.before or "")[hunk.start : hunk.stop]).strip()
    return f"`{clip(old, 150)}` became `{clip(''.join(hunk.lines).strip(), 150)}`."


def _changed_functions(change: FileChange) -> list[str]:
    """The changed functions' names, from the new text since the old need not parse."""
    functions = [symbol for symbol in view(change.after).symbols if not symbol.is_class]
    names = []
    for _, new in placed(change.hunks):
        # A pure deletion touches the lines on either side of it.
        first, last = (new.start + 1, new.stop) if new else (new.start, new.start + 1)
        touched = (f for f in functions if not f.nested and f.start <= last and first <= f.end)
        names += [function.name for function in touched] or [_MODULE]
    return list(dict.fromkeys(names))
