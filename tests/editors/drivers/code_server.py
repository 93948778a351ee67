"""code-server with the packaged extension installed, and a Chromium to look at it."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess

from tests.editors.drivers.machine import PATIENCE, REPOSITORY, wait_for
from tests.support.programs import missing, need

EXTENSION = REPOSITORY / "editors/vscode"
QUIET = {
    "workbench.startupEditor": "none",
    "workbench.tips.enabled": False,
    "workbench.enableExperiments": False,
    "workbench.hover.delay": 3_600_000,  # A tooltip under the resting pointer would hide buttons.
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "security.workspace.trust.startupPrompt": "always",
    "telemetry.telemetryLevel": "off",
    "files.autoSave": "off",
    "files.hotExit": "off",
    "editor.formatOnSave": True,
    "editor.minimap.enabled": False,
    "editor.quickSuggestions": {"other": "off"},
    "editor.cursorBlinking": "solid",
    "remote.autoForwardPorts": False,
    "chat.disableAIFeatures": True,
    "git.enabled": False,
    "json.schemaDownload.enable": False,
    "extensions.autoUpdate": False,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
}
SERVER_FLAGS = [
    *("--bind-addr", "127.0.0.1:0", "--auth", "none"),
    *("--disable-telemetry", "--disable-update-check"),
    *("--disable-getting-started-override", "--disable-proxy"),
]
BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-lcd-text",
    "--disable-quic",
    "--disable-background-networking",
]


class CodeServer:
    def __init__(self, account, extra_extensions=()):
        program = need("code-server")
        self.account = account
        self._data = account.home / "code-data"
        extensions = account.home / "code-extensions"
        command = [program, "--user-data-dir", self._data, "--extensions-dir", extensions]
        # conda-forge's launcher needs the Node that lies beside it.
        path = os.pathsep.join([os.path.dirname(program), account.environment["PATH"]])
        environment = account.environment | {"PATH": path, "EXTENSIONS_GALLERY": "{}"}
        self.configure()
        for folder in extra_extensions:
            shutil.copytree(folder, extensions / folder.name)
        install = [*command, "--install-extension", packaged_extension()]
        subprocess.run(install, env=environment, check=True, capture_output=True)
        log = account.home / "code-server.log"
        with log.open("w") as output:
            self._process = subprocess.Popen(
                [*command, *SERVER_FLAGS],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        listening = re.compile(r"listening on (http://127\.0\.0\.1:\d+)")
        self.url = wait_for(lambda: listening.search(log.read_text()), log.read_text)[1]

    def configure(self, settings=()):
        """Replace the user's settings."""
        path = self._data / "User/settings.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(QUIET | dict(settings)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self._process.pid, signal.SIGTERM)
        self._process.wait()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)


@contextlib.contextmanager
def chromium():
    program = need("chromium")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("playwright is not installed")
    with sync_playwright() as playwright:
        launch = playwright.chromium.launch
        with launch(executable_path=program, args=BROWSER_FLAGS, timeout=PATIENCE * 1000) as it:
            yield it


def packaged_extension():
    """The .vsix, built again if its sources are newer."""
    package = EXTENSION / "reflexion.vsix"
    sources = [EXTENSION / "package.json", *EXTENSION.glob("src/*")]
    if not package.exists() or package.stat().st_mtime < max(s.stat().st_mtime for s in sources):
        if not (EXTENSION / "node_modules").exists():
            missing("`npm install` has not been run in editors/vscode")
        subprocess.run([need("npm"), "run", "package"], cwd=EXTENSION, check=True)
    return package
