"""Commits, uncommitted edits and packages as causes."""

import itertools
import random

import pytest

from reflexion_engine.causes.experiments import fewest
from tests.support.checkouts import BROKEN_SHOP, SHOP, TEST, checkout, environment, git, write

KEY = "Zq8vLm3Xt9Rb4Nc7Wd2Ke6Hy"


def commit(root, files, message="Step"):
    git(write(root, files), "add", "-A")
    git(root, "commit", "-qm", message)
    return git(root, "rev-parse", "HEAD").stdout.strip()


@pytest.fixture
def shop(tmp_path):
    return checkout(tmp_path / "shop", {"shop.py": SHOP, "test_shop.py": TEST, "pytest.ini": ""})


def test_narrowing_keeps_exactly_what_is_needed_together():
    rng = random.Random(0)
    for size, needed in itertools.product(range(1, 20), range(1, 4)):
        wanted = set(rng.sample(range(size), min(needed, size)))
        assert fewest(range(size), wanted.issubset) == tuple(sorted(wanted))


@pytest.mark.slow
def test_a_commit_is_found_in_a_merged_branch_before_a_rename(shop, explain, shown):
    git(shop, "checkout", "-qb", "side")
    commit(shop, {"notes.py": "A = 1\n"})
    commit(shop, {"shop.py": f"{SHOP}def (\n"}, "Cannot run")
    culprit = commit(shop, {"shop.py": f"RATE = 1\n\n{BROKEN_SHOP}", "notes.py": "A = 2\n"}, "$(x)")
    commit(shop, {"notes.py": "A = 3\n"})
    git(shop, "checkout", "-q", "-")
    commit(shop, {"other.py": "B = 1\n"})
    git(shop, "merge", "-q", "--no-edit", "side")
    git(shop, "mv", "shop.py", "till.py")
    commit(shop, {"test_shop.py": TEST.replace("shop", "till")})
    commit(shop, {"till.py": f'"""Prices."""\nRATE = 1\n\n{BROKEN_SHOP}'})
    outcome = explain(shop)
    (cause,) = outcome.causes
    assert (outcome.status, cause.commit) == ("explained", culprit)
    assert (cause.file, cause.line) == ("till.py", 5) and "+RATE" not in cause.diff
    assert [(note.file, note.line) for note in outcome.reflections] == [("till.py", 5)]
    assert "+    return price + price" in shown(shop, cause)[1]


@pytest.mark.slow
@pytest.mark.extra
def test_the_last_break_counts_and_a_shallow_clone_blames_nobody(shop, explain, tmp_path):
    for number, text in enumerate([BROKEN_SHOP] * 4 + [SHOP]):
        commit(shop, {"shop.py": text, "notes.py": f"A = {number}\n"})
    culprit = commit(shop, {"shop.py": BROKEN_SHOP})
    commit(shop, {"notes.py": "A = 9\n"})
    assert [cause.commit for cause in explain(shop).causes] == [culprit]
    git(tmp_path, "clone", "-q", "--depth=2", shop.as_uri(), "shallow")
    outcome = explain(tmp_path / "shallow")
    assert (outcome.status, outcome.causes) == ("gave_up", ())
    assert "none of 2" in outcome.reason and "--unshallow" in outcome.reason


@pytest.mark.slow
def test_an_unsaved_edit_to_source_or_test_is_found_and_an_old_secret_stays_hidden(shop, explain):
    commit(shop, {"shop.py": f'API_KEY = "{KEY}"\n{SHOP}'.replace("100", f"len('{KEY}') * 0.24")})
    (cause,) = explain(shop, buffers={"shop.py": BROKEN_SHOP}).causes
    assert (cause.kind, cause.file, cause.line) == ("uncommitted", "shop.py", 2)
    assert KEY not in repr(cause)
    (cause,) = explain(shop, buffers={"test_shop.py": TEST.replace("170", "171")}).causes
    assert (cause.kind, cause.file, cause.line) == ("uncommitted", "test_shop.py", 5)
    assert "changed the tests" in cause.text


@pytest.mark.slow
@pytest.mark.extra
def test_a_package_is_named_with_what_was_asked_for_before(tmp_path, explain):
    files = {"requirements.txt": "Fancy-Lib==1.4\n", "pytest.ini": ""}
    files["test_app.py"] = "import fancy\ndef test_load():\n    assert fancy.load('a', safe=True)\n"
    root = checkout(tmp_path / "app", files)
    loosened = commit(root, {"requirements.txt": "Fancy-Lib\n"})
    package = {
        "fancy.py": "def load(text):\n    return text\n",
        "fancy_lib-2.0.dist-info/METADATA": "Name: fancy-lib\nVersion: 2.0\n",
        "fancy_lib-2.0.dist-info/RECORD": "fancy.py,,\n",
    }
    write(environment(root / ".venv"), package)
    (cause,) = explain(root).causes
    assert (cause.kind, cause.file, cause.line) == ("dependency", "test_app.py", 3)
    assert all(part in cause.text for part in ("fancy-lib 2.0", "==1.4", loosened[:7]))
    for slip in ("fancy.load('a') + 1", "fancy.lload('a')"):
        own = files["test_app.py"].replace("fancy.load('a', safe=True)", slip)
        assert explain(root, buffers={"test_app.py": own}).causes == ()


@pytest.mark.slow
def test_a_flaky_test_gets_its_rate_and_no_commit(shop, explain):
    commit(shop, {"shop.py": "import os\n" + SHOP.replace("100", "100 + os.urandom(1)[0] % 2")})
    outcome = explain(shop, "test_shop.py::test_sale")
    assert [cause.kind for cause in outcome.causes] == ["chance"]
