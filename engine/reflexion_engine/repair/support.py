"""Weighs what the tests say for a patch against what its edit needs.

Among hundreds of edits, some pass by luck, above all where the code lacks logic that no small
edit can supply. The rarer the slip, the more checks it takes to rule that out.
"""

import ast
import re
from dataclasses import dataclass

from reflexion_engine.mutation.candidate import Candidate
from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.mutation.costs import EVERYDAY
from reflexion_sandbox.report import Failure

# What one check is worth, on the scale of `costs`.
_WORTH = {
    "distinctive": 2.5,  # it failed, and wants a value that luck seldom hits: 170, "a-b"
    "short": 1.6,  # it failed, and wants a value of one or two characters
    "either way": 1.0,  # it failed, and wants True, None, 0 or the like, or only another branch
    "kept": 0.55,  # it held before, runs the edit, and still holds
    "example": 0.7,  # an example in a docstring holds
    "boundary": 1.0,  # `<` for `<=` changes one point, and the failing test is on that point
}
# What a patch needs beyond the oddness of its edit.
_NEEDS = {
    "always": 0.3,  # it must be clearly likelier than missing logic
    "distance": 0.5,  # this share of how little its place is suspected
    "constant": 0.8,  # some value fits any one check, so that check proves little
    "answer": 1.5,  # on top: a new literal result is what a missing case looks like
    "removal": 1.0,  # it may drop behaviour that nothing checks
    "second slip": 1.0,  # pairs are many, so they often pass by luck, unless a rule gave one
    "unfixed": 1.0,  # a test that runs the edit still fails
    "deliberate": 2.0,  # in well-tested code, for each point by which the slip is no everyday one
}
_DIMINISHING = 0.7
"""Checks resemble each other, so n of them are worth n to this power."""
_MOST_KEPT = 6
"""The most checks that count among those which also held for the old code."""
_BOUNDARIES = ({"<", "<="}, {">", ">="})
_PLAIN = re.compile(r"""True|False|None|-?[01](\.0)?|''|""|\[\]|\{\}|\(\)|set\(\)""")
_TINY = re.compile(r"0\.0\d+|[\d.]+e-\d+")
_EXPECTED = re.compile(r".*?[=!]= (.+)|.*Equal\(.*, (.+)\)", re.DOTALL)


@dataclass(frozen=True)
class Checks:
    """The assertions that bear on a patch."""

    mended: int
    kept: int
    examples: int = 0
    is_one_sided: bool = False
    """Whether they would also pass if the edited condition were always true, or always false."""
    is_bypassable: bool = False
    """Whether they would also pass if the edited branch never ran."""


def surplus(
    modules: Modules,
    candidate: Candidate,
    checks: Checks,
    wanted: str,
    is_well_tested: bool = False,
    leaves_failures: bool = False,
) -> float:
    """The checks' support for a patch, less what it needs. It is negative if they fall short.

    `wanted` is the value that a failed check expects.
    """
    only_branches = not wanted or condition_in(modules, candidate)
    kind = "either way" if only_branches else "distinctive" if len(wanted) > 2 else "short"
    kept = 0 if is_well_tested else min(checks.kept, _MOST_KEPT)
    counts = {kind: checks.mended, "kept": kept, "example": checks.examples}
    counts["boundary"] = moves_a_boundary(modules, candidate)
    worth: float = sum(_WORTH[name] * count**_DIMINISHING for name, count in counts.items())

    shares = {
        "always": 1,
        "distance": candidate.distance,
        "constant": "constant" in candidate.natures,
        "answer": rewrites_the_answer(modules, candidate),
        "removal": "removal" in candidate.natures,
        "second slip": candidate.parts > 1 and {"rule", "import"}.isdisjoint(candidate.natures),
        "unfixed": leaves_failures,
        "deliberate": max(candidate.oddness - EVERYDAY, 0.0) if is_well_tested else 0.0,
    }
    return worth - candidate.oddness - sum(_NEEDS[name] * n for name, n in shares.items())


def wanted_by(failure: Failure | None, test_file: str) -> str:
    """The value that the failed check expects. Empty if it does not show, or is one that many
    wrong edits give too."""
    texts = []
    if failure and (compared := failure.comparison):
        # `abs(seen - wanted) < 1e-6` is an equality too.
        is_tolerance = compared.operator in ("<", "<=") and _TINY.fullmatch(compared.right)
        texts = [f"== {compared.right}"] if compared.operator == "==" or is_tolerance else []
    elif failure:
        lines = [frame.source.strip() for frame in failure.frames if frame.path == test_file]
        message = failure.message.partition("\n")[0] if "Assert" in failure.exception else ""
        texts = [message, *lines[-1:]]
    matches = filter(None, map(_EXPECTED.fullmatch, texts))
    wanted = next((match[1] or match[2] for match in matches), "")
    return "" if _PLAIN.fullmatch(wanted) else wanted


def moves_a_boundary(modules: Modules, candidate: Candidate) -> bool:
    return all(
        {modules[edit.path].text[edit.start : edit.stop], edit.text} in _BOUNDARIES
        for edit in candidate.edits
    )


def nodes_around(modules: Modules, candidate: Candidate) -> list[ast.expr | ast.stmt]:
    """The one statement that holds all the edits, then its expressions that do, outermost first."""
    first, last = candidate.edits[0], candidate.edits[-1]
    module = modules[first.path]
    found: list[ast.expr | ast.stmt] = []
    pending: list[ast.AST] = [module.tree] if first.path == last.path else []
    line = module.line_at(first.start)
    while pending:
        for node in ast.iter_child_nodes(pending.pop()):
            if not isinstance(node, ast.expr | ast.stmt):
                pending.append(node)
            elif node.lineno <= line <= (node.end_lineno or 0):
                is_statement = isinstance(node, ast.stmt)
                start, stop = module.outer_span(node)
                if start <= first.start and last.stop <= stop:
                    found = [node] if is_statement else [*found, node]
                    pending.append(node)
    return found


def condition_in(modules: Modules, candidate: Candidate) -> ast.expr | None:
    """The innermost condition that holds all the edits."""
    parents = modules[candidate.edits[0].path].parents
    for node in reversed(nodes_around(modules, candidate)):
        parent = parents[node]
        is_test = node in (getattr(parent, "test", None), *getattr(parent, "ifs", ()))
        if isinstance(node, ast.expr) and (is_test or isinstance(node, ast.Compare)):
            return node
    return None


def rewrites_the_answer(modules: Modules, candidate: Candidate) -> bool:
    """Whether it changes a literal that is returned as it stands."""
    around = nodes_around(modules, candidate) if "constant" in candidate.natures else []
    passes_through = ast.Return | ast.IfExp | ast.Constant | ast.UnaryOp
    return len(around) > 1 and all(isinstance(node, passes_through) for node in around)
