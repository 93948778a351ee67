import os
import sys

import pytest

from tests.support.projects import write_project


@pytest.fixture(autouse=True, scope="session")
def plain_pytest():
    """A plugin that merely lies around would be loaded for every sandboxed run, which is slow."""
    with pytest.MonkeyPatch.context() as variables:
        variables.setenv("VIRTUAL_ENV", sys.prefix)
        variables.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        yield


@pytest.fixture(autouse=True)
def private_user_folders(tmp_path_factory, monkeypatch):
    """No test sees the developer's own settings, keys or stored runs."""
    home = tmp_path_factory.mktemp("user")
    for kind in ("CONFIG", "DATA", "CACHE", "STATE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(home / kind.lower()))
    for name in list(os.environ):
        ours = name.startswith("REFLEXION_") and not name.startswith("REFLEXION_TEST_")
        if ours or name.endswith(("_API_KEY", "_PROJECT_DIR")) or name.startswith("PYTEST_XDIST"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("REFLEXION_MUTATION_SECONDS", "0")  # Only tests of survivors pay for them.
    return home


@pytest.fixture
def project(tmp_path):
    """Write a multi-file string as a project, and return its root."""
    return lambda text, name="project": write_project(tmp_path / name, text)
