"""Every verdict is checked against plain pytest on the patched tree."""

import pytest

from tests.support.random_projects import cases_of


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 53))]
)
def test_no_clean_pass_is_red_and_no_good_patch_is_refused(seed, tmp_path):
    assert [case.mistake for case in cases_of(seed, tmp_path / "shop")] == [None] * 4
