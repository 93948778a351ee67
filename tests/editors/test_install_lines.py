"""The manual's lines for plugin managers and for Helix."""

import shutil
import subprocess

import pytest

from tests.editors.drivers.machine import wait_for
from tests.editors.drivers.manual import example
from tests.editors.drivers.neovim import PLUGIN, VERSIONS, Neovim
from tests.editors.drivers.terminal import Terminal
from tests.support.programs import TOOLS, need

pytestmark = pytest.mark.slow

LAZY = TOOLS / "lazy.nvim"


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "reflexion-lsp"
    shutil.copytree(PLUGIN, folder / "editors/nvim")
    git = [need("git"), "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Add the plugin"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True, capture_output=True)
    return folder


def assert_installed(editor, invoice):
    editor.open(invoice / "tests/test_totals.py")
    assert editor.lua("vim.fn.exists(':Reflexion')") == 2
    editor.command("help :Reflexion-fix")
    editor.see("reflexion.txt")


def test_runtime_path(account, invoice, clone):
    with Neovim(VERSIONS[0], account, example("No plugin manager", clone), invoice) as editor:
        assert_installed(editor, invoice)


def test_vim_pack(account, invoice, clone):
    with Neovim("nvim-0.12", account, example("vim.pack", clone), invoice) as editor:
        editor.see("Proceed?")
        editor.write("y")
        wait_for(lambda: editor.press("Enter") or editor.shows("[No Name]"), editor.screen)
        assert_installed(editor, invoice)


@pytest.mark.parametrize("version", VERSIONS)
def test_lazy_nvim(version, account, invoice, clone):
    if not LAZY.exists():
        # A plain skip even in CI: its makers publish it only as a git repository.
        pytest.skip(f"there is no copy of lazy.nvim in {LAZY}")
    init = f"vim.opt.runtimepath:prepend([[{LAZY}]])\n"
    init += f"require('lazy').setup({{ {example('lazy.nvim', clone)} }})"
    with Neovim(version, account, init, invoice) as editor:
        assert_installed(editor, invoice)


def test_helix(account, invoice):
    languages = account.home / ".config/helix/languages.toml"
    languages.parent.mkdir(parents=True)
    languages.write_text(example("Helix"))
    account.environment["PATH"] += f":{account.server.parent}"
    log = account.home / "helix.log"
    command = [need("hx", "helix"), "-v", "--log", log, "tests/test_totals.py:9"]
    with Terminal(command, invoice, account.environment) as editor:
        editor.see("test_ten_items")
        # Only its log shows that a server has started.
        wait_for(lambda: "textDocument/didOpen" in log.read_text(), log.read_text)
        editor.press("Space", "a")
        editor.see("Reflexion fix:")
        editor.press("Enter")
        editor.see("Applied")
        editor.command("write-all")
        source = invoice / "invoice/totals.py"
        wait_for(lambda: "quantity >= BULK_QUANTITY" in source.read_text(), editor.screen)
