"""What git's own state decides about the copy, and about the variables that tests see."""

import pytest

from reflexion_sandbox.variables import visible_variables
from tests.sandbox.driver import CALC
from tests.support.git import git


def test_env_files_are_copied_if_git_tracks_them_in_the_clear(start, project):
    tracked = (".env", "app/.env.testing", ".env.locked", "left/.env")
    attributes = {".gitattributes": b".env.locked filter=crypt\n"}
    root = project(attributes | dict.fromkeys(tracked, b"A=1\n"))
    git(root, "init")
    git(root, "add", "-A")
    (root / ".env.local").write_text("A=2\n")
    snapshot = start(root, exclude=("left",)).sandbox.snapshot
    assert sorted(path for path in snapshot if ".env" in path) == [".env", "app/.env.testing"]


def settings(*pairs):
    variables = {"GIT_CONFIG_COUNT": str(len(pairs))}
    for number, (key, value) in enumerate(pairs):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


@pytest.mark.parametrize(
    "credential",
    [
        ("http.https://example.invalid/.extraheader", "AUTHORIZATION: basic dTpw"),
        ("url.https://word@example.invalid/.insteadOf", "https://example.invalid/"),
        ("credential.helper", "!echo word"),
        ("github.token", "word"),
    ],
)
def test_gits_settings_pass_without_their_credentials(credential):
    plain = (("safe.directory", "*"), ("core.pager", ""), ("user.email", "t@example.invalid"))
    given = settings(credential, *plain)
    assert visible_variables(given, ()) == settings(*plain)
    assert visible_variables(given, ("GIT_*",)) == given
    assert not visible_variables({"GIT_CONFIG_PARAMETERS": "'{}'='{}'".format(*credential)}, ())


def test_a_tests_own_git_works_under_a_hook(start, backend, project, tmp_path, monkeypatch):
    root = project(CALC)
    (tmp_path / "config").write_text("[user]\nname = private\n")
    variables = settings(("credential.helper", "x"), ("user.name", "given"))
    variables |= {"GIT_DIR": root / ".git", "GIT_INDEX_FILE": root / "index"}
    for name, value in (variables | {"GIT_CONFIG_GLOBAL": tmp_path / "config"}).items():
        monkeypatch.setenv(name, str(value))
    code = """
        import os, tempfile
        os.chdir(tempfile.mkdtemp())
        os.system("git init -q; touch a; git add a; git config user.name; ls .git/index")
    """
    assert start(root, isolation=backend).output(code).split() == ["given", ".git/index"]
