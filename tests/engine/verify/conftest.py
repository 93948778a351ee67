import pytest

from tests.support import agent_changes
from tests.support.git import git


@pytest.fixture
def repository(tmp_path):
    def make(files, *edits):
        root = tmp_path / "project"
        agent_changes.write(root, files)
        git(root, "init", "-q")
        git(root, "add", "-A")
        git(root, "commit", "-qm", "start")
        agent_changes.make(root, edits)
        return root

    return make
