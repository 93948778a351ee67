"""Secrets are planted in a project, and looked for in every output and every store."""

import json
import os
import random
import re
import string
import threading
from urllib.parse import quote

import pytest

from reflexion_engine.events import Finished, WarningRaised
from reflexion_engine.findings import Finding, SetSetting
from reflexion_engine.hiding.records import hidden
from reflexion_engine.records import Doubt, Outcome, Task
from reflexion_engine.reporting.project_secrets import redactor_for
from reflexion_engine.run import run_tests
from reflexion_engine.settings import Settings
from reflexion_engine.store.runs import RunRecorder
from tests.support.checkouts import write
from tests.support.command import reflexion
from tests.support.git import git
from tests.support.lsp_client import FULL, LspClient
from tests.support.scripted_server import ScriptedServer

# All are made up.
KEY = "sk-proj-" + "Zq8Lm2Vx7Rt4Yb9Nc3Kd6Hf1Jg5Ws0Pa"
PASSWORD = "Tr0ub4dor\\x9Q$k!"
TOKEN = "Hn4Bv7Cx2Zl9Kj3Gf6Ds1Aq8"
SHOP = f"""\
--- .gitignore
private.py
--- private.py
API_KEY = {KEY!r}
DB_PASSWORD = {PASSWORD!r}
--- deploy.env
MAIL_TOKEN={TOKEN}
--- shop.py
import private


def login(count):
    mail = open("deploy.env").read().split("=")[1].strip()
    return [private.API_KEY, private.DB_PASSWORD, mail][: count + 1]
--- test_shop.py
import pytest
from shop import login

ALL = login(9)


@pytest.mark.parametrize("value", ALL)
def test_login(value):
    print("trying", value)
    assert "/".join(login(ALL.index(value))[-1:]) == value, value
"""


def leaks(text):
    pieces = {s[at : at + 5] for s in (KEY[8:], PASSWORD, TOKEN) for at in range(len(s) - 4)}
    return [line[:600] for line in text.splitlines() if any(piece in line for piece in pieces)]


@pytest.fixture
def shop(project):
    """Its last change broke every case of its test."""
    root = project(SHOP)
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(root, *command)
    source = root / "shop.py"
    source.write_text(source.read_text().replace("count + 1", "count - 1"))
    return root


def stored(home):
    return "\n".join(f.read_text(errors="replace") for f in home.rglob("*.[jmt]*") if f.is_file())


