"""Ranks the functions and lines that may hold the fault.

Coverage alone ties many functions, so it is weighed with the traceback, with the words that
they share with the test, and with what changed lately.
"""

import ast
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import Symbol
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.diagnose.mentions import Mentions
from reflexion_engine.diagnose.neighbours import lacking_module
from reflexion_engine.diagnose.wording import IDENTIFIER, rarity, stems, terms
from reflexion_engine.records import Suspect
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.history import changed_lines
from reflexion_engine.workspace.node_ids import file_of
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import TestResult

MODULE = "<module>"
Line = tuple[str, int]

# Each signal runs from 0 to 1.
_WEIGHTS = {
    "spectrum": 1.0,  # its most suspicious line
    "mass": 0.6,  # all of its suspicious lines, which sets a getter behind real logic
    "traceback": 1.0,  # the failure passed through it
    "wording": 1.0,  # rare words that its text shares with the test's
    "topic": 0.6,  # rare words that its text shares with the test's name
    "name": 0.8,  # rare words of its name that the test uses
    "file": 0.4,  # its file is named like the test's
    "recent": 0.2,  # it ran just before the failure, as much innocent code does
    "changed": 3.0,  # the user has edited it, which outweighs any two other signals
    "committed": 1.2,  # the last commit touched it, but that commit may well have been tested
}
# What a candidate's whole score is multiplied by.
_DISCOUNTS = {
    "data": 0.45,  # constants and module-level code are wrong less often than logic
    "companion": 0.7,  # only other failing tests ran it
    "unexecuted": 0.3,  # nothing shows that the test depends on it
    "unnamed": 0.1,  # no source was seen to run, and the test does not name this either
}
# What is left of a signal with each step away from the failure.
_DECAY = {
    "traceback": 0.6,  # a caller often passes the bad value, its own caller seldom
    "recent": 0.8,  # the last calls are mostly small helpers, so look further back
}
# What is added to a line's own suspicion, to rank the lines within a function.
_LINE_BONUS = {
    "traceback": 0.3,  # enough to break a tie of coverage
    "changed": 1.0,  # as much as coverage can give
}
_WORDS_ALONE = ("spectrum", "wording", "topic", "name", "file")
"""The signals that a function can have when nothing was seen to run."""
_LEAST_LINE_SHARE = 0.4
"""A line's least share of its function's score, so that a prime suspect's lines come first."""
_TOPIC_FACTOR = 2
"""The weight of a word of the test's name, against one of its body."""
_NAMED_AT_FAILURE = 0.5
"""A constant that only the failing assertion names, against one that the first suspect reads."""
_MOST_SUSPECTS = 60


@dataclass
class _Candidate:
    path: str
    symbol: Symbol | None
    lines: dict[int, float] = field(default_factory=dict)
    signals: dict[str, float] = field(default_factory=dict)
    discount: float = 1.0

    @property
    def name(self) -> str:
        return self.symbol.name if self.symbol else MODULE

    @property
    def score(self) -> float:
        return self.discount * sum(_WEIGHTS[name] * value for name, value in self.signals.items())


def localise(
    environment: Environment,
    evidence: Evidence,
    mentions: Mentions,
    other_tests: Collection[frozenset[str]],
) -> tuple[tuple[Suspect, ...], dict[Line, float]]:
    project = environment.project
    found = _Candidates(project, environment.settings.read_only)
    _add_spectrum(found, evidence)
    _add_traceback(found, evidence.targets[0])
    found.saw_no_source = not found
    _add_unexecuted(found, evidence, mentions)
    _add_wording(found, evidence.targets[0], mentions, rarity(other_tests))
    _add_recency(found, evidence.targets[0])
    _add_data(found, evidence, mentions)
    _add_changes(found, environment)

    ranked = sorted(found.values(), key=lambda c: (-c.score, c.path, c.name))[:_MOST_SUSPECTS]
    top = ranked[0].score if ranked and ranked[0].score else 1.0
    suspects, scores = [], {}
    for candidate in ranked:
        best = max(sorted(candidate.lines), key=candidate.lines.__getitem__)
        suspects.append(Suspect(candidate.path, candidate.name, best, candidate.score / top))
        for line, value in candidate.lines.items():
            within = value / (candidate.lines[best] or 1.0)
            share = _LEAST_LINE_SHARE + (1 - _LEAST_LINE_SHARE) * within
            scores[candidate.path, line] = candidate.score / top * share
    return tuple(suspects), dict(sorted(scores.items(), key=lambda item: (-item[1], item[0])))


