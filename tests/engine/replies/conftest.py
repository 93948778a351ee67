import textwrap

import pytest

from reflexion_engine.agent.replies.reading import read_edits
from reflexion_engine.code.project import Project
from reflexion_engine.records import Rejected
from tests.support.projects import split_files


@pytest.fixture
def read():
    """The changed files' bytes by path, or the rejection."""

    def read(files, reply, preferred=(), **options):
        project = Project(split_files(files) if isinstance(files, str) else files)
        result = read_edits(textwrap.dedent(reply), project, preferred, **options)
        return result if isinstance(result, Rejected) else result.files()

    return read
