"""Finds a replacement's place by content, and changes no byte outside it."""

import difflib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from reflexion_engine.agent.replies.edits import BadReply, Replacement
from reflexion_engine.patch import line_hunks
from reflexion_engine.source import bare_lines, indent_of, line_ending, split_lines
from reflexion_sandbox.secrets import clip

_NEAR_LINES = 3
_TAB = 4


@dataclass(frozen=True, order=True)
class Match:
    """A place for an edit: the file's lines `[start, stop)` would become `lines`."""

    start: int
    stop: int
    lines: tuple[str, ...]


def find(text: str, edit: Replacement) -> list[Match]:
    """Every place where the old lines stand, by the strictest comparison that finds any."""
    lines = bare_lines(text)
    if exact := _starts(lines, edit.old, str):
        return [Match(n, n + len(edit.old), edit.new) for n in exact]
    old, new = _without_blank_ends(edit.old, edit.new)
    keys: tuple[Callable[[str], str], ...] = (str.rstrip, str.strip, _squeezed)
    for key in keys:
        if found := _loose_matches(lines, old, new, key):
            return found
    if edit.from_diff or len(old) > 1 or len(new) > 1:
        return []
    return _matches_inside_lines(lines, old[0].strip(), "".join(new).strip())


def choose(matches: list[Match], line: int | None, name: str) -> Match:
    """The only match, or the one at the line that a hunk gives. It never just takes the first."""
    if len(matches) == 1:
        return matches[0]
    if line is not None:
        (near, nearest), (far, _) = sorted((abs(m.start - line), m) for m in matches)[:2]
        if near < far and near <= _NEAR_LINES:
            return nearest
    places = ", ".join(str(match.start + 1) for match in matches[:8])
    raise BadReply(
        f"{name} is ambiguous: its text occurs at lines {places}. "
        "Include more of the lines around it."
    )


def splice(text: str, start: int, stop: int, new: Sequence[str]) -> str:
    """The text with some lines replaced. New lines get the line ending of their neighbours."""
    lines = split_lines(text)
    usual = line_ending(text)
    unended = bool(lines) and not lines[-1].endswith(("\n", "\r"))
    if unended:
        lines[-1] += usual
    old = [line.rstrip("\r\n") for line in lines[start:stop]]
    for hunk in reversed(list(line_hunks(old, list(new)))):
        first, last = start + hunk.start, start + hunk.stop
        around = lines[first:last] or lines[max(first - 1, 0) : first] or [usual]
        endings = [line[len(line.rstrip("\r\n")) :] for line in around]
        lines[first:last] = [
            line + endings[min(n, len(endings) - 1)] for n, line in enumerate(hunk.lines)
        ]
    if unended and lines:
        lines[-1] = lines[-1].rstrip("\r\n")
    return "".join(lines)


def describe_nearest(text: str, old: Sequence[str]) -> str:
    """A sentence that quotes the passage around the line most like the longest of `old`."""
    lines = bare_lines(text)
    stripped = [line.strip()[:200] for line in lines]
    longest = max(old, key=lambda line: len(line.strip()))
    for nearest in difflib.get_close_matches(longest.strip()[:200], stripped, n=1, cutoff=0.4):
        first = max(stripped.index(nearest) - old.index(longest) - 1, 0)
        passage = clip("\n".join(lines[first : first + len(old) + 2]), 1500)
        return f"\nThe nearest text, from line {first + 1}, is:\n{passage}"
    return ""


def width(line: str) -> int:
    return len(indent_of(line).expandtabs(_TAB))


def shifted(line: str, columns: int, tabs: bool) -> str:
    if not line.strip():
        return line
    total = max(width(line) + columns, 0)
    indent = "\t" * (total // _TAB) + " " * (total % _TAB) if tabs else " " * total
    return indent + line.lstrip(" \t")


def uses_tabs(lines: Sequence[str]) -> bool:
    return sum(line.startswith("\t") for line in lines) > sum(x.startswith("  ") for x in lines)


def _squeezed(line: str) -> str:
    """The line without its spacing and kind of quotes, which models misremember."""
    return "".join(line.split()).replace("'", '"')


def _starts(lines: Sequence[str], old: Sequence[str], key: Callable[[str], str]) -> list[int]:
    keys, wanted = [key(line) for line in lines], [key(line) for line in old]
    return [n for n, x in enumerate(keys) if x == wanted[0] and keys[n : n + len(old)] == wanted]


def _loose_matches(
    lines: list[str],
    old: list[str],
    new: list[str],
    key: Callable[[str], str],
) -> list[Match]:
    """Matches that disregard blank lines, and whatever `key` removes."""
    filled = [n for n, line in enumerate(lines) if line.strip()]
    wanted = [n for n, line in enumerate(old) if line.strip()]
    matches = []
    for first in _starts([lines[n] for n in filled], [old[n] for n in wanted], key)[:50]:
        places = dict(zip(wanted, filled[first:], strict=False))
        start, stop = places[wanted[0]], places[wanted[-1]] + 1
        matches.append(Match(start, stop, _rewritten(lines, places, old, new)))
    return matches


def _rewritten(
    lines: list[str], places: dict[int, int], old: list[str], new: list[str]
) -> tuple[str, ...]:
    """The passage with the model's changes made to it, in the file's own indentation."""
    tabs = uses_tabs(lines)
    result: list[str] = []
    position = min(places.values())
    for hunk in line_hunks([x.rstrip() for x in old], [x.rstrip() for x in new]):
        removed = [n for n in places if hunk.start <= n < hunk.stop]
        before = [n for n in places if n < hunk.start]
        after = [n for n in places if n >= hunk.stop]
        if removed:
            start, stop = places[removed[0]], places[removed[-1]] + 1
        elif before and (not after or old[hunk.start - 1].strip()):
            start = stop = places[before[-1]] + 1
        else:
            start = stop = places[after[0]]
        guides = [(old[n], lines[places[n]]) for n in removed or before[::-1] + after]
        result += lines[position:start]
        result += [_indented_like(line, guides, tabs, bool(removed)) for line in hunk.lines]
        position = max(stop, position)
    return (*result, *lines[position : max(places.values()) + 1])


def _indented_like(line: str, guides: list[tuple[str, str]], tabs: bool, replaces: bool) -> str:
    """The line in the file's indentation. `guides` pairs the model's lines with the file's."""
    written, real = next((g for g in guides if indent_of(g[0]) == indent_of(line)), guides[0])
    columns = width(real) - width(written)
    if not replaces and abs(columns) == 1 and width(line) % 2 == 0:
        columns = 0  # It is the diff's context that lost or gained a space, and not this line.
    return shifted(line, columns, tabs)


def _matches_inside_lines(lines: list[str], old: str, new: str) -> list[Match]:
    """The places where the old text is part of a line, as in a search for `a - b`."""
    edges = [r"\b" if re.match(r"\w", end) else "" for end in (old[0], old[-1])]
    pattern = re.compile(edges[0] + re.escape(old) + edges[1])
    return [
        Match(index, index + 1, (line[: found.start()] + new + line[found.end() :],))
        for index, line in enumerate(lines)
        for found in pattern.finditer(line)
    ]


def _without_blank_ends(old: Sequence[str], new: Sequence[str]) -> tuple[list[str], list[str]]:
    old, new = list(old), list(new)
    for end in (0, -1):
        while old and not old[end].strip():
            del old[end]
            if new and not new[end].strip():
                del new[end]
    return old, new
