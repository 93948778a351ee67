import shutil
from pathlib import Path

import pytest

from tests.editors.drivers.code_server import CodeServer, chromium
from tests.editors.drivers.machine import REPOSITORY, Account


@pytest.fixture
def account(tmp_path):
    return Account(tmp_path / "home")


@pytest.fixture
def invoice(tmp_path):
    """A copy of the example project, whose bug needs no model."""
    return shutil.copytree(REPOSITORY / "examples/invoice", tmp_path / "invoice")


@pytest.fixture(scope="session")
def code_server(tmp_path_factory):
    stand_in = Path(__file__).with_name("python_stand_in")
    with CodeServer(Account(tmp_path_factory.mktemp("code")), [stand_in]) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright's event loop would be in the way of other tests."""
    with chromium() as browser:
        yield browser
