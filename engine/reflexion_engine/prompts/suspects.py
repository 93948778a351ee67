"""Chooses the lines of source that a prompt shows: the suspects, and the code around them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, islice

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import Symbol
from reflexion_engine.diagnose import neighbours
from reflexion_engine.diagnose.causes import missing_name
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.diagnose.localise import MODULE, assignments
from reflexion_engine.diagnose.mentions import Mentions
from reflexion_engine.prompts.excerpt import Excerpt, code_lines, import_lines
from reflexion_engine.records import Suspect
from reflexion_engine.workspace.scope import is_read_only

LEADING_SUSPECTS = 5
_ODDS = 5
"""The log-odds of holding the fault that separate a score of 1 from a score of 0."""
_LIKELY = 0.95
"""Suspects are shown until they hold the fault with these odds, so a clear case stays short."""
_LEAST_SCORE = 0.2
"""The least score of a suspect that is shown. Below it, a function has merely run."""
# The most of the room for code that each part may take.
_SHARES = {
    "first": 0.5,  # the fault is here three times in four
    "second": 0.3,
    "leading": 0.1,  # each of the next few, to come whole and not as its gist
    "imports": 1 / 40,  # so that an edit uses names that exist
    "neighbours": 1 / 8,  # they seldom hold the fault, but show what a fix must keep
    "docstring": 1 / 5,  # often the only specification
}
_SHORT = 1500
"""A file, class or method of so few characters is cheaper to show than to look up."""
_MOST_NEIGHBOURS = 4
_GIST_REACH = 3
_MOST_DATA_LINES = 25


def suspect_code(project: Project, evidence: Evidence, mentions: Mentions, room: int) -> Excerpt:
    """The suspects' code: first the lines that ran in each likely one, and then the rest."""
    executed: dict[str, frozenset[int]] = defaultdict(frozenset)
    for target in evidence.targets:
        for path, numbers in target.lines.items():
            executed[path] |= numbers
    excerpt = Excerpt(project, executed, room)
    most = {part: int(room * share) for part, share in _SHARES.items()}
    suspects = _likely(evidence.suspects)
    lines = {suspect: _lines_of(project, evidence, suspect) for suspect in suspects}
    gist = {suspect: _gist(project, suspect.file, *lines[suspect]) for suspect in suspects}
    functions = [f for s in suspects[:2] if (f := project.function_at(s.file, s.line))]

    for suspect, limit in zip(suspects, (most["first"], most["second"]), strict=False):
        (whole, focus), path = lines[suspect], suspect.file
        if not (excerpt.add(path, whole, limit) or excerpt.add(path, gist[suspect], limit)):
            excerpt.add_nearest(path, gist[suspect], focus, limit)
    for suspect in suspects[:1]:
        excerpt.add(suspect.file, import_lines(project, suspect.file), most["imports"])
    # Further down the list, several short functions are a better bet than one long one.
    by_worth = sorted(gist, key=lambda s: math.log(len(gist[s]) + 4) - _ODDS * s.score)
    excerpt.room -= most["neighbours"]
    for suspect in by_worth:
        whole = lines[suspect][0] if suspect in suspects[:LEADING_SUSPECTS] else gist[suspect]
        if not excerpt.add(suspect.file, whole, most["leading"]):
            excerpt.add(suspect.file, gist[suspect])
    spare, excerpt.room = excerpt.room, most["neighbours"]
    _add_named(excerpt, project, mentions)
    _add_neighbours(excerpt, project, evidence, functions)
    excerpt.room += spare
    for suspect in suspects[: 2 * LEADING_SUSPECTS]:
        excerpt.add(suspect.file, lines[suspect][0])
    for function in functions:
        excerpt.add(function.path, _span(function), most["docstring"])
    for path in dict.fromkeys([*(s.file for s in suspects[:LEADING_SUSPECTS]), *mentions.modules]):
        is_short = len(project.source(path).text) < _SHORT
        only_exports = path.endswith("__init__.py") and not project.symbols(path)
        is_wanted = not only_exports or missing_name(evidence.targets[0])
        if is_short and is_wanted and not is_read_only(project, path):
            excerpt.add(path, range(1, len(project.lines(path)) + 1))
    return excerpt


def _likely(suspects: Sequence[Suspect]) -> Sequence[Suspect]:
    odds = list(accumulate(math.exp(_ODDS * suspect.score) for suspect in suspects))
    count = sum(so_far < _LIKELY * odds[-1] for so_far in odds) + 1
    related = sum(suspect.score >= _LEAST_SCORE for suspect in suspects)
    return suspects[: max(min(count, related), LEADING_SUSPECTS)]


def _add_named(excerpt: Excerpt, project: Project, mentions: Mentions) -> None:
    """Adds the constants that the failing statement uses, since no trace shows those."""
    for path in mentions.modules:
        for name, start, end in assignments(project.tree(path)):
            if name in mentions.at_failure and not is_read_only(project, path):
                excerpt.add(path, range(start, end + 1), _SHORT)


def _add_neighbours(
    excerpt: Excerpt, project: Project, evidence: Evidence, functions: Sequence[Symbol]
) -> None:
    """Adds the code around the suspects: whole if it is short, and else as an outline."""
    groups = [neighbours.overrides(project, function) for function in functions]
    groups += [neighbours.callers(project, function) for function in functions[:1]]
    groups += [neighbours.owners(project, function) for function in functions]
    groups.append(neighbours.classes_of_values(project, evidence.targets[0]))
    for symbol in (each for group in groups for each in islice(group, _MOST_NEIGHBOURS)):
        if not excerpt.add(symbol.path, code_lines(project, symbol), _SHORT):
            called = tuple(f"{function.node.name}(" for function in functions)
            source = project.lines(symbol.path)
            calls = [n for n in _span(symbol) if any(name in source[n - 1] for name in called)]
            members = [each.lineno for each in symbol.node.body if symbol.is_class]
            excerpt.add(symbol.path, [symbol.node.lineno, *calls, *members], _SHORT)


def _gist(project: Project, path: str, lines: list[int], focus: list[int]) -> list[int]:
    """The code near what ran, without comments and long stretches that did not run."""
    source = project.lines(path)
    code = [line for line in lines if source[line - 1].strip()[:1] not in ("", "#")]
    wanted = {*focus, *code[:1]}
    marks = [index for index, line in enumerate(code) if line in wanted]
    near = {index + step for index in marks for step in range(-1, _GIST_REACH + 1)}
    return [line for index, line in enumerate(code) if index in near]


def _lines_of(
    project: Project, evidence: Evidence, suspect: Suspect
) -> tuple[list[int], list[int]]:
    """The suspect's lines, and those of them that matter most."""
    path = suspect.file
    scored = [line for file, line in evidence.line_scores if file == path]
    if suspect.function != MODULE and (function := project.function_at(path, suspect.line)):
        lines = code_lines(project, function)
        return lines, [function.node.lineno, *(line for line in scored if line in lines)]
    focus = [line for line in scored if not project.function_at(path, line)][:_MOST_DATA_LINES]
    # A file that does not parse has no functions, so its error needs a wide berth.
    reach = 1 if project.tree(path) else 15
    near = {n for line in focus for n in range(line - reach, line + reach + 1)}
    return [n for n in sorted(near) if 1 <= n <= len(project.lines(path))], focus


def _span(symbol: Symbol) -> range:
    return range(symbol.start, symbol.end + 1)
