"""Outside programs that some tests need."""

import os
import shutil
from pathlib import Path

import pytest

TOOLS = Path(os.environ.get("REFLEXION_TEST_TOOLS", "/opt/reflexion-tools"))


def missing(reason):
    """Skip, except in CI, where everything has been installed."""
    if os.environ.get("REFLEXION_TEST_STRICT"):
        pytest.fail(reason)
    pytest.skip(reason)


def need(program, prefix=None):
    """The program's path: from the tool folder `prefix` that `.ci/run` fills, else from PATH."""
    installed = TOOLS / (prefix or program) / "bin" / program
    found = str(installed) if installed.exists() else shutil.which(program)
    return found or missing(f"{program} is not installed")
