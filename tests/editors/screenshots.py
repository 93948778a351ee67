"""Make docs/images/vscode.png and neovim.png: `python -m tests.editors.screenshots`.

Both show a real run on examples/invoice, with no model.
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

IMAGES = REPOSITORY / "docs/images"
TESTS = "tests/test_totals.py"
FAILING_LINE = 9
PATCHED = "quantity >= BULK_QUANTITY"
UNDERLINE_COLOUR = re.compile(r"\x1b\[58[;:][\d;:]*m")  # rich would misread it.
TERMINAL_PAGE = """<meta charset="utf-8"><body style="margin: 0">
<pre style="display: inline-block; margin: 0; padding: 10px; background: #14161b;
font: 14px/17px 'DejaVu Sans Mono', monospace">{code}</pre>"""


def main():
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        account = Account(Path(folder, "home"))
        invoice = shutil.copytree(REPOSITORY / "examples/invoice", account.home / "invoice")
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
    console = Console(record=True, file=io.StringIO(), width=200, color_system="truecolor")
    console.print(Text.from_ansi(screen.rstrip("\n")), soft_wrap=True, end="")
    page = browser.new_page(viewport={"width": 1600, "height": 900})
    page.set_content(
        console.export_html(theme=MONOKAI, code_format=TERMINAL_PAGE, inline_styles=True)
    )
    page.locator("pre").screenshot(path=IMAGES / "neovim.png")


def picture_vscode(browser, account, invoice):
    with CodeServer(account) as code_server:
        code_server.configure({"window.commandCenter": False, "window.title": "${rootName}"})
        with VSCode(browser, code_server, invoice, width=1500, height=800) as editor:
            editor.open(invoice / TESTS, FAILING_LINE)
            editor.lens("Reflexion fix").nth(1).click()
            editor.see_review(PATCHED)
            editor.page.mouse.move(0, 0)
            editor.page.wait_for_timeout(1500)
            editor.page.screenshot(path=IMAGES / "vscode.png")


if __name__ == "__main__":
    main()
