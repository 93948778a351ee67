"""Neovim, driven by keys and read from its screen."""

import json
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.editors.drivers.machine import PATIENCE, REPOSITORY, wait_for
from tests.editors.drivers.terminal import Terminal
from tests.support.programs import need

NEWEST = "nvim-0.12"
VERSIONS = ("nvim-0.11", pytest.param(NEWEST, marks=pytest.mark.extra))
PLUGIN = REPOSITORY / "editors/nvim"
FORMAT_ON_SAVE = """
vim.api.nvim_create_autocmd("BufWritePre", { pattern = "*.py", callback = function()
  if vim.uv.fs_stat(vim.fn.expand("%:p:h") .. "/ruff.toml") then
    vim.cmd("silent %!ruff format -")
  end
end })
"""


def with_plugin(plugin=PLUGIN, **settings):
    """An init.lua. With no settings, it only puts the plugin on the runtime path."""
    init = f"vim.opt.runtimepath:append([[{plugin}]])\n"
    if settings:
        table = f"vim.json.decode([[{json.dumps({'reflexion': settings})}]])"
        init += f"vim.lsp.config('reflexion', {{ settings = {table} }})\n"
    return init


class Neovim(Terminal):
    def __init__(self, version, account, init, cwd, *files, **size):
        self._started_with = version, account, init, cwd
        self._program = need("nvim", version)
        config = account.home / ".config/nvim/init.lua"
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text(init)
        self._remote = tempfile.TemporaryDirectory()
        self._address = Path(self._remote.name, "nvim")
        command = [self._program, "-n", "-i", "NONE", "--listen", self._address, *files]
        super().__init__(command, cwd, account.environment, **size)
        wait_for(lambda: self._address.exists() and self.screen().strip(), self.screen)

    def lua(self, expression):
        quoted = f"vim.json.encode({{ {expression} }})".replace("'", "''")
        command = [self._program, "--headless", "--server", self._address, "--remote-expr"]
        done = subprocess.run(
            [*command, f"luaeval('{quoted}')"],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
        )
        assert done.returncode == 0, done.stderr
        return next(iter(json.loads(done.stdout)), None)

    def close(self):
        super().close()
        self._remote.cleanup()

    def reload(self):
        """Close the terminal, and start again with no file."""
        self.close()
        self.__init__(*self._started_with)

    def restart_server(self):
        """Any command starts it again."""
        self.lua("vim.lsp.get_clients()[1]:stop()")
        wait_for(lambda: self.lua("#vim.lsp.get_clients()") == 0, self.screen)

    def open(self, path, line=1):
        self.command("drop " + str(path).replace(" ", "\\ "))
        wait_for(lambda: self.lua("vim.fn.expand('%:t')") == Path(path).name, self.screen)
        self.write(f"{line}G")
        attached = "#vim.lsp.get_clients({ bufnr = 0, name = 'reflexion' })"
        if Path(path).suffix == ".py":
            wait_for(lambda: self.lua(attached), self.screen)

    open_new = open

    def text(self):
        return "".join(f"{line}\n" for line in self.lua("vim.fn.getline(1, '$')"))

    def is_unsaved(self):
        return self.lua("vim.bo.modified")

    def replace_line(self, line, text):
        self.write(f"{line}G0C" + text.replace("\n", "\r"))
        self.press("Escape")
        wait_for(lambda: self.lua("vim.fn.mode()") == "n" and text in self.text(), self.screen)

    def revert(self):
        self.command("edit!")

    def undo(self):
        self.write("u")

    def code_action(self, title):
        self.write("gra")
        self.see("Code actions")
        self.choose(title)

    def see_review(self, *texts):
        for text in (":Reflexion apply", *texts):
            self.see(text)

    def see_in_review(self, text):
        self.see(text)

    def see_no_review(self):
        self.see_no(":Reflexion apply   :Reflexion discard")

    def see_note(self, text):
        self.write("zz")  # It may be below the window.
        self.see(text)

    def see_problems(self, *texts):
        def said():
            return str(
                self.lua("vim.tbl_map(function(it) return it.message end, vim.diagnostic.get())")
            )

        wait_for(lambda: all(text in said() for text in texts), said)

    def see_change_in_small_windows(self, text):
        for columns, rows in ((80, 24), (110, 36)):
            self.resize(columns, rows)
            wait_for(lambda wanted=columns: self.lua("vim.o.columns") == wanted)
            self.see(text)
            self.picture(f"review-{columns}")

    def start_search(self, text):
        self.write(f"/{text}")
        self.see(f"/{text}")

    def end_search(self, text):
        """Types on once a review has come, and returns all that the search holds."""
        wait_for(lambda: "review" in self.lua("require('reflexion').status()"), self.screen)
        self.write(text)
        wait_for(lambda: self.lua("vim.fn.getcmdline()").endswith(text), self.screen)
        typed = self.lua("vim.fn.getcmdline()")
        self.press("C-c")
        return typed

    def clear(self):
        self.command("Reflexion clear")

    def apply(self):
        self.command("Reflexion apply")

    def discard(self):
        self.command("Reflexion discard")

    def start(self, job):
        self.command(f"Reflexion {job}")

    def select_all(self):
        self.write("ggVG")

    def mark_wrong(self):
        self.command("Reflexion wrong 1")

    def next_review(self):
        self.command("Reflexion next")

    def undo_fix(self):
        self.command("Reflexion undo")

    def undo_as_offered(self):
        self.see(":Reflexion undo")
        self.undo_fix()

    def answer_prompt(self, prompt, text=None):
        """With no text, it takes what is offered."""
        self.see(prompt)
        if text is not None:
            self.press("C-u")
            self.write(text)
        self.press("Enter")

    def save_the_rest(self):
        self.see(":Reflexion save")
        self.command("Reflexion save")

    def type_at_end(self, text):
        self.write(f"Go{text}")
        self.press("Escape")

    def choose(self, label):
        self.see(label)
        choice = next(row for row in self.screen().splitlines()[::-1] if f": {label}" in row)
        self.write(choice.partition(":")[0].strip())
        self.press("Enter")

    def retry(self, hint):
        self.command(f"Reflexion retry {hint}")

    def cancel(self):
        self.see(":Reflexion cancel")
        self.command("Reflexion cancel")

    def see_idle(self):
        wait_for(lambda: self.lua("require('reflexion').status()") == "", self.screen)

    def reset(self):
        """Leave nothing of one scenario for the next."""
        self.press("Escape")
        self.lua("require('reflexion.messages').hide()")
        self.command("silent! tabonly | silent! %bwipeout!")
        for name in ("cancel", "discard"):
            if self.lua("require('reflexion').status()"):
                self.command(f"Reflexion {name}")
        self.see_idle()
