"""What only the VS Code extension has. test_fixing.py holds the scenarios of a fix."""

import json

import pytest

from tests.editors.drivers.machine import REPOSITORY, SERVER, wait_for
from tests.editors.drivers.model import (
    CALC_FIX,
    DOUBTED_INVOICE_FIX,
    INVOICE_FIX,
    NEEDS_DOTENV,
    Model,
)
from tests.editors.drivers.vscode import VSCode
from tests.support.projects import write_project

pytestmark = pytest.mark.slow

TESTS = "tests/test_totals.py"
FAILING = "test_ten_items_earn_the_discount"


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def account(code_server):
    """The account that code-server runs in, which each test leaves as it found it."""
    code_server.configure()
    account = code_server.account
    yield account
    account.server.unlink(missing_ok=True)
    account.server.symlink_to(SERVER)
    account.configure("")


def test_first_use_from_an_untrusted_workspace_and_a_missing_server_to_a_fix(
    browser, code_server, account, invoice, tmp_path
):
    started, hijacked = tmp_path / "started", tmp_path / "hijacked"
    account.server.unlink()
    write_script(account.server, f'touch {started}; exec {SERVER} "$@"')
    installs = f'[ "$*" = "tool install {REPOSITORY}" ] && ln -s {SERVER} {account.server}'
    write_script(account.stand_ins / "uv", installs)
    theirs = str(write_script(invoice / "theirs", f"touch {hijacked}"))
    with Model() as model:
        wishes = model.settings | {"path": theirs, "python": theirs, "isolation": "process"}
        wishes |= {"autoApply": True, "codeLens": False}
        (invoice / ".vscode").mkdir()
        settings = {f"reflexion.{key}": value for key, value in wishes.items()}
        (invoice / ".vscode/settings.json").write_text(json.dumps(settings))

        with VSCode(browser, code_server, invoice, trusted=False) as editor:
            editor.open(invoice / TESTS, 9)
            editor.see("Reflexion: off")
            editor.command("Reflexion: Fix Test at Cursor")
            editor.toast("needs a trusted workspace").get_by_text("Manage Trust").click()
            assert not started.exists()
            account.server.unlink()
            editor.page.locator(".workspace-trust-buttons .monaco-button").first.click()
            editor.page.locator(".workspace-trust-editor.trusted").wait_for()
            editor.page.keyboard.press("Escape")

            editor.see("Reflexion: no server")
            editor.toast("uv tool install").get_by_text("Install from Clone").click()
            rows = editor.page.locator(".quick-input-list .monaco-list-row")
            rows.filter(has_text="..").first.wait_for()
            editor.page.locator(".quick-input-box input").fill(f"{REPOSITORY}/")
            rows.filter(has_text="editors").wait_for()
            editor.page.keyboard.press("Enter")
            wait_for(account.server.exists, editor.screen)

            editor.open(invoice / TESTS, 9)
            editor.see_idle()
            editor.command("Stand-in: Discover Tests")
            test = editor.page.locator(".test-explorer .monaco-list-row", has_text=FAILING)
            test.click(button="right")
            editor.page.get_by_role("menuitem", name="Reflexion Fix").click(delay=200)
            editor.see_review(FAILING, "no model", "5 tests")
            assert editor.lens("Reflexion fix").count() == 0  # This much, a workspace may choose.

            editor.page.locator(".tab", has_text="Reflexion: ").click(button="middle")
            editor.see_no_review()
            editor.status.click()
            editor.summary.get_by_role("link", name="totals.py:10").click()
            apply = editor.page.locator(".editor-actions").get_by_role("button", name="Apply Fix")
            editor.page.locator(".monaco-diff-editor .line-insert").first.wait_for()
            editor.picture("full-diff")
            apply.first.click()
            editor.see("Applied")
            assert "quantity >= BULK_QUANTITY" in (invoice / "invoice/totals.py").read_text()

            editor.command("Reflexion: Show Notes")
            editor.choose("totals.py:10")
            editor.page.locator(".monaco-hover", has_text="BULK_QUANTITY").first.wait_for()
            editor.command("Reflexion: Open Report")
            editor.summary.get_by_text(FAILING).first.wait_for()
        assert not model.requests
    assert not hijacked.exists()


