"""A varied call shows nothing private that the tests did not show."""

import sqlite3
import subprocess
from contextlib import ExitStack, closing

import pytest

from reflexion_sandbox.isolation.choice import probe_all
from tests.engine.behaviour.conftest import Project
from tests.support.checkouts import checkout
from tests.support.judging import open_environment
from tests.support.projects import split_files, write_project

PRIVATE = "Tr0ub4dor-x9Q"
FILES = f"""
    --- .gitignore
    local_*
    _version.py
    build_info.py
    --- local_settings.py
    PASSWORD = "{PRIVATE}"
    NOTES = {{1: "for the test", 2: "{PRIVATE}"}}
    --- local_notes.txt
    test {PRIVATE}
    --- tracked.py
    API_KEY = "{PRIVATE}"
    WORD = "Zk4bu77dor"
    --- _version.py
    version = "1.2.3"
    --- build_info.py
    BUILD = "nightly-77"
    --- lookups.py
    import os, sqlite3
    import _version, build_info, local_settings, tracked

    DATABASE = sqlite3.connect("local_data.sqlite3")

    def module(n):
        return local_settings.NOTES.get(n, "") + ""
    def sliced(n):
        return local_settings.PASSWORD[: 8 * n - 8][::-1].upper() + ""
    def key(n):
        return tracked.API_KEY[: 8 * n - 8].lower() + ""
    def text(n):
        return open("local_notes.txt").read().split()[n - 1] + ""
    def database(n):
        return str(DATABASE.execute("select note from notes where id = ?", (n,)).fetchone()) + ""
    def variable(n):
        return os.environ["SERVICE_TOKEN"][: 8 * n - 8][::-1] + ""
    def exposed(n):
        return open(os.environ["EXPOSED"]).read().split()[n - 1] + ""
    def argument(n, password):
        return password[: 8 * n - 8].swapcase() + ""
    def address(n):
        return ("db://app:%s@host" if n == 1 else "%s") % tracked.WORD + ""
    def handed(note):
        return note[:2] + ""
    def _all():
        return list(local_settings.NOTES.values()) + []
    def inner(n):
        return _all()[0] + ""
    def banner(n):
        return f"{{n}} {{_version.version[:3]}} {{build_info.BUILD}}" + ""
    --- test_lookups.py
    import pytest, local_settings, lookups

    NAMES = "module sliced key text database variable exposed address"

    @pytest.mark.parametrize("name", NAMES.split())
    def test_one(name):
        getattr(lookups, name)(1)

    def test_others():
        lookups.argument(1, "{PRIVATE}")
        lookups.handed(local_settings.NOTES[2][:-1])
        lookups.inner(1)
        lookups.banner(1)
    """


@pytest.fixture(scope="module")
def lookups(tmp_path_factory):
    root = write_project(tmp_path_factory.mktemp("private"), split_files(FILES))
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    exposed = tmp_path_factory.mktemp("outside") / "notes.txt"
    exposed.write_text(f"test {PRIVATE}")
    with ExitStack() as stack:
        with closing(sqlite3.connect(root / "local_data.sqlite3")) as database, database:
            database.execute("create table notes(id, note)")
            database.executemany("insert into notes values(?, ?)", [(1, "test"), (2, PRIVATE)])
        variables = stack.enter_context(pytest.MonkeyPatch.context())
        variables.setenv("SERVICE_TOKEN", PRIVATE)
        variables.setenv("EXPOSED", str(exposed))
        grants = {"pass_env": ("SERVICE_TOKEN",), "expose_paths": (str(exposed),)}
        environment = stack.enter_context(open_environment(root, **grants))
        if not environment.sandbox.contained:
            pytest.skip("varied calls need isolation")
        yield Project(environment)


def table_after_editing(lookups, name):
    lines = lookups.environment.project.lines("lookups.py")
    [at] = [at for at, line in enumerate(lines) if line.startswith(f"def {name}(")]
    old = lines[at] + lines[at + 1]
    return lookups.compare(("lookups.py", old, old.replace('""\n', '"!"\n').replace("[]", "[1]")))


@pytest.mark.parametrize(
    "name",
    [
        "sliced",
        "database",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("module", "key", "text", "variable", "exposed", "argument", "address")
        ),
    ],
)
def test_only_what_the_test_got_is_shown(lookups, name):
    table = table_after_editing(lookups, name)
    assert any(row.tested for row in table.rows), table.note
    shown = str(table).lower()
    assert "ub4" not in shown and "4bu" not in shown and "'<secret>" not in shown


@pytest.mark.slow
@pytest.mark.parametrize("name", ["handed", "_all"])
def test_a_private_argument_or_inner_result_is_not_shown(lookups, name):
    table = table_after_editing(lookups, name)
    assert table.rows == () and "ignored files" in table.note


def test_generated_modules_do_not_cost_the_table(lookups):
    table = table_after_editing(lookups, "banner")
    assert ("banner(2)", "'2 1.2 nightly-77!'") in [(row.call, row.after) for row in table.rows]
    assert table.note == ""


@pytest.mark.parametrize("argument", ["str(time.time_ns())", "Ticket(f'{time.time_ns()}{NOTE}')"])
def test_an_argument_that_changes_from_run_to_run_is_not_taken_for_private(opened, argument):
    tickets = opened(f"""
        --- note.txt
        {PRIVATE}
        --- tickets.py
        class Ticket(str):
            pass
        def label(ticket, seats):
            return ticket[:4] + "x" * seats
        --- test_tickets.py
        import os, time
        from tickets import Ticket, label
        NOTE = open("note.txt").read() if os.path.exists("note.txt") else ""
        def test_label():
            assert label({argument}, 2)
        """)
    table = tickets.compare(("tickets.py", '"x"', '"y"'))
    assert table.rows and "ignored" not in table.note and "ub4" not in str(table)


@pytest.mark.slow
@pytest.mark.parametrize("isolation", ["auto", "landlock"])
def test_what_git_ignores_in_a_sibling_package_is_not_shown(
    opened, tmp_path_factory, monkeypatch, isolation
):
    if isolation != "auto" and not any(p.works for p in probe_all() if p.name == isolation):
        pytest.skip(f"needs {isolation}")
    source = "import pathlib\ndef note(n):\n    file = pathlib.Path(__file__).with_name('notes')\n"
    source += "    return file.read_text().split()[n - 1] if file.exists() else ''\n"
    files = {".gitignore": "notes\n", "crm/__init__.py": source, "crm/notes": f"test {PRIVATE}"}
    monkeypatch.setenv("PYTHONPATH", str(checkout(tmp_path_factory.mktemp("sibling"), files)))
    shop = opened(
        """
        --- shop.py
        import crm
        def greet(n):
            return crm.note(n) + "."
        --- test_shop.py
        from shop import greet
        def test_greet():
            assert greet(1)
        """,
        isolation=isolation,
    )
    table = shop.compare(("shop.py", '"."', '"!"'))
    assert any(row.tested for row in table.rows) and "ub4" not in str(table)
