"""What only the Neovim plugin has, and Neovim with no plugin."""

import shutil

import pytest

from tests.editors.drivers.machine import SERVER, wait_for
from tests.editors.drivers.manual import example
from tests.editors.drivers.model import (
    CALC_FIX,
    DOUBTED_INVOICE_FIX,
    INVOICE_FIX,
    NEEDS_DOTENV,
    Model,
)
from tests.editors.drivers.neovim import PLUGIN, VERSIONS, Neovim, with_plugin
from tests.support.projects import write_project
from tests.support.scripted_server import ScriptedServer

TESTS = "tests/test_totals.py"
FAILING = "test_ten_items_earn_the_discount"
SUBCOMMANDS = (
    "allow apply cancel clear discard dismiss fix model next notes report retry review run save "
    "traceback undo update verify wrong"
)

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("version", VERSIONS)]


def is_fixed(invoice):
    return "quantity >= BULK_QUANTITY" in (invoice / "invoice/totals.py").read_text()


def test_first_use_needs_no_setup_and_the_review_takes_no_focus(version, account, invoice):
    with Neovim(version, account, with_plugin(), invoice, "+9", TESTS) as editor:
        editor.command("Reflexion fix")
        editor.see_review(FAILING, "no model", "5 tests")
        assert editor.lua("vim.fn.expand('%')") == TESTS

        editor.press("C-w", "j")
        editor.see("a apply")
        editor.write("q")
        editor.see_no("a apply")
        editor.command("Reflexion review")
        editor.see("a apply")
        editor.write("a")
        wait_for(lambda: is_fixed(invoice), editor.screen)

        editor.command("Reflexion notes")
        editor.see("invoice/totals.py|10")
        editor.command("Reflexion report")
        editor.see("reflexion://report")
        assert editor.lua("vim.bo.filetype") == "markdown"
        editor.write("q")
        editor.command("Reflexion clear")
        wait_for(lambda: editor.lua("#vim.diagnostic.get()") == 0, editor.screen)


def test_a_model_is_chosen_and_a_stale_buffer_is_read_again(version, account, invoice, ollama):
    account.environment["OLLAMA_API_BASE"] = ollama.url
    source, line = invoice / "invoice/totals.py", "    if item.quantity > BULK_QUANTITY:"
    faulty = source.read_text()
    source.write_text(faulty.replace(line, line.replace(">", ">=")))
    init = with_plugin(search=False) + "vim.o.autoread = false"
    with (
        ScriptedServer(["OK", INVOICE_FIX]) as model,
        Neovim(version, account, init, invoice) as editor,
    ):
        editor.open(source)
        editor.open(invoice / TESTS, 9)
        source.write_text(faulty)
        editor.command("Reflexion fix")
        editor.see("Name a model with :Reflexion model")
        editor.command("Reflexion model")
        editor.see("tiny:1b")
        editor.choose("OpenAI")
        for prompt, text in {"name": "scripted", "address": model.url, "API key": "sk-1"}.items():
            editor.see(f"{prompt},")
            editor.press("C-u")
            editor.write(text)
            editor.press("Enter")
        editor.see_review("Written by the model")
        assert model.requests[1].headers["authorization"] == "Bearer sk-1"

        editor.lua("vim.lsp.get_clients()[1]:stop()")
        editor.see_no_review()
        editor.command("Reflexion notes")  # Any command starts the server again.
        editor.see_review("Written by the model")
        editor.apply()
        wait_for(lambda: is_fixed(invoice), editor.screen)


def test_a_guess_is_marked_as_one_and_cannot_be_applied(version, account, invoice):
    program = ["printf", "%s", DOUBTED_INVOICE_FIX]
    settings = {"model": "command", "model_command": program, "search": False, "max_trials": 1}
    init = with_plugin(**settings, strict=True, auto_apply=True)
    with Neovim(version, account, init, invoice, "+9", TESTS) as editor:
        editor.command("Reflexion fix")
        editor.see("Guess 1, by the model (unproved)")
        editor.see("Doubt: ")
        editor.apply()
        editor.see("A guess is never applied")
        assert not is_fixed(invoice)


