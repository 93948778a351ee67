"""A test's failure in words, bounded whatever the test printed."""

import re
from collections.abc import Mapping
from itertools import groupby

from reflexion_engine.diagnose.definitions import LIBRARY_FOLDER
from reflexion_sandbox.report import Failure, Frame, TestResult
from reflexion_sandbox.secrets import clip

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,}")
_SAYS_NOTHING = re.compile(r"<(class|function|module|bound method|built-in) [^<>]*>")
# The most of a failure's room that each part may take. Few failures have them all.
_SHARES = {
    "message": 2 / 5,  # with pytest's own diff of the two sides
    "side": 1 / 8,  # only where the message has cut it
    "traceback": 1 / 2,  # its values are the main evidence
    "output": 1 / 5,  # mostly logging
}
_MOST_FRAMES = 12
_LONGEST_VALUE = 160


def headline(result: TestResult, limit: int = 160) -> str:
    """One line, such as `AssertionError: assert 2000 == 1700`."""
    if result.failure is None:
        return result.outcome
    return clip(_message(result.failure).partition("\n")[0], limit)


def describe_failure(result: TestResult, room: int) -> str:
    failure = result.failure
    if failure is None:
        return f"The test was {result.outcome}."
    message = _message(failure)
    most = {part: int(room * share) for part, share in _SHARES.items()}
    parts = [clip(message, most["message"])]
    if failure.phase != "call":
        parts.append(f"(during {'collection' if failure.phase == 'collect' else failure.phase})")
    sides = failure.comparison
    if sides and not (sides.left in message and sides.right in message):
        parts.append(f"left:  {clip(sides.left, most['side'])}")
        parts.append(f"right: {clip(sides.right, most['side'])}")
    if failure.frames:
        parts.append("Traceback, innermost last:\n" + _traceback(failure.frames, most["traceback"]))
    left = room - sum(map(len, parts)) - 20
    if result.output.strip() and left > 80:
        parts.append("Output:\n" + clip(result.output.strip(), min(left, most["output"])))
    return clip(steady("\n".join(parts)), room)


def describe_values(values: Mapping[str, str], room: int, each: int = _LONGEST_VALUE) -> str:
    pairs = (f"{name}={clip(steady(value), each)}" for name, value in values.items())
    return clip(steady(", ".join(pairs)), room)


def steady(text: str) -> str:
    """The text without addresses, which differ on every run and would defeat the reply cache."""
    return _ADDRESS.sub("", text)


def _message(failure: Failure) -> str:
    text = re.sub(r"\n\s*\n", "\n", steady(failure.message.strip()))
    if text.startswith(failure.exception):
        return text
    return f"{failure.exception}: {text}" if text else failure.exception


def _library_path(path: str) -> str:
    """The path that READ takes for an installed file. Of any other, only the end is told."""
    inner = LIBRARY_FOLDER.sub("", path)
    return inner if inner != path else "/".join(path.split("/")[-2:])


def _traceback(frames: tuple[Frame, ...], room: int) -> str:
    """The project's frames and the one that raised, with recursion folded."""
    kept = [frame for frame in frames if frame.in_project or frame is frames[-1]]
    runs = [list(run) for _, run in groupby(kept, lambda frame: (frame.path, frame.line))]
    if len(runs) > _MOST_FRAMES:
        runs = runs[:2] + runs[2 - _MOST_FRAMES :]
    own = [run[-1] for run in runs if run[-1].in_project and run[-1].values]
    valued = [*own[:1], *own[1:][-2:]]
    lines: list[str] = []
    seen: set[tuple[str, str]] = set()
    for run in runs:
        frame = run[-1]
        path = frame.path if frame.in_project else _library_path(frame.path)
        times = f" (x{len(run)})" if len(run) > 1 else ""
        source = clip(frame.source.strip().partition("\n")[0], 120)
        lines.append(f"  {path}:{frame.line} in {frame.function}{times}: {source}")
        if any(frame is other for other in valued):
            news = {
                name: value
                for name, value in frame.values.items()
                if (name, value) not in seen and not _SAYS_NOTHING.fullmatch(steady(value))
            }
            seen.update(news.items())
            # The values that the line uses come first.
            news = dict(sorted(news.items(), key=lambda item: item[0] not in frame.source))
            if news:
                lines.append(f"    {describe_values(news, room // (len(valued) + 1))}")
    return clip("\n".join(lines), room)
