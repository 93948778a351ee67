import subprocess
import threading

import pytest

from reflexion_engine.records import Task
from reflexion_engine.settings import Settings
from tests.support.projects import read_tree
from tests.support.scripted_server import ScriptedServer

GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]


@pytest.fixture
def stale(project):
    """A committed project, whose source the user has then changed."""

    def stale(files, *changes, path="words.py"):
        root = project({p: it if type(it) is bytes else it.encode() for p, it in files.items()})
        for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "start"]):
            subprocess.run([*GIT, *step], cwd=root, check=True)
        for old, new in changes:
            assert old.encode() in (root / path).read_bytes()
            (root / path).write_bytes(
                (root / path).read_bytes().replace(old.encode(), new.encode())
            )
        return root

    return stale


@pytest.fixture
def run(session):
    """Runs a job. `replies` script a model, whose prompts are left in `run.prompts`."""

    def run(job, root, replies=(), settings=(), **task):
        before = read_tree(root)
        with ScriptedServer(list(replies)) as server:
            model = {"search": False, **server.settings} if replies else {}
            outcome = job(
                Task(root, **task),
                Settings(**model, **{"mutation_seconds": 0} | dict(settings)),
                emit=lambda event: None,
                cancel=threading.Event(),
                session=session,
            )
        run.prompts = server.prompts
        assert read_tree(root) == before
        assert "Internal error" not in (outcome.reason or ""), outcome.reason
        return outcome

    return run
