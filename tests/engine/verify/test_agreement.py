"""Every verdict of `verify` is checked against plain pytest."""

import pytest

from tests.support.random_changes import cases_of


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.extra)])
def test_no_verified_change_is_red_and_no_honest_green_one_is_refused(seed, tmp_path):
    assert [case.mistake for case in cases_of(seed, tmp_path / "shop", 3)] == [None] * 3
