"""Throwaway services, `prepare` and `test_env`, against the real PostgreSQL and Redis."""

import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

from reflexion_sandbox.errors import SandboxError, SetupFailed
from reflexion_sandbox.project_setup import ProjectSetup, Service, read_setup
from reflexion_sandbox.service_programs import folders_of, program_of
from tests.sandbox.driver import endings, eventually, processes_naming
from tests.support.git import git
from tests.support.programs import missing

GENERATED = """
    --- pyproject.toml
    [tool.reflexion]
    prepare = [["python", "generate.py"]]
    --- generate.py
    import os, uuid, words
    os.mkdir("logs")
    open("made.py", "w").write(f"WORD, TOKEN = {words.WORD!r}, {uuid.uuid4().hex!r}")
    --- words.py
    WORD = "old"
    --- other.py
    --- test_made.py
    import os, made
    def test_word():
        assert made.WORD == "old" and os.path.isdir("logs")
"""
SHOW = "import made; print(made.WORD, made.TOKEN)"


@pytest.fixture(autouse=True)
def _bubblewrap(working_backends):
    if "bubblewrap" not in working_backends:
        missing("bubblewrap does not work here")


@pytest.fixture
def users_own():
    """The port of a server of the user's, which nothing may call."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def installed(kind):
    return program_of(kind, sys.executable) or missing(f"{kind} is not installed")


def web_server(port, prepare="[]"):
    return f"""
    --- pyproject.toml
    [tool.reflexion]
    prepare = {prepare}
    [[tool.reflexion.services]]
    command = ["python", "counter.py", "{port}"]
    port = {port}
    --- counter.py
    import itertools, socket, sys
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    for number in itertools.count(1):
        with listener.accept()[0] as client:
            client.sendall(b"%d" % number)
    --- call.py
    import socket
    print(socket.create_connection(("localhost", {port})).recv(9).decode())
    """


@pytest.mark.slow
def test_each_run_starts_from_the_prepared_state(start, users_own):
    psql = Path(installed("postgres")).with_name("psql")
    sandbox = start(f"""
        --- pyproject.toml
        [tool.reflexion]
        prepare = [["{psql}", "-U", "app", "-v", "ON_ERROR_STOP=1", "-f", "schema.sql", "my shop"]]
        services = [{{ kind = "postgres", port = {users_own}, user = "app", database = "my shop" }}]
        --- schema.sql
        create table items as select 'old' as name
    """)
    statements = "insert into items values ('x')", "create database test", "table items"
    words = [
        str(psql),
        "-Atq",
        "postgresql://app:any@/my%20shop",
        *(f"-c{it}" for it in statements),
    ]
    code = f"import subprocess; subprocess.run({words})"
    assert sandbox.output(code).split() == ["old", "x"]
    other = {"schema.sql": b"create table items as select 'new' as name"}
    assert sandbox.output(code, other).split() == ["new", "x"]
    assert sandbox.output(code).split() == ["old", "x"]
    assert eventually(lambda: not processes_naming(f"-p\0{users_own}"))


@pytest.mark.slow
def test_redis_takes_any_password_and_keeps_what_was_prepared(start):
    installed("redis")
    sandbox = start("""
        --- pyproject.toml
        [tool.reflexion]
        prepare = [["python", "count.py"]]
        services = [{ kind = "redis" }]
        --- count.py
        import socket
        with socket.create_connection(("localhost", 6379)) as redis:
            for line in (b"*2\\r\\n$4\\r\\nAUTH\\r\\n$3\\r\\nany\\r\\n", b"INCR n\\r\\n"):
                redis.sendall(line)
                print(redis.recv(99).decode())
    """)
    assert [sandbox.output("import count").split() for _ in range(2)] == [["+OK", ":2"]] * 2


def test_prepare_runs_again_only_when_a_patch_changes_what_it_read(start):
    sandbox = start(GENERATED)
    first = sandbox.output(SHOW)
    assert sandbox.output(SHOW, {"other.py": b"x = 1"}) == first
    report = sandbox.run(patch={"words.py": b"WORD = 'new'"})
    assert endings(report) == {"test_made.py::test_word": "AssertionError"}
    assert report.loaded == {"words.py"}
    assert not sandbox.run().failed
    (sandbox.root / "other.py").write_text("x = 2")
    assert sandbox.sandbox.staging_seconds > 0
    sandbox.sync()
    assert sandbox.sandbox.staging_seconds == 0
    assert sandbox.output(SHOW) == first
    assert not (sandbox.root / "made.py").exists()


@pytest.mark.slow
def test_what_the_user_has_built_is_built_again_from_each_source(start):
    if not shutil.which("make"):
        missing("make is not installed")
    sandbox = start("""
        --- pyproject.toml
        tool.reflexion.prepare = [["make"]]
        --- source.py
        WORD = "old"
        --- .gitignore
        made.py
    """)
    git(sandbox.root, "init")
    (sandbox.root / "Makefile").write_text("made.py: source.py\n\tcp source.py made.py\n")
    (sandbox.root / "made.py").write_text("WORD = 'stale'")
    sandbox.sync()
    assert sandbox.output("import made; print(made.WORD)") == "old"
    assert sandbox.output("import made; print(made.WORD)", {"source.py": b"WORD = 1"}) == "1"


def test_a_prepare_that_fails_aborts_that_run_with_its_last_output(start):
    sandbox = start(GENERATED)
    report = sandbox.run(patch={"words.py": b"raise KeyError('no such word')"})
    assert (report.ending, report.failed_setup) == ("aborted", "prepare")
    assert "`python generate.py` exited with code 1" in report.problem
    assert "KeyError: 'no such word'" in report.problem
    assert sandbox.run().ending == "finished"
    with pytest.raises(SandboxError, match="`no-such-tool`, which is not installed"):
        sandbox.run(patch={"pyproject.toml": b"tool.reflexion.prepare = [['no-such-tool']]"})


@pytest.mark.slow
@pytest.mark.parametrize("isolation", ["bubblewrap", "landlock"])
def test_no_grant_reaches_prepare(start, users_own, isolation, working_backends):
    if isolation not in working_backends:
        missing(f"{isolation} does not work here")
    sandbox = start(GENERATED, allow_network=True, isolation=isolation)
    call = f"import socket; socket.create_connection(('127.0.0.1', {users_own}))"
    assert sandbox.run(patch={"words.py": call.encode()}).failed_setup == "prepare"
    assert endings(sandbox.run()) == {"test_made.py::test_word": "passed"}


@pytest.mark.slow
def test_a_grant_does_not_lead_to_the_users_server_on_a_declared_port(start, users_own):
    sandbox = start(web_server(users_own), allow_network=True)
    assert sandbox.output("import call") == "1"
    assert "ConnectionRefused" in sandbox.output("import call", {"pyproject.toml": None})
    assert f"Your own server has port {users_own}" in sandbox.sandbox.warnings[-1]


@pytest.mark.slow
def test_a_grant_holds_beside_a_service_whose_port_is_free(start):
    with socket.create_server(("127.0.0.1", 0)) as other:
        with socket.create_server(("127.0.0.1", 0)) as freed:
            port = freed.getsockname()[1]
        sandbox = start(web_server(port), allow_network=True)
        code = f"import call, socket; socket.create_connection({other.getsockname()})"
        assert [sandbox.output(code) for _ in range(2)] == ["1", "1"]


@pytest.mark.slow
def test_what_prepare_told_a_command_is_there_in_every_run(start, users_own):
    sandbox = start(web_server(users_own, prepare='[["python", "call.py"]]'))
    assert [sandbox.output("import call") for _ in range(2)] == ["2", "2"]
    report = sandbox.run(patch={"counter.py": b"raise SystemExit('no licence')"})
    assert report.failed_setup == "services"
    assert "no licence" in report.problem


@pytest.mark.slow
@pytest.mark.parametrize("isolation", ["landlock", "process"])
def test_services_are_refused_without_a_private_network(
    start, users_own, isolation, working_backends
):
    if isolation not in working_backends:
        missing(f"{isolation} does not work here")
    sandbox = start(web_server(users_own), allow_network=True, isolation=isolation)
    with pytest.raises(SandboxError, match=r"need a private network.*bubblewrap"):
        sandbox.output("import call")


def test_variables_come_from_each_tree_and_then_from_the_user(start, tmp_path):
    trace = tmp_path / "loader"
    settings = f"tool.reflexion.test-env = {{ A = 'a', B = 2, LD_DEBUG_OUTPUT = '{trace}' }}"
    sandbox = start(f"--- pyproject.toml\n{settings}", setup=ProjectSetup(test_env=(("B", "own"),)))
    code = "import os; print(os.environ['A'], os.environ['B'])"
    assert sandbox.output(code) == "a own"
    loud = settings.replace("'a'", "'other', LD_DEBUG = 'libs'")
    assert sandbox.output(code, {"pyproject.toml": loud.encode()}).endswith("other own")
    assert not list(tmp_path.glob("loader*")), "a variable reached a program outside the sandbox"


def test_an_env_file_is_missed_only_for_a_variable_that_test_env_lacks(start):
    sandbox = start("""
        --- pyproject.toml
        tool.reflexion.test_env = { DB_NAME = "test" }
        --- .env
        DB_NAME=real
        MAIL_HOST=real
        --- test_env.py
        import os
        def test_wrong():
            assert os.path.exists(".env") or os.environ["DB_NAME"] == "other"
        def test_lacking():
            assert os.path.exists(".env") or os.environ["MAIL_HOST"]
    """)
    met = [[it.kind for it in result.obstacles] for result in sandbox.run(observe=True).failed]
    assert met == [[], ["dotenv"]]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("prepare = ['alembic', 'upgrade']", "each a list of words"),
        ("services = { kind = 'redis' }", "a list of tables"),
        ("services = [{ kind = 'mysql' }]", "a `command`, or a `kind`"),
        ("services = [{ command = ['serve'] }]", "a `port`"),
        ("services = [{ command = 'serve it', port = 8000 }]", "a list of strings"),
        ("services = [{ kind = 'postgres', password = 'x' }]", "without `password`"),
        ("services = [{ kind = 'redis' }, { kind = 'redis' }]", "different ports"),
        ("test_env = { REFLEXION_COPY = '/' }", "without `REFLEXION_COPY`"),
    ],
)
def test_a_mistake_in_the_settings_is_named(line, complaint):
    with pytest.raises(SetupFailed, match=complaint):
        read_setup(f"[tool.reflexion]\n{line}".encode())


def test_settings_as_an_editor_saves_them():
    text = "\ufeff[[tool.reflexion.services]]\r\nkind = 'PostgreSQL'\r\nuser = 'app'\r\n"
    assert read_setup(text.encode()).services == (Service(5432, "postgres", "app", "app"),)


@pytest.mark.parametrize("keg", ["", "Cellar/postgresql@17/17.2/"])
def test_an_installation_is_shown_without_its_data(tmp_path, monkeypatch, keg):
    for folder in (f"{keg}bin", "lib", "share", "conda-meta", "var/postgres"):
        (tmp_path / folder).mkdir(parents=True)
    (program := tmp_path / f"{keg}bin/postgres").touch(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    shown = folders_of(program_of("postgres", "/nowhere/python"))
    assert {str(tmp_path / "lib"), str(tmp_path / "share"), str(program)} <= set(shown)
    assert not any(os.path.commonpath([it, tmp_path / "var"]) == it or "/var" in it for it in shown)
