"""The parts of the server that all of its work uses."""

from reflexion_engine.records import Task
from reflexion_server.lsp.editor.state import Editor
from reflexion_server.lsp.notes.board import Board
from reflexion_server.lsp.runs.engine import Engine
from reflexion_server.lsp.runs.feedback import Feedback
from reflexion_server.lsp.runs.history import History
from reflexion_server.lsp.runs.jobs import Jobs
from reflexion_server.lsp.runs.target import Target


class Services:
    """The editor, the engine, the jobs, the diagnostics, the past runs and the feedback."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.engine = Engine(editor.models)
        self.jobs = Jobs(editor.client)
        self.board = Board(editor)
        self.history = History()
        self.feedback = Feedback()

    def task(self, target: Target) -> Task:
        """The engine's task for a target, with the buffers as they are now."""
        buffers = self.editor.documents.buffers(target.root)
        return Task(
            target.root,
            target.tests,
            buffers,
            base=target.base,
            traceback=target.traceback,
            with_tests=target.with_tests,
            survivor=target.survivor,
            marks=self.feedback.marks(target),
        )
