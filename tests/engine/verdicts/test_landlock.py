"""What Landlock refuses is put down to Landlock, and not to the user's set-up."""

import pytest

from reflexion_engine.diagnose.set_up import why_no_test_ran
from reflexion_engine.diagnose.surroundings import environment_fault
from reflexion_sandbox.isolation.choice import probe
from reflexion_sandbox.isolation.landlock import Landlock
from reflexion_sandbox.request import RunRequest
from tests.support.judging import open_environment

pytestmark = pytest.mark.slow

OWN_PORT_AND_TERMINAL = """
    --- test_own.py
    import os, pty, socket

    def test_port():
        socket.create_server(("127.0.0.1", 0)).close()

    def test_terminal():
        os.openpty()

    def test_pty():
        pty.openpty()
"""
PLUGIN = """
    --- conftest.py
    import socket

    def pytest_configure():
        socket.create_server(("127.0.0.1", 0)).close()
"""


@pytest.fixture(autouse=True)
def needs_landlock():
    if not probe(Landlock()).works:
        pytest.skip("Landlock does not work here")


def test_a_test_that_needs_its_own_port_or_terminal(project):
    with open_environment(project(OWN_PORT_AND_TERMINAL), isolation="landlock") as environment:
        failed = environment.run(RunRequest(observe=True)).failed
        causes = [environment_fault(environment, result) for result in failed]
    assert ["Install bubblewrap" in cause for cause in causes] == [True] * 3
    assert ["allow_network" in cause for cause in causes] == [True, False, False]


def test_a_plugin_that_opens_a_port(project):
    root = project(OWN_PORT_AND_TERMINAL + PLUGIN)
    with open_environment(root, isolation="landlock") as environment:
        cause = why_no_test_ran(environment, environment.run(RunRequest()))
    assert "Install bubblewrap" in cause and "plain pytest" not in cause
