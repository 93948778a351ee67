"""A quick, seeded share of `python -m benchmarks.stress`."""

import signal
import sys

import pytest

from tests.support import stress
from tests.support.programs import need

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]


@pytest.mark.extra
def test_random_edits_cancels_and_model_faults(tmp_path):
    assert stress.random_fixes(tmp_path, count=8, seed=3).total() == 8


def test_two_servers_on_one_workspace(tmp_path):
    assert stress.two_servers(tmp_path, rounds=1) == {"fixed": 2}


def test_a_killed_server_leaves_nothing_in_the_way(tmp_path):
    stress.kills(tmp_path, ["Trying rules and search"], signal.SIGKILL)


def test_a_full_scratch_disk_is_reported(tmp_path):
    need("bwrap")
    assert stress.full_disk(tmp_path, [64, 1024]) == {"cannot_run": 4}
