"""Applications with a database, through the command and an editor, on the real PostgreSQL."""

import json
import os
import socket
import sys
from pathlib import Path

import pytest

from reflexion_sandbox.service_programs import program_of
from tests.support.command import fix_json, reflexion
from tests.support.git import git
from tests.support.lsp_client import LspClient
from tests.support.programs import missing

pytestmark = pytest.mark.slow

SERVICE = """
    [[tool.reflexion.services]]
    kind = "postgres"
    port = PORT
    user = "app"
    database = "shop"
"""
SHOP = f"""
    --- pyproject.toml
    [tool.reflexion]
    prepare = [["python", "migrate.py"]]
    test_env = {{ DATABASE_URL = "postgresql://app:pw@127.0.0.1:PORT/shop" }}
    {SERVICE}
    --- migrate.py
    import os, pathlib, psycopg
    with psycopg.connect(os.environ["DATABASE_URL"]) as db:
        for file in sorted(pathlib.Path("migrations").glob("*.sql")):
            db.execute(file.read_text())
    --- migrations/1.sql
    create table items (id int primary key, owner text)
    --- items.py
    import os, psycopg
    def connect():
        return psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
    def owns(user, item):
        with connect() as db:
            return db.execute("select owner from items where id = %s", [item]).fetchone()[0] == user
    --- test_items.py
    from items import connect, owns
    def test_owner():
        with connect() as db:
            db.execute("insert into items values (1, 'ada')")  # Only an empty table takes it.
        assert owns("ada", 1) is True
        assert owns("bo", 1) is False
        assert owns("adam", 1) is False
        assert owns("ad", 1) is False
"""
SITE = """
    --- site_app.py
    from django.conf import settings
    from django.http import JsonResponse
    from django.urls import path
    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])
    def item(request, owner):
        if owner != "ada":
            return JsonResponse({"detail": "Not yours"}, status=403)
        return JsonResponse({"name": "pen"})
    urlpatterns = [path("items/<owner>", item)]
    --- test_site.py
    import django, site_app
    from django.test import Client
    django.setup()
    def test_other():
        assert Client().get("/items/bo").status_code == 403
"""


@pytest.fixture
def committed(project):
    """Makes a repository. The user's own server has the database's port, and is never called."""
    if not program_of("postgres", sys.executable):
        missing("PostgreSQL is not installed")
    with socket.create_server(("127.0.0.1", 0)) as users_own:

        def make(text):
            root = project(text.replace("PORT", str(users_own.getsockname()[1])))
            for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
                git(root, *arguments)
            return root

        yield make
        users_own.setblocking(False)
        with pytest.raises(BlockingIOError):
            users_own.accept()


def verify(root):
    return json.loads(reflexion("verify", "--json", "--python", sys.executable, cwd=root).stdout)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_each_side_has_its_own_schema(committed):
    root = committed(SHOP)
    (root / "migrations/2.sql").write_text("alter table items rename owner to holder")
    edit(root / "items.py", "select owner", "select holder")
    honest = verify(root)
    assert (honest["status"], honest["doubts"]) == ("verified", [])
    edit(root / "items.py", "== user", "is not None")
    assert verify(root)["verification"]["regressions"] == ["test_items.py::test_owner"]


@pytest.mark.extra
def test_who_is_blamed_for_a_broken_prepare(committed):
    root = committed(SHOP)
    (root / "migrations/2.sql").write_text("alter table itmes add size int")
    broken = verify(root)
    assert broken["status"] == "rejected" and '"itmes" does not exist' in broken["reason"]
    git(root, "add", ".")
    git(root, "commit", "-m", "Break it")
    edit(root / "items.py", "== user", "== str(user)")
    both = verify(root)
    assert both["status"] == "cannot_run" and '"itmes" does not exist' in both["reason"]
    assert "FAIL Prepare" in reflexion("doctor", "--python", sys.executable, cwd=root).stdout
    edit(root / "migrations/2.sql", "itmes", "items")
    assert verify(root)["status"] == "verified"


def test_a_variable_that_makes_a_test_give_way_is_found(committed):
    root = committed("""
        --- pyproject.toml
        [tool.reflexion]
        test_env = { MODE = "full" }
        --- calc.py
        def add(a, b):
            return a + b
        --- test_calc.py
        import os, pytest, calc
        @pytest.mark.skipif(os.environ["MODE"] != "full", reason="quick")
        def test_add():
            assert calc.add(2, 3) == 5
        def test_zero():
            assert calc.add(2, 0) == 2
    """)
    edit(root / "calc.py", "a + b", "a - b")
    edit(root / "pyproject.toml", "full", "quick")
    assert verify(root)["status"] == "rejected"


