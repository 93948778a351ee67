"""The actor: looks things up if it must, then proposes a patch or gives up."""

from dataclasses import dataclass

from reflexion_engine.agent import rule_notes
from reflexion_engine.agent.actions import Action, LookUps, read_actions, read_script
from reflexion_engine.agent.giving_up import needed_package, reason_to_give_up
from reflexion_engine.agent.notes import labelled_parts
from reflexion_engine.agent.prompter import Prompter, Turn
from reflexion_engine.agent.renames import with_renames
from reflexion_engine.agent.replies.reading import ALREADY_KEPT, read_edits
from reflexion_engine.agent.replies.scanning import prose
from reflexion_engine.diagnose.dependencies import how_to_add
from reflexion_engine.diagnose.surroundings import missing_file
from reflexion_engine.events import ActionTaken
from reflexion_engine.findings import Finding, InTerminal
from reflexion_engine.judge.edits import is_test_code
from reflexion_engine.judge.problem import Problem
from reflexion_engine.patch import Patch
from reflexion_engine.prompts.excerpt import without_gutter
from reflexion_engine.records import Proposal, Reflection, Rejected
from reflexion_engine.workspace.node_ids import file_of
from reflexion_engine.workspace.scope import is_read_only

_CUT_OFF = Rejected(
    "bad_edit",
    "The reply was cut off at its length limit, so none of it was applied. Send a shorter edit.",
)
_SAME_REPLY = Rejected("repeated", "This reply is the same as an earlier one.")
_LEAST_ROOM_FOR_A_LOOK_UP = 1200


@dataclass(frozen=True)
class Surrender:
    """The model's decision to give up."""

    note: Reflection
    reason: str


class Actor:
    """The role that writes patches for one failure."""

    def __init__(self, prompter: Prompter, problem: Problem) -> None:
        self._prompter = prompter
        self._problem = problem
        self._redactor = prompter.templates.redactor
        self._evidence = prompter.briefing.evidence
        self._look_ups = LookUps(problem.environment, problem.evidence, self._redactor)
        self._unusable: set[str] = set()
        self._found: dict[Action, str] = {}
        self.left_out: list[str] = []
        """A sentence on each part of the latest reply that is not in its patch."""

    @property
    def findings(self) -> str:
        """What the latest trial looked up."""
        return "\n".join(self._found.values())

    def act(self) -> Proposal | Rejected | Surrender:
        """One trial: a conversation that starts clean, and grows with each look-up."""
        prompter, budget = self._prompter, self._problem.budget
        self._found = {}
        turns: list[Turn] = []
        values = {
            "may_act": budget.calls_left() > 1,
            "example_path": next(iter(self._suspect_files()), "path/to/file.py"),
            "ports_tests": self._problem.goal.ports_tests,
            "next_step": prompter.memory.next_step,
        }
        while True:
            self._problem.log.stage("act")
            reply = prompter.ask("actor", turns, "", **values)
            if reply.cut_off:
                return self._unusable_reply(reply.text, _CUT_OFF)
            # A script's fence must not be taken for an edit.
            move = None if read_script(reply.text) else self._read_move(reply.text)
            if move is ALREADY_KEPT and all(told != ALREADY_KEPT.reason for _, told in turns):
                turns.append((reply.text, ALREADY_KEPT.reason))
                continue
            if move:
                return move
            new = [action for action in read_actions(reply.text) if action not in self._found]
            if not new:
                return _SAME_REPLY
            answer = prompter.templates.render(
                "findings.txt", findings=self._look_up(new), calls_left=budget.calls_left()
            )
            turns.append((reply.text, answer))

    def _read_move(self, reply: str) -> Proposal | Rejected | Surrender | None:
        """The reply's patch, rejection or surrender. None if it only asks for look-ups."""
        environment = self._problem.environment
        project, language = environment.project, environment.settings.language
        text, words = self._redactor.restore(without_gutter(reply)), prose(reply)
        version = environment.sandbox.python_version
        self.left_out = []
        say = self.left_out.append
        edits = read_edits(text, project, self._suspect_files(), version, environment.base, say)
        edits = with_renames(edits, words, project, self._may_rename_in, say)
        if isinstance(edits, Patch):
            cause = labelled_parts(words).get("root_cause", "")
            note = rule_notes.on_fix(edits, self._evidence, cause)
            return Proposal(edits, "model", note)
        has_no_edit = edits.fault == "no_edit" or edits is ALREADY_KEPT
        reason = reason_to_give_up(words)
        remedies = []
        if package := needed_package(words):
            command = how_to_add(project, environment.sandbox.python, package)
            reason = f"The fix needs `{package}`."
            remedies.append(InTerminal(f"Check that name, then add it: `{command}`"))
        if reason is not None:
            note, whole = rule_notes.on_surrender(reason, self._evidence, language)
            return Surrender(note, Finding.of(whole, *remedies))
        if has_no_edit and read_actions(reply):
            return None
        return edits if has_no_edit else self._unusable_reply(reply, edits)

    def _may_rename_in(self, path: str) -> bool:
        environment = self._problem.environment
        if self._problem.goal.ports_tests and is_test_code(environment.project, path):
            return True
        return not is_read_only(environment.project, path, environment.settings.read_only)

    def _unusable_reply(self, reply: str, verdict: Rejected) -> Rejected:
        if reply in self._unusable:
            return Rejected("repeated", f"{_SAME_REPLY.reason} {verdict.reason}")
        self._unusable.add(reply)
        return verdict

    def _look_up(self, actions: list[Action]) -> str:
        room = self._prompter.room() * 9 // 10
        for number, action in enumerate(actions):
            self._problem.log.emit(ActionTaken(action.name, action.argument))
            # Each may take what the later ones can spare.
            later = len(actions) - number - 1
            most = max(room - later * _LEAST_ROOM_FOR_A_LOOK_UP, room // (later + 1), 200)
            heading = action.name if action.name == "RUN" else f"{action.name} {action.argument}"
            self._found[action] = f"## {heading}\n{self._look_ups.perform(action, most)}"
            room -= len(self._found[action])
        return "\n".join(self._found[action] for action in actions)

    def _suspect_files(self) -> list[str]:
        evidence = self._problem.evidence
        if self._problem.goal.edits_tests:
            target = evidence.targets[0]
            return [target.place.path if target.place else file_of(target.node_id)]
        missing = missing_file(self._problem.environment.project, evidence.targets[0])
        files = [missing] if missing else []
        return list(dict.fromkeys(files + [suspect.file for suspect in evidence.suspects]))
