"""What `fix` makes of an order, a seed, a commit, and ids that change."""

import pytest

from tests.support.checkouts import BROKEN_SHOP, SHOP, TEST, checkout, git, write
from tests.support.samples import edit

pytestmark = pytest.mark.slow


def test_the_model_is_told_the_commit(run, tmp_path):
    root = checkout(tmp_path / "shop", {"shop.py": SHOP, "test_shop.py": TEST, "pytest.ini": ""})
    git(write(root, {"shop.py": BROKEN_SHOP}), "commit", "-qam", "Tidy the prices")
    done = run(root, replies=[edit("shop.py", BROKEN_SHOP.strip(), SHOP.strip())])
    assert (done.outcome.status, done.outcome.causes[0].kind) == ("fixed", "commit")
    assert "Tidy the prices" in done.prompts[0]


def test_source_is_not_patched_for_a_test_that_needs_one_in_another_file(run):
    text = """
    --- store.py
    ITEMS = {}
    def size():
        return len(ITEMS) + 0
    --- test_a.py
    import store
    def test_put():
        store.ITEMS["k"] = 1
    --- test_b.py
    import store
    def test_size():
        assert store.size() > 0
    """
    outcome = run(text, "test_b.py::test_size").outcome
    assert (outcome.status, outcome.leads) == ("gave_up", ())
    assert [cause.tests for cause in outcome.causes] == [("test_a.py::test_put",)]


@pytest.mark.parametrize("order", [pytest.param("a,b", marks=pytest.mark.extra), "b,a"])
def test_a_patch_must_hold_under_the_failing_seed_and_others(run, order, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    text = f"""
    --- tags.py
    def joined(words):
        unique = set(words)
        return ",".join(unique)
    --- test_tags.py
    from tags import joined
    def test_joined():
        assert joined("{order}".split(",")) == "{order}"
    """
    line = '    return ",".join(unique)'
    ways = ("reversed([*unique])", "dict.fromkeys(words)")
    replies = [edit("tags.py", line, line.replace("unique", way)) for way in ways]
    outcome = run(text, replies=replies, reflect=False).outcome
    assert outcome.status == "fixed" and "fromkeys" in outcome.patch.diff()
    assert [cause.kind for cause in outcome.causes] == ["hash_seed"]


def test_a_case_whose_id_changes_is_fixed(run):
    text = """
    --- ids.py
    def short(name):
        return name[:3]
    --- test_ids.py
    import pytest, uuid
    from ids import short
    @pytest.mark.parametrize("name", ["ab", uuid.uuid4().hex])
    def test_short(name):
        assert short(name) == name[:4]
    """
    reply = edit("ids.py", "    return name[:3]", "    return name[:4]")
    outcome = run(text, "test_ids.py::test_short[0123abc]", replies=[reply]).outcome
    assert (outcome.status, outcome.tests) == ("fixed", ("test_ids.py::test_short[#2]",))


def test_a_test_that_is_skipped_without_an_earlier_one_is_fixed_after_it(run):
    text = """
    --- calc.py
    def add(a, b):
        return a - b
    --- test_calc.py
    import pytest
    from calc import add
    PASSED = []
    def test_zero():
        PASSED.append(add(0, 0))
    def test_add():
        if not PASSED:
            pytest.skip("depends on test_zero")
        assert add(2, 3) == 5
    """
    reply = edit("calc.py", "    return a - b", "    return a + b")
    outcome = run(text, "test_calc.py::test_add", replies=[reply]).outcome
    assert (outcome.status, outcome.causes[0].tests) == ("fixed", ("test_calc.py::test_zero",))
