"""Chooses the lines of source that a prompt shows: the suspects, and the code around them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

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
# The most of the room for code that each part may take.
_SHARES = {
    "first": 0.75,  # the fault is here three times in four
    "second": 0.3,
    "leading": 1 / 8,  # each of the next few
    "imports": 1 / 16,  # so that an edit uses names that exist
    "constant": 1 / 25,
    "neighbours": 1 / 8,  # they seldom hold the fault, but show what a fix must keep
    "others": 1 / 6,  # the suspects beyond the leading ones
    "docstring": 1 / 5,  # often the only specification
}
_SHORT = 1500
"""A file, class or method of so few characters is cheaper to show than to look up."""
_FEW_IMPORTS = 300
_MOST_NEIGHBOURS = 4
_MOST_SIBLINGS = 2
_GIST_REACH = 3
_MOST_DATA_LINES = 25


def suspect_code(project: Project, evidence: Evidence, mentions: Mentions, room: int) -> Excerpt:
    """The leading suspects with what they rest on. Of the others, only what is unusual."""
    executed: dict[str, frozenset[int]] = defaultdict(frozenset)
    for target in evidence.targets:
        for path, numbers in target.lines.items():
            executed[path] |= numbers
    excerpt = Excerpt(project, executed, room)
    most = {part: int(room * share) for part, share in _SHARES.items()}
    leading = evidence.suspects[:LEADING_SUSPECTS]
    functions = [f for s in leading[:2] if (f := project.function_at(s.file, s.line))]

    limits = (most["first"], most["second"], *[most["leading"]] * LEADING_SUSPECTS)
    for suspect, limit in zip(leading, limits, strict=False):
        (whole, focus), path = _lines_of(project, evidence, suspect), suspect.file
        if not excerpt.add(path, whole, limit):
            excerpt.add_nearest(path, _gist(project, path, whole, focus), [suspect.line], limit)
    for sibling in islice(neighbours.siblings(project, evidence.targets[0]), _MOST_SIBLINGS):
        excerpt.add(sibling.path, code_lines(project, sibling), most["leading"])
    if home := neighbours.lacking_module(project, evidence.targets[0]):
        excerpt.add(home, _export_lines(project, home), most["leading"])
    ran = {path: lines & executed.get(path, lines) for path, lines in excerpt.chosen.items()}
    for suspect in leading[:1]:
        excerpt.add(suspect.file, import_lines(project, suspect.file), most["imports"])
    excerpt.add_imports(_FEW_IMPORTS)
    excerpt.add_constants(ran, most["constant"])
    with excerpt.within(most["neighbours"]):
        _add_named(excerpt, project, mentions)
        _add_neighbours(excerpt, project, evidence, functions[:1])
    with excerpt.within(most["others"]):
        _add_unusual(excerpt, project, evidence)
    for function in functions:
        excerpt.add(function.path, _span(function), most["docstring"])
    for path in dict.fromkeys([*(suspect.file for suspect in leading), *mentions.modules]):
        is_short = len(project.source(path).text) < _SHORT
        only_exports = path.endswith("__init__.py") and not project.symbols(path)
        is_wanted = not only_exports or missing_name(evidence.targets[0])
        if is_short and is_wanted and not is_read_only(project, path):
            excerpt.add(path, range(1, len(project.lines(path)) + 1))
    excerpt.add_imports(_FEW_IMPORTS)
    return excerpt


def _export_lines(project: Project, path: str) -> list[int]:
    """The lines of a module's `__all__`, which a new name must join."""
    file = project.view(path)
    lists = (it for it in file.tree.body if file.text_of(it).startswith("__all__"))
    return [line for it in lists for line in range(it.lineno, (it.end_lineno or 0) + 1)]


def _add_unusual(excerpt: Excerpt, project: Project, evidence: Evidence) -> None:
    """Adds other suspects' lines that no passing test ran, the likeliest for their length first."""
    passing = [result for result in evidence.baseline.values() if result.outcome == "passed"]
    gists = []
    for suspect in evidence.suspects[LEADING_SUSPECTS:]:
        path = suspect.file
        whole, focus = _lines_of(project, evidence, suspect)
        unusual = set(focus[1:]).difference(*(result.lines.get(path, ()) for result in passing))
        if unusual and suspect.function != MODULE:
            gists.append((path, _gist(project, path, whole, [focus[0], *unusual]), suspect.score))
    for path, lines, _ in sorted(gists, key=lambda gist: -gist[2] / len(gist[1])):
        excerpt.add(path, lines)


def _add_named(excerpt: Excerpt, project: Project, mentions: Mentions) -> None:
    """Adds the constants that the failing statement uses, since no trace shows those."""
    for path in mentions.modules:
        for name, start, end in assignments(project.tree(path)):
            if name in mentions.at_failure and not is_read_only(project, path):
                excerpt.add(path, range(start, end + 1), _SHORT)


def _add_neighbours(
    excerpt: Excerpt, project: Project, evidence: Evidence, functions: Sequence[Symbol]
) -> None:
    """Adds the code around the first suspect, whole or as an outline, and the calls of it."""
    groups = [neighbours.overrides(project, function) for function in functions]
    groups += [neighbours.owners(project, function) for function in functions]
    groups.append(neighbours.classes_in_failure(project, evidence.targets[0]))
    for symbol in (each for group in groups for each in islice(group, _MOST_NEIGHBOURS)):
        if not excerpt.add(symbol.path, code_lines(project, symbol), _SHORT):
            members = [each.lineno for each in symbol.node.body if symbol.is_class]
            excerpt.add(symbol.path, [symbol.node.lineno, *members], _SHORT)
    for function in functions:
        for path, line in islice(neighbours.calls_of(project, function), _MOST_NEIGHBOURS):
            excerpt.add(path, [line])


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
