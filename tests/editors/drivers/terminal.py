"""A program on a real terminal, in a tmux of its own."""

import subprocess
import tempfile
from pathlib import Path

from tests.editors.drivers.machine import PICTURES, wait_for
from tests.support.programs import need


class Terminal:
    def __init__(self, command, cwd, environment, columns=110, rows=36):
        tmux = need("tmux")
        # Not under pytest's folder, whose name can be too long for a socket.
        self._sockets = tempfile.TemporaryDirectory()
        self._tmux = [tmux, "-u", "-f", "/dev/null", "-S", Path(self._sockets.name, "tmux")]
        self.environment = environment | {"COLORTERM": "truecolor"}
        size = ["-x", str(columns), "-y", str(rows)]
        options = ["set", "-s", "escape-time", "0", ";", "set", "-g", "status", "off", ";"]
        self._call(*options, "new-session", "-d", *size, "-c", cwd, "--", *command)

    def press(self, *keys):
        self._call("send-keys", *keys)

    def write(self, text):
        self._call("send-keys", "-l", "--", text)

    def command(self, line):
        self.write(f":{line}")
        self.press("Enter")

    def screen(self, colours=False):
        return self._call("capture-pane", "-p", *(["-e", "-N"] if colours else []))

    def shows(self, text):
        """Whether the text is on the screen, however it is wrapped."""
        return "".join(text.split()) in "".join(self.screen().replace("│", "").split())

    def see(self, text):
        wait_for(lambda: self.shows(text), lambda: f"No {text!r} in:\n{self.screen()}")

    def see_no(self, text):
        wait_for(lambda: not self.shows(text), lambda: f"Still {text!r} in:\n{self.screen()}")

    def resize(self, columns, rows):
        self._call("resize-window", "-x", str(columns), "-y", str(rows))

    def picture(self, name):
        if PICTURES:
            Path(PICTURES, f"{name}.txt").write_text(self.screen())

    def close(self):
        self._call("kill-server")
        self._sockets.cleanup()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _call(self, *arguments):
        options = {"env": self.environment, "capture_output": True, "encoding": "utf-8"}
        return subprocess.run([*self._tmux, *arguments], check=True, **options).stdout
