import threading
from dataclasses import dataclass

import pytest

from reflexion_engine.records import Outcome, Task
from reflexion_engine.run import fix
from reflexion_engine.settings import Settings
from tests.support.projects import read_tree
from tests.support.scripted_server import ScriptedServer


@dataclass
class Run:
    outcome: Outcome
    prompts: list
    events: list


@pytest.fixture
def run(session, project):
    """Run a fix on a project or its text. `replies` script a model, and turn search off."""

    def run(where, *tests, replies=None, task=None, cancel=None, server=None, **settings):
        root = project(where) if isinstance(where, str | dict) else where
        before, events = read_tree(root), []
        with ScriptedServer(replies or []) as own:
            server = server or (own if replies else None)
            if server:
                settings = {"search": False} | server.settings | settings
            outcome = fix(
                Task(root, tests, **(task or {})),
                Settings(**{"mutation_seconds": 0} | settings),
                emit=events.append,
                cancel=cancel or threading.Event(),
                session=session,
            )
        assert read_tree(root) == before
        assert "Internal error" not in (outcome.reason or "")
        return Run(outcome, server.prompts if server else [], events)

    return run
