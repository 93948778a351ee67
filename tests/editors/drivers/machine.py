"""A new user's account, and waiting for things to happen in it."""

import os
import shlex
import shutil
import sys
import time
from pathlib import Path

REPOSITORY = Path(__file__).parents[3]
SERVER = Path(sys.executable).with_name("reflexion")
PATIENCE = float(os.environ.get("REFLEXION_TEST_PATIENCE", "120"))
PICTURES = os.environ.get("REFLEXION_TEST_PICTURES")
"""A folder for the screens that the tests pass through, for a person to look at."""


class Account:
    """A private home, with the server installed where `uv tool install` puts it."""

    def __init__(self, home):
        self.home = home
        self.server = home / ".local/bin/reflexion"
        self.server.parent.mkdir(parents=True)
        self.server.symlink_to(SERVER)
        sandbox = [str(Path(found).parent)] if (found := shutil.which("bwrap")) else []
        self.stand_ins = home / "bin"
        self.stand_ins.mkdir()
        (self.stand_ins / "ruff").symlink_to(SERVER.with_name("ruff"))
        path = os.pathsep.join([str(self.stand_ins), *sandbox, "/usr/bin", "/bin"])
        # VS Code takes its PATH from a login shell, which would bring in the machine's own.
        (home / ".profile").write_text(f"export PATH={shlex.quote(path)}\n")
        self.environment = {
            "HOME": str(home),
            "PATH": path,
            "UV_OFFLINE": "1",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/sh",
        }

    def configure(self, text):
        path = self.home / ".config/reflexion/config.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def wait_for(condition, describe=lambda: ""):
    """The condition's first true value. `describe` says what there was instead."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited in vain.\n{describe()}"
        time.sleep(0.1)
    return value
