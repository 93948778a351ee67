"""Puts a role's question about one failure to the model."""

from collections.abc import Sequence

from reflexion_engine.agent.memory import Memory, changed_lines
from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.mentions import imported_files
from reflexion_engine.hiding.redactor import Redactor
from reflexion_engine.judge.problem import Problem
from reflexion_engine.models.base import Prompt, Reply
from reflexion_engine.models.metered import MeteredModel
from reflexion_engine.prompts.briefing import Background, Briefing
from reflexion_engine.prompts.hiding import hidden_patch
from reflexion_engine.prompts.templates import Templates
from reflexion_engine.records import Task
from reflexion_engine.settings import Role
from reflexion_engine.store import lessons
from reflexion_engine.workspace.history import RecentChanges, recent_changes
from reflexion_engine.workspace.node_ids import file_of
from reflexion_sandbox.secrets import clip

Turn = tuple[str, str]
"""A reply of the model, and our answer to it."""

_SHARES = {
    "usable": 0.9,  # line numbers take more tokens than the room allows for
    "history": 1 / 4,  # of the window, so that the code keeps the most
    "findings": 1 / 3,
    "turns": 2 / 3,  # in a window that overflows, what was asked for outweighs the briefing
}
_MOST_HISTORY = 12_000
_LONGEST_TURN = 240_000
"""The most characters in a turn. More would spend the run's tokens in a few turns."""


class Prompter:
    """The model, with the briefing and the memory that fill its prompts on one failure."""

    def __init__(
        self, model: MeteredModel, templates: Templates, problem: Problem, task: Task
    ) -> None:
        self.templates = templates
        self._model = model
        redactor, project = templates.redactor, problem.environment.project
        background = _background(problem, task, redactor)
        self.briefing = Briefing(project, problem.evidence, background, redactor)
        # With other failures in the same code, circling is better answered by turning to them.
        most_idle = 2 if problem.evidence.companions else 4
        self.memory = Memory(task.discarded, most_idle, redactor)

    def ask(
        self, role: Role, turns: Sequence[Turn] = (), findings: str = "", **values: object
    ) -> Reply:
        """The role's reply. Every turn has the same opening, unless the window is full."""

        def build(characters: int) -> Prompt:
            window = int(characters * _SHARES["usable"])

            def opening(room: int) -> Prompt:
                history = self.memory.view(min(int(window * _SHARES["history"]), _MOST_HISTORY))
                found = clip(findings, int(window * _SHARES["findings"]))
                return self.templates.prompt(
                    role, room, self.briefing, history=history, findings=found, **values
                )

            prompt = _continued(opening(window), turns)
            if turns and len(prompt.text) > window:
                kept = _latest(turns, int(window * _SHARES["turns"]))
                size = len(_continued(Prompt("", ""), kept).text)
                prompt = _continued(opening(window - size), kept)
            return prompt

        return self._model.ask(role, build)

    def room(self) -> int:
        """The most characters that one turn of the actor's can hold."""
        window = self._model.room("actor") * _SHARES["usable"]
        return min(int(window * _SHARES["turns"]), _LONGEST_TURN)


def _background(problem: Problem, task: Task, redactor: Redactor) -> Background:
    environment, evidence = problem.environment, problem.evidence
    advice = [f"The user says: {redactor.hide(task.hint)}"] if task.hint.strip() else []
    advice += [f"The user says: {redactor.hide(str(mark))}" for mark in task.marks]
    for patch in task.discarded[-1:]:
        lines = clip(changed_lines(hidden_patch(patch, redactor)), 1000)
        advice.append(f"The user turned this patch down:\n{lines}")
    if environment.settings.cache:
        for lesson in lessons.recall(task.root, evidence.suspects):
            advice.append(f"Lesson from an earlier fix in {lesson.function}: {lesson.text}")
    target = evidence.targets[0]
    frames = target.failure.frames if target.failure else ()
    relevant = [suspect.file for suspect in evidence.suspects] + list(evidence.read_files)
    relevant += [frame.path for frame in frames if frame.in_project]
    relevant += [
        *sorted(target.lines),
        *imported_files(environment.project, file_of(target.node_id)),
    ]
    relevant += sorted(evidence.import_lines)
    sandbox = environment.sandbox
    changes = recent_changes(sandbox.root, Project(sandbox.snapshot), relevant)
    causes = [it for it in problem.log.so_far.causes if it.failing in evidence.target_ids]
    # Only a test that is to follow the code needs a last commit that nothing has shown to matter.
    if any(it.diff for it in causes) or (changes.is_committed and not problem.goal.edits_tests):
        changes = RecentChanges()
    failures, goal = problem.found.failures, problem.goal
    return Background(advice, failures, changes, environment.base, goal, causes)


def _continued(prompt: Prompt, turns: Sequence[Turn]) -> Prompt:
    for reply, answer in turns:
        prompt = prompt.then(reply, answer)
    return prompt


def _latest(turns: Sequence[Turn], room: int) -> list[Turn]:
    """The last turn, cut if need be, and as many before it as fit whole."""
    reply, answer = turns[-1]
    reply = clip(reply, room // 8)
    kept = [(reply, clip(answer, room - len(reply)))]
    for reply, answer in reversed(turns[:-1]):
        if len(reply) + len(answer) + sum(len(said) + len(told) for said, told in kept) > room:
            break
        kept.insert(0, (reply, answer))
    return kept