def test_only_our_diagnostics_are_lines_and_they_wrap(version, account, invoice):
    init = with_plugin() + "vim.keymap.set('n', 'Q', '<Plug>(reflexion-run)')"
    with Neovim(version, account, init, invoice) as editor:
        editor.open(invoice / TESTS, 9)
        foreign = "{ { lnum = 0, col = 0, message = 'from a linter' } }"
        editor.lua(f"vim.diagnostic.set(vim.api.nvim_create_namespace('lint'), 0, {foreign})")
        editor.write("Q")
        editor.see("2000 == 1700")
        assert not editor.shows("from a linter")

        editor.lua("require('reflexion.messages').hide()")
        editor.resize(50)
        wait_for(lambda: editor.lua("vim.o.columns") == 50)
        editor.see(editor.lua("vim.diagnostic.get(0, { lnum = 9 })[1].message"))


def test_a_patch_lands_whole_or_not_at_all(version, account, invoice):
    source = invoice / "invoice/totals.py"
    with Neovim(version, account, with_plugin(), invoice, source) as editor:
        editor.command("setlocal nomodifiable")
        editor.command(f"Reflexion fix {TESTS}::{FAILING}")
        editor.see_review()
        editor.apply()
        editor.see("is not modifiable")
        editor.command("setlocal modifiable readonly")
        editor.apply()
        editor.see("could not be saved")
        assert "quantity >= BULK_QUANTITY" in editor.text()
        assert not is_fixed(invoice)


def test_commands_complete_and_have_help_and_health(version, account, invoice, tmp_path):
    plugin = shutil.copytree(PLUGIN, tmp_path / "plugin")
    with Neovim(version, account, with_plugin(plugin), invoice) as editor:
        assert editor.lua("vim.fn.getcompletion('Reflexion ', 'cmdline')") == SUBCOMMANDS.split()
        assert editor.lua("vim.fn.getcompletion('Reflexion fix te', 'cmdline')") == ["tests/"]
        editor.command("Reflexion mend")
        editor.see("Reflexion has no `mend`")

        tags = (plugin / "doc/tags").read_text()
        editor.lua(f"vim.cmd.helptags([[{plugin}/doc]])")
        assert (plugin / "doc/tags").read_text() == tags, "run :helptags on editors/nvim/doc"
        for name in SUBCOMMANDS.split():
            assert f":Reflexion-{name}\t" in tags
            assert editor.lua(f"vim.fn.maparg('<Plug>(reflexion-{name})', 'n')")

        editor.command("checkhealth reflexion")
        editor.see("Ready to fix")


def test_a_missing_server_is_named_with_its_remedy(version, account, invoice, tmp_path):
    clone = tmp_path / "clone"
    (clone / "server/reflexion_server").mkdir(parents=True)
    plugin = shutil.copytree(PLUGIN, clone / "editors/nvim")
    account.server.unlink()
    with Neovim(version, account, with_plugin(plugin), invoice, "+9", TESTS) as editor:
        editor.see("server is not installed. Run: uv tool install")
        assert str(clone) in editor.lua("select(2, require('reflexion.server').problem())")

        (clone / ".venv/bin").mkdir(parents=True)
        (clone / ".venv/bin/reflexion").symlink_to(SERVER)
        editor.command("Reflexion run")
        editor.see("2000 == 1700")


def test_a_command_starts_the_server_again_after_a_crash(version, account, invoice):
    with Neovim(version, account, with_plugin(), invoice) as editor:
        editor.open(invoice / TESTS, 9)
        editor.lua("vim.lsp.get_clients()[1].rpc.terminate()")
        editor.see("quit with exit code")
        editor.press("Enter")
        editor.command("Reflexion run")
        editor.see("2000 == 1700")


def test_plain_lsp_with_no_plugin_gets_the_fix(version, account, invoice):
    account.environment["PATH"] += f":{account.server.parent}"
    with Neovim(version, account, example("Without the plugin"), invoice) as editor:
        editor.open(invoice / TESTS, 9)
        editor.code_action("Reflexion fix")
        editor.see("Applied")
        editor.press("Escape")
        editor.open(invoice / "invoice/totals.py")
        assert "quantity >= BULK_QUANTITY" in editor.text()


def test_a_grant_is_given_and_the_fix_goes_on(version, account, tmp_path):
    shop = write_project(tmp_path / "shop", NEEDS_DOTENV)
    with Model() as model, Neovim(version, account, with_plugin(**model.settings), shop) as editor:
        model.play(CALC_FIX)
        editor.open(shop / "test_calc.py", 4)
        editor.command("Reflexion fix")
        editor.see(":Reflexion allow")
        editor.command("Reflexion allow")
        editor.choose("Let its tests")
        editor.see_review("return a + b")
