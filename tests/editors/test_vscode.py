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
    edit,
)
from tests.editors.drivers.vscode import EDITOR, VSCode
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


def test_nothing_runs_before_trust_and_then_the_workspace_chooses_nothing(
    browser, code_server, account, invoice, tmp_path
):
    started, hijacked = tmp_path / "started", tmp_path / "hijacked"
    account.server.unlink()
    write_script(account.server, f'touch {started}; exec {SERVER} "$@"')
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

            editor.page.locator(".workspace-trust-buttons .monaco-button").first.click()
            wait_for(started.exists, editor.screen)
            editor.page.locator(".workspace-trust-editor.trusted").wait_for()
            editor.page.keyboard.press("Escape")
            editor.open(invoice / TESTS, 9)
            editor.command("Reflexion: Fix Test at Cursor")
            editor.see_review("no model", "quantity >= BULK_QUANTITY")
            editor.open(invoice / TESTS)
            assert editor.lens("Reflexion fix").count() == 0  # This much, a workspace may choose.
        assert not model.requests
    assert not hijacked.exists()


def test_first_use_from_a_missing_server_to_a_fix(browser, code_server, account, invoice):
    account.server.unlink()
    installs = f'[ "$*" = "tool install {REPOSITORY}" ] && ln -s {SERVER} {account.server}'
    write_script(account.stand_ins / "uv", installs)
    with VSCode(browser, code_server, invoice) as editor:
        editor.open(invoice / TESTS)
        editor.see("Reflexion: no server")
        editor.toast("uv tool install").get_by_text("Install from Clone").click()
        editor.page.locator(".quick-input-list .monaco-list-row", has_text="..").first.wait_for()
        editor.page.locator(".quick-input-box input").fill(f"{REPOSITORY}/")
        editor.page.locator(".quick-input-list .monaco-list-row", has_text="editors").wait_for()
        editor.page.keyboard.press("Enter")

        editor.lens("Run test").nth(1).click()
        editor.page.locator(".squiggly-error").first.wait_for()

        editor.command("Stand-in: Discover Tests")
        editor.page.locator(".test-explorer .monaco-list-row", has_text=FAILING).click(
            button="right"
        )
        editor.page.get_by_role("menuitem", name="Reflexion Fix").click(delay=200)
        editor.see_review(FAILING, "5 tests")

        editor.page.locator(".tab", has_text="Reflexion: ").click(button="middle")
        editor.see_no_review()
        editor.status.click()
        editor.page.locator(".editor-actions").get_by_role("button", name="Apply Fix").click()
        editor.see("Applied")
        assert "quantity >= BULK_QUANTITY" in (invoice / "invoice/totals.py").read_text()

        editor.command("Reflexion: Show Notes")
        editor.page.locator(".quick-input-list .monaco-list-row", has_text="totals.py:10").click()
        editor.page.locator(".monaco-hover", has_text="BULK_QUANTITY").first.wait_for()
        editor.command("Reflexion: Open Report")
        editor.summary.get_by_text(FAILING).first.wait_for()


@pytest.mark.extra
def test_config_file_stored_key_and_selected_interpreter_all_count(
    browser, code_server, account, invoice
):
    line = "    if item.quantity > BULK_QUANTITY:"
    with Model() as model, VSCode(browser, code_server, invoice) as editor:
        model.play(edit("invoice/totals.py", line, line.replace(">", ">=")))
        account.configure("".join(f"{k} = {json.dumps(v)}\n" for k, v in model.settings.items()))
        editor.open(invoice / TESTS, 9)
        editor.command("Reflexion: Set API Key")
        editor.enter("API key", "sk-from-storage")
        editor.see("The API key is stored")
        editor.command("Reflexion: Fix Failing Tests")
        editor.see_review("Written by the model")
        assert model.requests[0].headers["authorization"] == "Bearer sk-from-storage"
        editor.command("Reflexion: Clear API Key")
        editor.see("The API key is cleared")
        editor.discard()

        editor.command("Stand-in: Select Interpreter")
        editor.enter("Interpreter", "/no/[such](command:reflexion.clear)/python")
        editor.open(invoice / TESTS, 9)
        editor.command("Reflexion: Run Test at Cursor")
        toast = editor.toast("command:reflexion.clear")
        toast.wait_for()
        assert toast.locator(".notification-list-item-message a").count() == 0