class _Candidates(dict[tuple[str, str], _Candidate]):
    """The candidates so far: one for each function, and one for each file's other code."""

    def __init__(self, project: Project, read_only: Sequence[str]) -> None:
        self.project = project
        self.saw_no_source = False
        """Whether no source was seen to run, so that only the test's names give a lead."""
        self._read_only = read_only
        self._owners: dict[str, dict[int, Symbol] | None] = {}

    def at(self, path: str, line: int) -> _Candidate | None:
        """The candidate that owns a line, unless no patch may change it."""
        if (owners := self._owners_in(path)) is None:
            return None
        symbol = owners.get(line)
        return self.setdefault((path, symbol.name if symbol else MODULE), _Candidate(path, symbol))

    def normalise(self, signal: str) -> None:
        """Scales a signal down to at most 1, and never up: weak evidence stays weak."""
        having = [candidate.signals for candidate in self.values() if signal in candidate.signals]
        top = max([1.0, *(signals[signal] for signals in having)])
        for signals in having:
            signals[signal] /= top

    def _owners_in(self, path: str) -> dict[int, Symbol] | None:
        if path not in self._owners:
            project = self.project
            self._owners[path] = None
            is_code = path.endswith(".py") and path in project.files
            if is_code and not is_read_only(project, path, self._read_only):
                outer = (s for s in project.symbols(path) if not s.is_class and not s.nested)
                self._owners[path] = {n: s for s in outer for n in range(s.start, s.end + 1)}
        return self._owners[path]


def _add_spectrum(found: _Candidates, evidence: Evidence) -> None:
    """Scores each line by Ochiai: it is suspect if failing tests run it and passing ones do not."""
    siblings = (evidence.baseline[sibling] for sibling in evidence.siblings)
    failing = [t for t in (*evidence.targets, *siblings, *evidence.companions) if t.lines]
    own = {line for target in evidence.targets for line in _executed(target)}
    failed = Counter(line for result in failing for line in _executed(result))
    passed: Counter[Line] = Counter()
    by_file: dict[str, set[int]] = defaultdict(set)
    for path, number in failed:
        by_file[path].add(number)
    for result in evidence.baseline.values():
        if result.outcome == "passed":
            for path, lines in result.lines.items():
                passed.update((path, number) for number in by_file.get(path, set()) & lines)
    values = {x: n / math.sqrt(len(failing) * (n + passed[x])) for x, n in failed.items()}
    is_import = evidence.targets[0].uncollected
    for (path, number), value in values.items():
        # An import defines every function of a file, which says nothing against any of them.
        function = found.project.function_at(path, number) if is_import else None
        is_heading = function is not None and number < function.node.body[0].lineno
        if not is_heading and (candidate := found.at(path, number)):
            candidate.lines[number] = value
    top = max((max(candidate.lines.values()) for candidate in found.values()), default=1.0)
    for candidate in found.values():
        candidate.signals["spectrum"] = max(candidate.lines.values()) / top
        candidate.signals["mass"] = math.log1p(sum(v * v for v in candidate.lines.values()))
        if candidate.symbol is None:
            candidate.discount = _DISCOUNTS["data"]
        elif own.isdisjoint((candidate.path, number) for number in candidate.lines):
            candidate.discount = _DISCOUNTS["companion"]
    found.normalise("mass")


def _add_traceback(found: _Candidates, target: TestResult) -> None:
    nearness = 1.0
    for frame in reversed(target.failure.frames if target.failure else ()):
        candidate = found.at(frame.path, frame.line) if frame.in_project else None
        if candidate and "traceback" not in candidate.signals:
            candidate.signals["traceback"] = nearness
            bonus = _LINE_BONUS["traceback"] * nearness
            candidate.lines[frame.line] = candidate.lines.get(frame.line, 1.0) + bonus
            candidate.signals.setdefault("spectrum", nearness)
            candidate.discount = 1.0
            nearness *= _DECAY["traceback"]


def _add_unexecuted(found: _Candidates, evidence: Evidence, mentions: Mentions) -> None:
    """Adds code that the tracer did not see: it ran in a subprocess, or has yet to be written."""
    project, target = found.project, evidence.targets[0]
    if (home := lacking_module(project, target)) and (candidate := found.at(home, 0)):
        candidate.lines.setdefault(max(len(project.lines(home)), 1), 1.0)
        candidate.signals |= {"spectrum": 1.0, "traceback": 1.0, "name": 1.0, "wording": 1.0}
    if not found.saw_no_source:
        return
    named = (p for p in project.python_files if p.rpartition("/")[2][:-3] in mentions.names)
    for path in [*mentions.modules, *named][:8]:
        for number, symbol in enumerate(project.symbols(path)):
            is_named = not mentions.names.isdisjoint(symbol.name.split("."))
            is_wanted = not symbol.is_class and (is_named or number < 40)
            if is_wanted and (candidate := found.at(path, symbol.start)):
                candidate.lines |= dict.fromkeys(range(symbol.node.lineno, symbol.end + 1), 1.0)
                candidate.signals["spectrum"] = 1.0
                candidate.discount = 1.0 if is_named else _DISCOUNTS["unnamed"]


