import subprocess
import threading

import pytest

from reflexion_engine.records import Task
from reflexion_engine.run import why
from reflexion_engine.settings import Settings
from tests.support.projects import read_tree


@pytest.fixture
def explain(session):
    def explain(root, *tests, buffers=None, **settings):
        before, task = read_tree(root), Task(root, tests, buffers or {})
        outcome = why(
            task, Settings(**settings), emit=id, cancel=threading.Event(), session=session
        )
        assert read_tree(root) == before
        assert "Internal error" not in f"{outcome.reason} {outcome.warnings}"
        return outcome

    return explain


@pytest.fixture
def shown():
    """The exit status and output of a cause's command."""

    def shown(root, cause):
        done = subprocess.run(cause.command, shell=True, cwd=root, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return shown
