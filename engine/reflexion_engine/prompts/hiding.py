"""Records with their secrets hidden. Prompts are cut from these, since half a secret that a cut
leaves behind can no longer be recognised."""

from dataclasses import replace

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.hiding.private_files import is_private
from reflexion_engine.hiding.records import hidden
from reflexion_engine.hiding.redactor import Redactor
from reflexion_engine.patch import Patch
from reflexion_engine.source import split_lines
from reflexion_engine.workspace.node_ids import file_of
from reflexion_sandbox.report import TestResult


def may_show(project: Project, path: str) -> bool:
    """Whether a file is neither binary nor of a kind that is all secrets."""
    return not is_private(path) and b"\0" not in project.files.get(path, b"")[:1024]


class HiddenProject(Project):
    """The same structure and line numbers, with placeholders in the lines."""

    def __init__(self, project: Project, redactor: Redactor) -> None:
        vars(self).update(vars(project))
        self._redactor = redactor
        self._hidden: dict[str, list[str]] = {}

    def lines(self, path: str) -> list[str]:
        if path not in self._hidden:
            self._hidden[path] = split_lines(self._redactor.hide(self.source(path).text, path))
        return self._hidden[path]


def hidden_patch(patch: Patch, redactor: Redactor) -> Patch:
    hide = redactor.hide
    return Patch(
        tuple(
            replace(c, before=c.before and hide(c.before, c.path), after=hide(c.after, c.path))
            for c in patch.changes
        )
    )


def hidden_result(result: TestResult, redactor: Redactor) -> TestResult:
    return replace(hidden(result, redactor), node_id=result.node_id)


def hidden_evidence(evidence: Evidence, project: Project, redactor: Redactor) -> Evidence:
    """The evidence with its secrets hidden, including those marked only in the files that ran."""
    target = evidence.targets[0]
    ran = [suspect.file for suspect in evidence.suspects] + list(target.lines)
    for path in dict.fromkeys([file_of(target.node_id), *ran, *evidence.read_files]):
        redactor.learn(project.source(path).text, path)
    return replace(evidence, targets=tuple(hidden_result(t, redactor) for t in evidence.targets))
