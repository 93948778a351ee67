"""Which projects of a checkout `verify` judges, and with which environment."""

import json
import os

import pytest

from reflexion_engine.findings import Finding, SetSetting
from reflexion_engine.records import Doubt, Outcome, Task, Verification
from reflexion_server.cli.verify.combining import combined
from reflexion_server.cli.verify.reach import Project, find_projects
from reflexion_server.config import load_settings
from tests.support.checkouts import (
    BROKEN_SHOP,
    PYTEST_SECTION,
    SHOP,
    TEST,
    checkout,
    environment,
    git,
    shop_in,
    write,
)
from tests.support.command import reflexion

LIBRARY = {"lib/pyproject.toml": "", "lib/src/rates/__init__.py": "", "lib/test_rates.py": ""}
TWO = shop_in("a") | shop_in("b")
ONLY_TESTS = shop_in(".") | {"pyproject.toml": PYTEST_SECTION + 'testpaths = ["test_shop.py"]\n'}
WORKSPACE = {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["*"]\n'}

# A star marks a project that needs the whole checkout in its copy.
LAYOUTS = {
    "one of two": (TWO, "a/shop.py", "a"),
    "with prose beside it": (TWO, "a/shop.py README.md", "a"),
    "both": (TWO, "a/shop.py b/shop.py", "a b"),
    "outside every project": (TWO, "shared/rates.json", "a* b*"),
    "an imported library": (TWO | LIBRARY | {"b/x.py": "import rates"}, "lib/y.py", "b* lib"),
    "through another project": (
        TWO | LIBRARY | {"b/till.py": "import rates", "a/x.py": "from till import y"},
        "lib/y.py",
        "a* b* lib",
    ),
    "a sibling's data": (TWO | {"a/x.py": "open('../b/rates.json')"}, "b/rates.json", "a* b"),
    "the user of a library": (TWO | LIBRARY | {"b/x.py": "import rates"}, "b/y.py", "b*"),
    "an example": (ONLY_TESTS | shop_in("examples/demo"), "examples/demo/shop.py", "examples/demo"),
    "beside an example that is not run": (ONLY_TESTS | shop_in("examples/demo"), "shop.py", "."),
    "an example that the top runs": (shop_in(".") | shop_in("examples/c"), "examples/c/x.py", "."),
    "prose in another project": (TWO, "a/shop.py b/README.md", "a b"),
    "a module named in a string": (TWO | LIBRARY | {"b/x.py": "'-m rates'"}, "lib/y.py", "b* lib"),
    "named in configuration": (TWO | {"a/ci/paths.yml": "data: ../../b"}, "b/x.json", "a* b"),
    "a name that it has deeper down": (
        TWO | LIBRARY | {"b/routes/rates.py": "import rates"},
        "lib/y.py",
        "b* lib",
    ),
    "the top's env file": (TWO | {".env": "", "a/x.py": "'../.env'"}, "a/shop.py", "a*"),
    "only examples have tests": (shop_in("examples/c"), "rates.py", "examples/c*"),
    "a command": (
        TWO | LIBRARY | {"lib/pyproject.toml": "[project.scripts]\nbill = ''", "a/x.py": "'bill'"},
        "lib/y.py",
        "a* lib",
    ),
    "a plugin": (
        TWO | LIBRARY | {"lib/pyproject.toml": "[project.entry-points.pytest11]\nx = ''"},
        "lib/y.py",
        "a* b* lib",
    ),
    "a shared package": (
        TWO | {"a/acme/api.py": "from acme import core", "b/acme/core.py": ""},
        "b/acme/core.py",
        "a* b",
    ),
    "a fixture": (ONLY_TESTS | shop_in("tests/data/demo"), "tests/data/demo/shop.py", "."),
    "collected from the top": (shop_in(".") | shop_in("a"), "a/shop.py", "."),
    "not collected from the top": (ONLY_TESTS | shop_in("a"), "a/shop.py", "a"),
    "the project around it": (ONLY_TESTS | shop_in("a") | {"a/x.py": "import y"}, "y.py", ". a*"),
    "beside an example": (TWO | shop_in("examples/c"), "uv.lock", "a* b*"),
    "an example of no project": (TWO | shop_in("examples/c"), "examples/c/shop.py", "examples/c"),
    "tests with other names": ({"a/pytest.ini": "[pytest]\npython_files = c*.py"}, "a/c.py", "a"),
    "ignored by the top": (
        shop_in(".") | shop_in("a") | {"pytest.ini": "[pytest]\naddopts = --ignore=a\n"},
        "a/shop.py",
        ". a",
    ),
    "a workspace's member": (WORKSPACE | LIBRARY, "lib/y.py", "."),
    "a member with its own configuration": (WORKSPACE | TWO, "a/shop.py", "a"),
    "a package with no tests": (ONLY_TESTS | {"a/setup.py": ""}, "a/y.py", "."),
}


@pytest.mark.parametrize(("files", "edited", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_projects_that_a_change_affects(tmp_path, files, edited, expected):
    top = write(checkout(tmp_path, files), dict.fromkeys(edited.split(), "changed = 1\n"))
    assert affected(top) == expected


def affected(top, **change):
    found = (p for p in find_projects(top, top, Task(top, **change)) if p.is_affected)
    return " ".join(os.path.relpath(p.root, top) + "*" * (p.copy_root != p.root) for p in found)


OWN_TABLE = "[tool.reflexion]\nsearch = false\n"


@pytest.mark.parametrize(
    ("files", "edits", "expected"),
    [
        (shop_in(".") | shop_in("a"), {"a/pyproject.toml": OWN_TABLE}, ". a"),
        (shop_in("a"), {"pytest.ini": ""}, "a* ."),
        (shop_in("."), shop_in("a") | {"a/pyproject.toml": OWN_TABLE}, "a"),
    ],
)
def test_a_change_that_moves_the_borders_is_judged_within_the_old_too(
    tmp_path, files, edits, expected
):
    assert affected(write(checkout(tmp_path, files), edits)) == expected


def test_what_is_not_staged_sets_no_border_and_no_setting(tmp_path):
    top = write(checkout(tmp_path, TWO), {"a/shop.py": BROKEN_SHOP})
    git(top, "add", "-A")
    write(top, {"pytest.ini": "", "a/pyproject.toml": "[tool.reflexion"})
    assert affected(top, staged=True) == "a"
    sources = load_settings(top / "a", change=Task(top / "a", staged=True)).sources
    assert all(source.startswith("REFLEXION_") for source in sources.values())


@pytest.mark.parametrize(
    ("table", "status"),
    [("", "verified"), ('[tool.reflexion]\nreject_on = ["removed_test"]', "rejected")],
)
def test_a_removed_project_is_doubted(tmp_path, table, status):
    top = checkout(tmp_path, TWO | {"a/pyproject.toml": table})
    git(top, "rm", "-qr", "a")
    result = verdict(top)
    assert (result["status"], result["doubts"][0]["kind"]) == (status, "removed_test")
    assert "The tests of b were not run" in result["warnings"][-1]


def test_a_project_whose_tests_are_deleted_is_still_judged(tmp_path):
    top = checkout(tmp_path, TWO)
    git(top, "rm", "-q", "a/test_shop.py")
    assert affected(top) == "a"


def test_the_worst_status_wins_and_hides_no_other(tmp_path):
    broken = Doubt("regression", "t.py::test fails.", "t.py", 3)
    cure = Finding.of("Red.", SetSetting.of(tmp_path, "known_failures", ("b/t.py::test",)))
    red = Verification(1, 2, regressions=("t.py::test",))
    a, b, c = (tmp_path / name for name in "abc")
    outcomes = {
        Project(a, a): Outcome("rejected", "Why.", objections=(broken,), verification=red),
        Project(b, tmp_path): Outcome(
            "inconclusive", unknowns=(Doubt("suite_red", cure),), verification=Verification(3, 3)
        ),
        Project(c, c): Outcome("cannot_run", "No Python."),
    }
    outcome = combined(outcomes, tmp_path)
    assert (outcome.status, outcome.objections[0].file) == ("rejected", "a/t.py")
    assert outcome.verification == Verification(4, 5, regressions=("a/t.py::test",))
    assert outcome.unknowns[0].remedies == (SetSetting.of(b, "known_failures", ("t.py::test",)),)
    assert outcome.unknowns[1] == "In c: No Python."


def verdict(folder, *arguments):
    return json.loads(reflexion("verify", "--json", *arguments, cwd=folder).stdout)


@pytest.mark.extra
@pytest.mark.slow
def test_a_library_is_judged_by_its_sibling_in_that_ones_environment(tmp_path):
    library = {"lib/pyproject.toml": "", "lib/shop.py": SHOP, "lib/test_it.py": "def test(): pass"}
    test = "import only_here\n" + TEST
    top = checkout(tmp_path, library | {"app/pyproject.toml": "", "app/tests/test_app.py": test})
    write(environment(top / "app/.venv"), {"only_here.py": "", "lib.pth": str(top / "lib")})
    write(top, {"lib/shop.py": BROKEN_SHOP})
    for folder, prefix in ((top, "app/"), (top / "app", "")):
        result = verdict(folder)
        assert result["verification"]["regressions"] == [f"{prefix}tests/test_app.py::test_sale"]
    write(top, {"app/pyproject.toml": '[tool.reflexion]\nknown_failures = ["tests/*"]\n'})
    assert verdict(top)["status"] == "rejected"
    write(top, {"lib/shop.py": SHOP, "app/pyproject.toml": "", "web/app.js": ""})
    result = verdict(top)
    assert (result["status"], result["verification"]["total"]) == ("verified", 2), result


FINDER = """\
import importlib.machinery, sys
class Finder:
    def find_spec(name, path=None, target=None):
        if name == "shop":
            return importlib.machinery.PathFinder.find_spec(name, [{source!r}])
sys.meta_path.append(Finder)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("isolation", "by_finder"), [("auto", False), ("auto", True), ("process", False)]
)
def test_a_worktree_runs_its_own_code_in_the_main_environment(tmp_path, isolation, by_finder):
    files = {"pyproject.toml": "", "src/shop.py": SHOP, "test_shop.py": "import only_here\n" + TEST}
    main = checkout(tmp_path / "main", files)
    source = str(main / "src")
    hook = {"shop.pth": "import finder", "finder.py": FINDER.format(source=source)}
    installed = hook if by_finder else {"shop.pth": f"{source}\n{main}"}
    write(main, {".env": "KEY=1"})
    write(environment(main / ".venv"), {"only_here.py": "", **installed})
    git(main, "worktree", "add", "-q", tree := main / ".claude/worktrees/one")
    write(tree, {"src/shop.py": BROKEN_SHOP})
    if isolation != "process":
        peek = f"pytest.raises(OSError, open, {str(main / '.env')!r})"
        write(tree, {"test_peek.py": f"import pytest\ndef test():\n    {peek}\n"})
    result = verdict(tree, "--isolation", isolation)
    assert result["verification"]["regressions"] == ["test_shop.py::test_sale"], result
