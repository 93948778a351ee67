"""Make the pictures of the editors in docs/images: `python -m tests.editors.screenshots`.

Each shows a real run on examples/invoice, with no model.
"""

import io
import re
import shutil
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from tests.editors.drivers.code_server import CodeServer, chromium
from tests.editors.drivers.machine import REPOSITORY, Account
from tests.editors.drivers.neovim import NEWEST, Neovim, with_plugin
from tests.editors.drivers.vscode import VSCode
from tests.support.git import git

IMAGES = REPOSITORY / "docs/images"
TESTS = "tests/test_totals.py"
FAILING_LINE = 9
PATCHED = "quantity >= BULK_QUANTITY"
NEW_RULE = "\n\ndef earns_gift(subtotal):\n    return subtotal >= 10000\n"
WEAK_TEST = "\n\ndef test_gift():\n    assert earns_gift(20000)\n    assert not earns_gift(500)\n"
UNDERLINE_COLOUR = re.compile(r"\x1b\[58[;:][\d;:]*m")  # rich would misread it.
TERMINAL_PAGE = """<meta charset="utf-8"><body style="margin: 0">
<pre style="display: inline-block; margin: 0; padding: 10px; background: #14161b;
font: 14px/17px 'DejaVu Sans Mono', monospace">{code}</pre>"""


def main():
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        account = Account(Path(folder, "home"))
        invoice = shutil.copytree(REPOSITORY / "examples/invoice", account.home / "invoice")
        for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
            git(invoice, *arguments)
        picture_neovim(browser, account, invoice)
        picture_vscode(browser, account, invoice)


def picture_neovim(browser, account, invoice):
    """The terminal's own cells and colours, as tmux holds them, drawn by the browser."""
    init = with_plugin() + "vim.cmd('set number termguicolors linebreak breakindent')"
    files = ["-O", TESTS, "invoice/totals.py"]
    with Neovim(NEWEST, account, init, invoice, *files, columns=140, rows=38) as editor:
        editor.write(f"{FAILING_LINE}G")
        editor.command("Reflexion fix")
        editor.see_review(PATCHED)
        editor.see_no(":Reflexion cancel")
        screen = UNDERLINE_COLOUR.sub("", editor.screen(colours=True))
        editor.discard()  # Or it would come back in VS Code.
        editor.see_no_review()
    console = Console(record=True, file=io.StringIO(), width=200, color_system="truecolor")
    console.print(Text.from_ansi(screen.rstrip("\n")), soft_wrap=True, end="")
    page = browser.new_page(viewport={"width": 1600, "height": 900})
    page.set_content(
        console.export_html(theme=MONOKAI, code_format=TERMINAL_PAGE, inline_styles=True)
    )
    page.locator("pre").screenshot(path=IMAGES / "neovim.png")


def picture_vscode(browser, account, invoice):
    with CodeServer(account) as code_server:
        window = {"window.commandCenter": False, "window.title": "${rootName}"}
        code_server.configure(window | {"reflexion.mutationSeconds": 60})
        with VSCode(browser, code_server, invoice, width=1400, height=800) as editor:
            editor.open(invoice / TESTS, FAILING_LINE)
            editor.lens("Reflexion fix").nth(1).click()
            editor.see_review(PATCHED)
            editor.see("Reflexion: review the fix")
            editor.page.mouse.move(0, 0)
            editor.page.screenshot(path=IMAGES / "vscode.png")
            picture_survivor(editor, invoice)


def picture_survivor(editor, invoice):
    """The user adds a rule, and tests it far from its boundary."""
    editor.apply()
    editor.see("Applied")
    source, tests = invoice / "invoice/totals.py", invoice / TESTS
    editor.reset()
    source.write_text(source.read_text() + NEW_RULE)
    tests.write_text(
        tests.read_text().replace("line_total,", "earns_gift, line_total,", 1) + WEAK_TEST
    )
    editor.page.set_viewport_size({"width": 1100, "height": 700})
    editor.open(source, len(source.read_text().splitlines()))
    editor.start("verify")
    editor.see("No test would notice")
    editor.page.keyboard.press("End")
    editor.page.keyboard.press("Home")  # VS Code puts a hint on the first two characters only.
    editor.command("Show or Focus Hover")
    editor.page.locator(".monaco-hover", has_text="Quick Fix").first.wait_for()
    editor.page.screenshot(path=IMAGES / "survivor.png")


if __name__ == "__main__":
    main()