def _add_wording(
    found: _Candidates, target: TestResult, mentions: Mentions, in_tests: Mapping[str, float]
) -> None:
    """Scores the words that a function shares with the test, each as far as it is rare."""
    functions = [(candidate, candidate.symbol) for candidate in found.values() if candidate.symbol]
    texts = [terms(f"{symbol.name} {found.project.text_of(symbol)}") for _, symbol in functions]
    names = [terms(symbol.node.name) for _, symbol in functions]
    in_texts, in_names = rarity(texts), rarity(names)
    test_file = stems(PurePosixPath(file_of(target.node_id)).stem)
    for (candidate, _), text, name in zip(functions, texts, names, strict=True):
        shared = math.fsum(
            in_texts[term]
            * in_tests.get(term, 1.0)
            * (_TOPIC_FACTOR if term in mentions.topic else 1)
            for term in text & mentions.wording
        )
        candidate.signals |= {
            "wording": shared / (len(text) + 10) ** 0.25,
            "topic": math.fsum(in_texts[term] for term in text & mentions.topic),
            "name": math.fsum(in_names[t] * in_tests.get(t, 1.0) for t in name & mentions.wording),
            "file": 1.0 if stems(PurePosixPath(candidate.path).stem) & test_file else 0.0,
        }
        # pytest calls these to describe the failure, so only failing tests seem to run them.
        is_repr = candidate.name.endswith(".__repr__") and "repr" not in mentions.wording
        if is_repr and "traceback" not in candidate.signals:
            candidate.discount *= _DISCOUNTS["unexecuted"]
    for signal in ("wording", "topic", "name"):
        found.normalise(signal)


def _add_recency(found: _Candidates, target: TestResult) -> None:
    """Scores the functions that ran just before the failure."""
    nearness = 1.0
    for call in reversed(target.calls):
        symbol = found.project.function_at(call.path, call.line)
        candidate = found.get((call.path, symbol.name)) if symbol else None
        if candidate and "recent" not in candidate.signals:
            candidate.signals["recent"] = nearness
            nearness *= _DECAY["recent"]


def _add_data(found: _Candidates, evidence: Evidence, mentions: Mentions) -> None:
    """Adds constants, tables and class attributes, scored like the code that reads them."""
    project = found.project
    readers: dict[str, float] = dict.fromkeys(mentions.at_failure, 0.0)
    for reader in sorted(found.values(), key=lambda c: c.score)[-10:]:
        lines = project.lines(reader.path)
        shown = [*reader.lines, *([reader.symbol.node.lineno] if reader.symbol else [])]
        text = "".join(lines[number - 1] for number in shown if number <= len(lines))
        readers |= dict.fromkeys(IDENTIFIER.findall(text), reader.score)
    strongest = max(readers.values(), default=0.0) or 1.0
    readers |= {
        name: _NAMED_AT_FAILURE * strongest for name in mentions.at_failure if not readers[name]
    }

    if found.saw_no_source:
        readers |= dict.fromkeys(mentions.at_failure, sum(_WEIGHTS[s] for s in _WORDS_ALONE))
        strongest = max(readers.values(), default=1.0)

    near = [c.path for c in sorted(found.values(), key=lambda c: -c.score)[:10]]
    for path in dict.fromkeys([*near, *mentions.modules, *sorted(evidence.import_lines)[:40]]):
        # A file further off is parsed only if it may hold one of the constants.
        far = path not in near and path not in mentions.modules
        if far and not any(name in project.source(path).text for name in readers if name.isupper()):
            continue
        for name, start, end in assignments(project.tree(path)):
            if readers.get(name) and (candidate := found.at(path, start)):
                value = readers[name] / strongest
                candidate.lines |= dict.fromkeys(range(start, min(end, start + 40) + 1), value)
                if "traceback" not in candidate.signals:
                    earlier = candidate.signals.get("spectrum", 0.0)
                    candidate.signals["spectrum"] = max(earlier, readers[name])
                    candidate.discount = _DISCOUNTS["data"]


def _add_changes(found: _Candidates, environment: Environment) -> None:
    """Scores what the user edited, or else the last commit. This run's own fixes do not count."""
    root, snapshot = environment.sandbox.root, Project(environment.sandbox.snapshot)
    paths = sorted({candidate.path for candidate in found.values()})
    signal, changed = "changed", changed_lines(root, snapshot, paths)
    if not changed:
        signal, changed = "committed", changed_lines(root, snapshot, paths, "HEAD^")
    for candidate in found.values():
        symbol, fixed = candidate.symbol, environment.base.get(candidate.path)
        span = range(symbol.start, symbol.end + 1) if symbol else list(candidate.lines)
        for line in span if candidate.path in changed else ():
            if (fixed.line_before(line) if fixed else line) in changed[candidate.path]:
                candidate.signals[signal] = 1.0
                if line in candidate.lines:
                    candidate.lines[line] += _LINE_BONUS["changed"]


def assignments(node: ast.Module | ast.ClassDef | None) -> Iterator[tuple[str, int, int]]:
    """The names that a module and its classes assign, each with its first and last line."""
    for statement in node.body if node else ():
        if isinstance(statement, ast.ClassDef):
            yield from assignments(statement)
        elif isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            for target in targets:
                if isinstance(target, ast.Name) and target.id != "__all__":
                    yield target.id, statement.lineno, statement.end_lineno or statement.lineno


def _executed(result: TestResult) -> Iterator[Line]:
    return ((path, number) for path, lines in result.lines.items() for number in lines)