@pytest.mark.slow
def test_verify_shows_and_stores_none(shop, private_user_folders, tmp_path):
    summary = tmp_path / "summary.md"
    github = os.environ | {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    stop = json.dumps({"hook_event_name": "Stop", "cwd": str(shop), "session_id": "a"})
    runs = [
        reflexion("verify", cwd=shop, env=github),
        reflexion("verify", "--json", cwd=shop),
        reflexion("verify", "--hook", cwd=shop, input=stop, stdin=None),
    ]
    assert all("secret-" in done.stdout for done in runs)
    shown = [*(done.stdout + done.stderr for done in runs), summary.read_text()]
    assert leaks("\n".join([*shown, stored(private_user_folders)])) == []


@pytest.mark.slow
def test_the_other_commands_show_send_and_store_none(shop, private_user_folders):
    right = "shop.py\n<<<<<<< SEARCH\ncount - 1\n=======\ncount + 1\n>>>>>>> REPLACE\n"
    with ScriptedServer([right.replace("+ 1", "- 2"), right]) as model:
        runs = [
            reflexion("doctor", cwd=shop, env=os.environ | {"REFLEXION_LANGUAGE": TOKEN}),
            reflexion("fix", "--json", "--no-search", *model.flags, cwd=shop),
            reflexion("show", "--prompts", cwd=shop),
            reflexion("fix", "--apply", cwd=shop),
            reflexion("lessons", cwd=shop),
        ]
    assert "count + 1" in (shop / "shop.py").read_text()
    shown = [*(done.stdout + done.stderr for done in runs), *model.prompts]
    assert leaks("\n".join([*shown, stored(private_user_folders)])) == []


@pytest.mark.slow
def test_an_editor_is_sent_none_and_can_act_on_a_hidden_id(shop, private_user_folders):
    with LspClient(shop, capabilities=FULL) as editor:
        editor.open("test_shop.py")
        assert editor.command("run", uri=editor.uri("test_shop.py"))["failed"] == 3
        hover = editor.hover("test_shop.py", "assert")
        verdict = editor.command("verify", uri=editor.uri("shop.py"))
        test = verdict["verification"]["regressions"][0]
        again = editor.command("run", uri=editor.uri("test_shop.py"), tests=[test])
        assert "[secret-" in test and again["failed"]
        shown = [*map(json.dumps, editor.received), str(hover), editor.log()]
    assert leaks("\n".join([*shown, stored(private_user_folders)])) == []


def test_what_pytest_cuts_diffs_and_escapes_is_hidden(shop):
    (shop / "test_shop.py").write_text(
        "import json, pytest, urllib.parse\nfrom shop import login\n"
        "PAD = 'x' * 50\n"
        "FORMS = [lambda s: s, lambda s: PAD + s, lambda s: s + PAD, lambda s: [s, PAD], ascii,\n"
        "         json.dumps, str.encode, urllib.parse.quote_plus, lambda s: {1: s + PAD}]\n"
        "@pytest.mark.parametrize('form', FORMS)\n"
        "@pytest.mark.parametrize('index', range(3))\n"
        "def test_it(index, form):\n"
        "    value = login(9)[index]\n"
        "    assert form(value) == form(value[:-1] + '_')\n"
    )
    report = run_tests(Task(shop), Settings(), cancel=threading.Event())
    assert len(report.failed) == 27
    assert leaks("\n".join(map(repr, report.failed)).replace("\\n", "\n")) == []


@pytest.mark.parametrize("seed", range(20))
def test_any_secret_of_an_env_file_goes_and_the_words_around_it_stay(tmp_path, seed):
    chance = random.Random(seed)
    secret = "7a" + "".join(chance.choices(string.ascii_letters + string.digits + "!@$%^&*", k=30))
    (tmp_path / ".env").write_text(f"export SECRET_KEY='{secret}'\n")
    (root := tmp_path / "backend").mkdir()
    head, tail = secret[: chance.randint(4, 14)], secret[-chance.randint(4, 14) :]
    redactor = redactor_for(Task(root))
    for form in ("got {} here", "'{}...x'", "'x...{}'", "- {} is next"):
        ends = {"'{}...x'": [head], "got {} here": [quote(secret, safe="")]}.get(form, [tail])
        for part in (secret, *ends):
            shown = re.sub(r"\[secret-\d+\]", "", redactor.hide(form.format(part)))
            assert shown == form.format("")


def test_ordinary_words_numbers_and_ids_stay(project):
    root = project(
        "--- .env\nDB_USER=postgres\nDB_PASSWORD=postgres\nSECRET_KEY=swordfish\nTOKEN_TTL=360000\n"
        "ADMIN_PASSWORD=test_admin1\nTENANT_ID=5f0c2e9a-77b1-4c3d-9e21-0a6b8c4d2f13\n"
        f"API_KEY={KEY}\nOLD_PASSWORD=postgres123\nPIN_SECRET=48291736\nPASSPHRASE=Blue-Tiger-Lamp\n"
    )
    redactor = redactor_for(Task(root))
    plain = (
        "test_password.py::test_admin1[postgres] fails: assert 'postgres' == 360000, a swordfish "
        "of 5f0c2e9a-77b1-4c3d-9e21-0a6b8c4d2f13 in commit 9d0f7731c2, and keys start with sk-proj-"
    )
    assert redactor.hide(plain) == plain
    assert redactor.hide("- postgres\n+ postgres...") == "- postgres\n+ postgres..."
    assert re.sub(r"\[secret-.\]", "", redactor.hide("a 48291736, Blue-Tiger-La b")) == "a ,  b"
    assert "swordfish" not in redactor.hide("assert 'swordfish' == ''\n  - swordfish")


def test_a_line_to_paste_still_matches_the_test_whose_id_held_a_secret(shop):
    test = f"test_shop.py::test_login[{KEY}]"
    red = Finding.of(f"{test} is red.", SetSetting.of(shop, "known_failures", (test,)))
    outcome = Outcome("inconclusive", red, doubts=(Doubt("suite_red", red),))
    outcome = hidden(outcome, redactor_for(Task(shop)))
    assert 'known_failures = ["test_shop.py::test_login[*]"]' in outcome.doubts[0]
    assert outcome.reason.startswith("test_shop.py::test_login[[secret-1]] is red.")


@pytest.mark.slow
def test_a_key_that_the_change_replaces_is_hidden_too(shop):
    git(shop, "checkout", "shop.py")
    (shop / "deploy.env").write_text("MAIL_TOKEN=none\n")
    (shop / "shop.py").write_text((shop / "shop.py").read_text().replace("count + 1", "count + 2"))
    done = reflexion("verify", "--json", cwd=shop)
    assert "secret" in done.stdout and leaks(done.stdout + done.stderr) == []


def test_a_run_that_an_earlier_release_saved_is_shown_without_its_secrets(shop):
    recorder, test = RunRecorder(shop), f"test_shop.py::test_login[{TOKEN}]"
    recorder.record(WarningRaised(Finding(f"It got {PASSWORD!r}.")))
    recorder.record(Finished(Outcome("gave_up", f"It still gives {KEY}.", tests=(test,))))
    shown = [reflexion("show", *flags, cwd=shop).stdout for flags in ([], ["--json"], ["--list"])]
    assert all("secret-" in text for text in shown) and leaks("\n".join(shown)) == []


@pytest.mark.parametrize("secret", [TOKEN, PASSWORD, "Blue-Tiger-Lamp", "48291736"])
@pytest.mark.parametrize("place", ["rows.json", "zoo/deep/last.py"])
def test_no_size_of_file_or_project_lets_a_shown_secret_through(tmp_path, place, secret):
    filler = "ROW = 'nothing of note'\n" * 4000
    write(tmp_path, {f"module_{number}.py": filler for number in range(8)})
    write(tmp_path, {place: f"{filler * 2}DB_PASSWORD = {secret!r}\n"})
    redactor = redactor_for(Task(tmp_path))
    shown = redactor.hide(f"Refused {secret} for 'nothing of note'")
    assert shown == "Refused [secret-1] for 'nothing of note'"