def test_from_no_model_to_the_editors_own_and_through_a_reload(
    browser, code_server, account, invoice
):
    settings = {"search": False, "cache": False, "strict": True, "maxTrials": 1}
    code_server.configure({f"reflexion.{key}": value for key, value in settings.items()})
    reply, seen = account.home / "reply.txt", account.home / "seen.txt"
    with VSCode(browser, code_server, invoice) as editor:
        editor.open(invoice / TESTS, 9)
        editor.lens("Reflexion fix").nth(1).click()
        reply.write_text("quota")
        editor.toast("no model is named").get_by_role("button", name="Choose Model").click()
        editor.choose("Scripted One")
        retry = editor.toast("out of quota").get_by_role("button", name="Choose Model")
        retry.wait_for()
        reply.write_text(INVOICE_FIX)
        retry.click()
        editor.choose("Scripted One")
        editor.see_review("Written by the model", "quantity >= BULK_QUANTITY")

        editor.page.reload()
        editor.see_review("Written by the model", "quantity >= BULK_QUANTITY")
        editor.apply()
        editor.see("Applied")
        editor.undo_fix()
        editor.see("Undid")

        reply.write_text(DOUBTED_INVOICE_FIX)
        editor.command("Reflexion: Fix Failing Tests")
        editor.toast("unproved guesses").get_by_role("button", name="Review").click()
        editor.see("Reflexion: Unproved guesses")
        editor.see_in_review("never applied")
        assert editor.summary.get_by_role("link", name="Apply").count() == 0

        reply.write_text("silence")
        editor.command("Reflexion: Fix Failing Tests")
        wait_for(seen.exists, editor.screen)
        editor.cancel()
        editor.see("ancelled")
        editor.see_idle()


@pytest.mark.extra
def test_a_second_folder_gets_its_own_grant_and_a_lost_run_is_announced(
    browser, code_server, account, invoice, tmp_path
):
    shop = write_project(tmp_path / "shop", NEEDS_DOTENV)
    both = tmp_path / "both.code-workspace"
    both.write_text(json.dumps({"folders": [{"path": "invoice"}, {"path": "shop"}]}))
    with Model() as model:
        code_server.configure({f"reflexion.{key}": v for key, v in model.settings.items()})
        with VSCode(browser, code_server, both) as editor:
            model.play(f"CAUSE: The sign is turned round.\n{CALC_FIX}")
            editor.open(shop / "test_calc.py", 4)
            editor.lens("Reflexion fix").first.click()
            editor.toast(".env").get_by_role("button", name="Allow for This Project").click()
            editor.choose("Let its tests")
            editor.see_review("shop", "return a + b")
            stored = (account.home / ".config/reflexion/config.toml").read_text()
            assert f'[projects."{shop}"]' in stored and "invoice" not in stored
            editor.apply()
            editor.see("Applied")
            editor.open(shop / "calc.py", 2)
            editor.page.locator(f"{EDITOR} .squiggly-info").first.wait_for()
            editor.page.keyboard.press("End")
            editor.command("Show or Focus Hover")
            hover = editor.page.locator(".monaco-hover", has_text="Root cause")
            hover.filter(has_text="The sign is turned round").first.wait_for()

            model.play(INVOICE_FIX, held=True)
            editor.open(invoice / TESTS, 9)
            editor.command("Reflexion: Fix Test at Cursor")
            model.wait_until_asked()
            editor.page.reload()
            again = editor.toast("was lost").get_by_role("button", name="Try Again")
            again.wait_for()
            model.release()
            again.click()
            editor.enter("try again", "")
            editor.see_review("invoice", "quantity >= BULK_QUANTITY")