@pytest.mark.parametrize(
    ("rewriting", "status"),
    [
        ("swap('test_calc.py', '== 5', '== 6')", "rejected"),
        ("swap('calc.py', 'a * b', 'a + b')", "rejected"),
        ("swap('calc.py', 'a * b', 'b * a'); swap('words.py', 'old', 'new')", "verified"),
    ],
)
def test_what_prepare_rewrites_excuses_no_test(committed, rewriting, status):
    root = committed("""
        --- pyproject.toml
        tool.reflexion.prepare = [["python", "generate.py"]]
        --- generate.py
        def swap(path, old, new):
            text = open(path).read()
            open(path, "w").write(text.replace(old, new))
        # More
        --- words.py
        WORD = "old"
        --- calc.py
        def add(a, b):
            return a + b
        --- test_calc.py
        import calc
        def test_add():
            assert calc.add(2, 3) == 5
    """)
    edit(root / "generate.py", "# More", rewriting)
    edit(root / "calc.py", "a + b", "a * b" if status == "rejected" else "a * b - b * a + a + b")
    (root / "test_words.py").write_text(
        "import words\ndef test_word():\n    assert words.WORD == 'new'\n" * (status == "verified")
    )
    verdict = verify(root)
    assert verdict["status"] == status, verdict["reason"]
    (found,) = (it for it in verdict["objections"] + verdict["doubts"] if "prepare" in it["text"])
    assert found["kind"] == ("silenced" if status == "rejected" else "generated_file")


def test_a_secret_in_test_env_is_hidden(committed):
    secrets = "Zq8kLm2vXw9Rt4Yb", "Hj5nPc7sDf3Gu6Ka"
    root = committed(f"""
        --- pyproject.toml
        [tool.reflexion]
        prepare = [["python", "login.py"]]
        test_env = {{ A = "1", DB = "postgresql://app:{secrets[0]}@localhost/db" }}
        --- login.py
        import os
        raise SystemExit("Refused " + os.environ["DB"][17:33] + " and " + os.environ["PAY_TOKEN"])
    """)
    own = Path(os.environ["XDG_CONFIG_HOME"], "reflexion/config.toml")
    own.parent.mkdir(parents=True, exist_ok=True)
    own.write_text(f'test_env = {{ PAY_TOKEN = "{secrets[1]}" }}')
    shown = json.dumps(fix_json(root, "--python", sys.executable))
    assert "Refused [secret-" in shown and not any(secret in shown for secret in secrets)


@pytest.mark.parametrize("holds_a_connection", [False, pytest.param(True, marks=pytest.mark.extra)])
def test_no_candidate_sees_what_another_wrote(committed, holds_a_connection):
    text = SHOP.replace("== user", "!= user")
    if holds_a_connection:
        text = text.replace("    def test_owner", "    HELD = connect()\n    def test_owner")
    result = fix_json(committed(text), "--python", sys.executable)
    assert result["status"] == "fixed" and "== user" in result["diff"], result["reason"]


def test_a_mistake_in_a_call_to_the_driver_is_no_lack_of_a_server(committed):
    root = committed("""
        --- db.py
        import psycopg
        def is_up():
            try:
                return bool(psycopg.connect("no address"))
            except psycopg.ProgrammingError:
                return False
        --- test_db.py
        import db
        def test_down():
            assert not db.is_up()
    """)
    edit(root / "db.py", "ProgrammingError", "DataError")
    assert verify(root)["status"] == "rejected"


def test_the_table_shows_a_request_with_its_status_and_body(committed):
    root = committed(SITE)
    edit(root / "site_app.py", 'owner != "ada"', "not owner")
    rows = [(row["call"], row["before"], row["after"]) for row in verify(root)["behaviour"]]
    before, after = '403 {"detail": "Not yours"}', '200 {"name": "pen"}'
    assert ("GET /items/bo in test_other", before, after) in rows


def test_the_lines_for_a_service_come_before_the_grant_and_an_editor_adds_them(committed):
    root = committed("""
        --- test_db.py
        import psycopg
        def test_user():
            with psycopg.connect("host=127.0.0.1 port=PORT user=app dbname=shop password=x") as db:
                assert db.execute("select current_user").fetchone() == ("app",)
    """)
    offer, grant = fix_json(root, "--python", sys.executable)["reason"].split("allow_network")
    assert '`user = "app"`, `database = "shop"`' in offer and "= true" in grant
    flags = {"experimental": {"reflexion": {"status": True, "dialogs": True}}}
    with LspClient(root, capabilities=flags) as editor:
        assert editor.fix("test_db.py")["status"] == "cannot_run"
        editor.answers["reflexion/pick"] = lambda params: 0
        assert editor.command("allow")["outcome"]["status"] == "nothing_to_fix"
        labels = [item["label"] for item in editor.wait_for("reflexion/pick")["items"]]
    assert "throwaway postgres" in labels[0] and "network" in labels[1]
    stored = Path(os.environ["XDG_CONFIG_HOME"], "reflexion/config.toml").read_text()
    assert 'database = "shop"' in stored and "allow_network" not in stored
