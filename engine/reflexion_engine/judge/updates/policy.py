"""The edit policy of an update: the failing tests and their expected data, and nothing else."""

import ast
import re

from reflexion_engine.code.examples import EXAMPLE
from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import Definition, parse
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.judge.edits import OF_THE_TESTS
from reflexion_engine.judge.reading.file import Tests
from reflexion_engine.patch import FileChange, Patch
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import covers, file_of, function_of
from reflexion_engine.workspace.scope import why_read_only
from reflexion_sandbox.globs import matches


class FailingTestsOnly:
    """What an update may edit."""

    def objection(
        self, environment: Environment, evidence: Evidence, change: FileChange
    ) -> str | None:
        path, asked = change.path, evidence.asked
        failing = [
            result
            for result in evidence.baseline.values()
            if result.outcome == "failed" and is_asked(asked, result.node_id)
        ]
        kind = why_read_only(environment.project, path)
        if matches(path, environment.settings.read_only, anywhere=True):
            return f"{path} is listed in the setting `read_only`."
        if change.before is None:
            return f"{path} is a new file. Change only the failing tests and their expected data."
        if kind not in OF_THE_TESTS:
            has_failing = any(file_of(result.node_id) == path for result in failing)
            if kind is None and has_failing and _only_examples_differ(change):
                return None
            return (
                f"{path} is {kind or 'source'}, so it is read-only here. Update the test instead."
            )
        if not path.endswith(".py") or any(r.uncollected and r.node_id == path for r in failing):
            return None
        names = {function_of(result.node_id).rpartition("::")[2] for result in failing}
        old, new = (Tests(view(text)).parts for text in (change.before, change.after))
        for name, part in old.items():
            own = name.rstrip("'").rpartition(".")[2]
            is_changed = name in new and ast.dump(part) != ast.dump(new[name])
            if is_changed and own.startswith("test") and own not in names:
                return f"`{name}` is not one of the failing tests, so it is read-only."
        return None

    def trim(self, patch: Patch) -> tuple[Patch, str]:
        return patch, ""


def is_asked(asked: tuple[str, ...], test: str) -> bool:
    return not asked or any(covers(it, test) or covers(test, it) for it in asked)


def _only_examples_differ(change: FileChange) -> bool:
    def rest(text: str) -> str:
        if not change.path.endswith(".py"):
            return EXAMPLE.sub("", text)
        tree = parse(text) or ast.Module([], [])
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | Definition) and (prose := ast.get_docstring(node)):
                node.body[0] = ast.Expr(ast.Constant(re.sub(r"\s", "", EXAMPLE.sub("", prose))))
        return ast.dump(tree)

    return rest(change.before or "") == rest(change.after)
