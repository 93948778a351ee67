"""What only the Neovim plugin has, and Neovim with no plugin."""

import shutil

import pytest

from tests.editors.drivers.machine import SERVER, wait_for
from tests.editors.drivers.manual import example
from tests.editors.drivers.model import DOUBTED_INVOICE_FIX, INVOICE_FIX, Model
from tests.editors.drivers.neovim import PLUGIN, VERSIONS, Neovim, with_plugin
from tests.support.listing_ollama import Ollama

TESTS = "tests/test_totals.py"
FAILING = "test_ten_items_earn_the_discount"
SUBCOMMANDS = (
    "allow apply cancel clear discard dismiss fix marks model next notes port report retry review "
    "run save tests traceback undo update verify why wrong"
)

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("version", VERSIONS)]


def is_fixed(invoice):
    return "quantity >= BULK_QUANTITY" in (invoice / "invoice/totals.py").read_text()


def test_first_use_from_a_missing_server_to_a_fix(version, account, invoice, tmp_path):
    clone = tmp_path / "clone"
    (clone / "server/reflexion_server").mkdir(parents=True)
    plugin = shutil.copytree(PLUGIN, clone / "editors/nvim")
    account.server.unlink()
    init = with_plugin(plugin) + "vim.keymap.set('n', 'Q', '<Plug>(reflexion-run)')"
    with Neovim(version, account, init, invoice, "+9", TESTS) as editor:
        editor.see("server is not installed. Run: uv tool install")
        assert str(clone) in editor.lua("select(2, require('reflexion.server').problem())")
        (clone / ".venv/bin").mkdir(parents=True)
        (clone / ".venv/bin/reflexion").symlink_to(SERVER)

        see_only_our_diagnostics_as_wrapped_lines(editor)
        review_with_keys_and_apply_whole_or_not_at_all(editor, invoice)
        list_notes_and_report_after_a_crash(editor)
        see_completion_help_and_health(editor, plugin)


def see_only_our_diagnostics_as_wrapped_lines(editor):
    foreign = "{ { lnum = 0, col = 0, message = 'from a linter' } }"
    editor.lua(f"vim.diagnostic.set(vim.api.nvim_create_namespace('lint'), 0, {foreign})")
    editor.write("Q")
    editor.see("2000 == 1700")
    editor.see("1 failed")
    assert not editor.shows("from a linter")

    editor.lua("require('reflexion.messages').hide()")
    editor.resize(50, 36)
    editor.see(editor.lua("vim.diagnostic.get(0, { lnum = 9 })[1].message"))
    editor.resize(110, 36)


def review_with_keys_and_apply_whole_or_not_at_all(editor, invoice):
    editor.open(invoice / "invoice/totals.py")
    editor.command("setlocal nomodifiable")
    editor.command(f"Reflexion fix {TESTS}::{FAILING}")
    editor.see_review(FAILING, "no model", "5 tests")
    assert editor.lua("vim.fn.expand('%:t')") == "totals.py"
    editor.apply()
    editor.see("is not modifiable")
    editor.command("setlocal modifiable readonly")

    editor.press("C-w", "j")
    editor.see("a apply")
    editor.write("q")
    editor.see_no("a apply")
    editor.command("Reflexion review")
    editor.see("a apply")
    editor.write("a")
    editor.see("could not be saved")
    assert "quantity >= BULK_QUANTITY" in editor.text() and not is_fixed(invoice)
    editor.command("write!")
    wait_for(lambda: is_fixed(invoice), editor.screen)


def list_notes_and_report_after_a_crash(editor):
    editor.lua("vim.lsp.get_clients()[1].rpc.terminate()")
    editor.see("quit with exit code")
    editor.press("Enter")
    editor.command("Reflexion notes")
    editor.see("invoice/totals.py|10")
    editor.command("Reflexion report")
    editor.see("reflexion://report")
    assert editor.lua("vim.bo.filetype") == "markdown"
    editor.write("q")
    editor.clear()
    wait_for(lambda: editor.lua("#vim.diagnostic.get()") == 1, editor.screen)  # The linter's.


def see_completion_help_and_health(editor, plugin):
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


def test_a_model_takes_over_from_a_silent_one_whose_key_serves_again(version, account, invoice):
    source, line = invoice / "invoice/totals.py", "    if item.quantity > BULK_QUANTITY:"
    faulty = source.read_text()
    source.write_text(faulty.replace(line, line.replace(">", ">=")))
    init = with_plugin(search=False, max_trials=1, strict=True) + "vim.o.autoread = false"
    with Model() as model, Ollama([DOUBTED_INVOICE_FIX]) as ollama:
        account.environment["OLLAMA_API_BASE"] = ollama.url
        with Neovim(version, account, init, invoice) as editor:
            editor.open(source)
            editor.open(invoice / TESTS, 9)
            source.write_text(faulty)  # The stale buffer must be read again.
            editor.start("fix")
            editor.see("Name a model with :Reflexion model")
            model.play(INVOICE_FIX, held=True)
            editor.start("model")
            editor.choose("OpenAI")
            editor.answer_prompt("name,", "scripted")
            editor.answer_prompt("address,", model.url)
            editor.answer_prompt("API key,", "sk-1")
            wait_for(lambda: len(model.requests) == 2, editor.screen)

            editor.start("model")
            editor.see("openai/scripted (current)")
            editor.picture("models")
            editor.choose("tiny:1b")
            editor.see("Lead 1, by the model (unproved)")
            editor.see("Doubt: ")
            editor.apply()
            editor.see("A lead is never applied")
            editor.discard()
            editor.see_no("Lead 1")

            model.release()
            editor.start("model")
            editor.choose("No model")
            editor.see("No model is used")
            editor.start("model")
            editor.choose("openai/scripted")
            editor.see(f"{model.url} answers")
            assert len(model.requests) > 2 and not is_fixed(invoice)
    assert {request.headers["authorization"] for request in model.requests} == {"Bearer sk-1"}
    assert "sk-1" not in str([request.headers for request in ollama.requests])


def test_plain_lsp_with_no_plugin_gets_the_fix(version, account, invoice):
    account.environment["PATH"] += f":{account.server.parent}"
    with Neovim(version, account, example("Without the plugin"), invoice) as editor:
        editor.open(invoice / TESTS, 9)
        editor.code_action("Reflexion fix")
        editor.see("Applied")
        editor.press("Escape")
        editor.open(invoice / "invoice/totals.py")
        assert "quantity >= BULK_QUANTITY" in editor.text()