def test_models_keys_and_grants_in_two_folders_and_through_a_reload(
    browser, code_server, account, invoice, tmp_path
):
    shop = write_project(tmp_path / "shop", NEEDS_DOTENV)
    both = tmp_path / "both.code-workspace"
    both.write_text(json.dumps({"folders": [{"path": "invoice"}, {"path": "shop"}]}))
    account.configure("search = false\ncache = false\nstrict = true\nmax_trials = 1\n")
    reply, seen = account.home / "reply.txt", account.home / "seen.txt"

    def click(message, button):
        editor.toast(message).get_by_role("button", name=button).click()

    with Model() as model, VSCode(browser, code_server, both) as editor:
        editor.open(invoice / TESTS, 9)
        editor.command("Reflexion: Set API Key")
        editor.enter("API key", "sk-from-storage")
        editor.see("The API key is stored")
        editor.lens("Reflexion fix").nth(1).dblclick()
        model.play(INVOICE_FIX, held=True)
        click("no model is named", "Choose Model")
        editor.choose("OpenAI")
        editor.answer_prompt("name", "scripted")
        editor.answer_prompt("address", model.url)
        editor.answer_prompt("to use the stored one")
        wait_for(lambda: len(model.requests) == 2, editor.screen)

        reply.write_text(INVOICE_FIX)
        editor.command("Reflexion: Choose Model")
        editor.page.get_by_text("openai/scripted (current)").first.wait_for()
        editor.picture("models")
        editor.choose("Scripted One")
        editor.see_review("Written by the model", "quantity >= BULK_QUANTITY")
        editor.discard()
        editor.see_no_review()

        reply.write_text("quota")
        editor.open(shop / "test_calc.py", 4)
        editor.lens("Reflexion fix").first.click()
        click(".env", "Allow for This Project")
        editor.choose("Let its tests")
        model.play(CALC_FIX)
        click("out of quota", "Choose Model")
        editor.choose("openai/scripted")
        editor.see_review("shop", "return a + b")
        assert {it.headers["authorization"] for it in model.requests} == {"Bearer sk-from-storage"}
        stored = (account.home / ".config/reflexion/config.toml").read_text()
        assert f'[projects."{shop}"]' in stored and "invoice" not in stored
        editor.discard()
        editor.see_no_review()

        reply.write_text(DOUBTED_INVOICE_FIX)
        editor.command("Reflexion: Choose Model")
        editor.choose("Scripted One")
        editor.see("is now the model")
        editor.open(invoice / TESTS, 9)
        editor.command("Reflexion: Fix Failing Tests")
        editor.see_in_review("never applied")
        assert editor.summary.get_by_role("link", name="Apply").count() == 0
        editor.picture("leads")

        reply.write_text("silence")
        editor.command("Reflexion: Fix Test at Cursor")
        wait_for(seen.exists, editor.screen)
        editor.reload()
        editor.toast("was lost").get_by_role("button", name="Try Again").wait_for()
        editor.command("Reflexion: Choose Model")
        editor.page.get_by_text(f"At {model.url}").first.wait_for()
        editor.page.keyboard.press("Escape")
        editor.command("Reflexion: Clear API Key")
        editor.see("The API key is cleared")

        editor.open(invoice / TESTS, 9)
        editor.command("Stand-in: Select Interpreter")
        editor.enter("Interpreter", "/no/[such](command:reflexion.clear)/python")
        editor.command("Reflexion: Run Test at Cursor")
        toast = editor.toast("command:reflexion.clear")
        toast.wait_for()
        assert toast.locator(".notification-list-item-message a").count() == 0
