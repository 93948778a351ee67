"""Values that a test must never record, although they hold in this run."""

import ast
import getpass
import platform
import re
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from reflexion_engine.code.python_file import view
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.findings import Finding, RunJob
from reflexion_engine.patch import Patch
from reflexion_engine.source import split_lines
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.secrets import environment_secrets, find_secrets

_DAYS = ("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y")
_PARTS_OF_A_DAY = ("%Y", "%A", "%B", "%H:%M")
_READS_THE_CLOCK = re.compile(r"\.(now|utcnow|today|localtime|gmtime)\(\w*\.?\w*\)|time\.strftime")
_EPOCH = re.compile(r"(?<![\d.])\d{10}(?=(?:\d{3})*\b)")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,}")
_CRASH = re.compile(
    r"Traceback \(most recent|name \W+\w+\W+ is not defined|object has no attribute"
    r"|Internal Server Error|(status_code|status)\W+5\d\d\b"
)
_SUCCESS = re.compile(r"(exit_code|returncode)\W+0\b")
_ASKS_THE_MACHINE = re.compile(
    r"\b(?:gethostname|getfqdn|uname|node\(|getuser|getlogin|getpwuid|whoami|hostname['\"]"
    r"|USER|USERNAME|LOGNAME|HOSTNAME|COMPUTERNAME)"
)
_SHORTEST_SECRET = 6
_DAY_SECONDS = 86_400


class Unfit:
    """Finds the values in a patch that are secret, will not last, or report a crash."""

    def __init__(self, environment: Environment, ran: Iterable[str], also_secret: str = "") -> None:
        """`ran` names the files that the tests ran or read, from which their values may come."""
        project = environment.project
        self._ran = {path: project.source(path).text for path in ran}
        texts = [text for path, text in self._ran.items() if not is_read_only(project, path)]
        self._source = "\n".join(texts)
        self._secrets = set(environment_secrets())
        for text in (*texts, also_secret):
            self._secrets |= {text[start:end] for _, start, end in find_secrets(text)}
        forms = _DAYS + (_PARTS_OF_A_DAY if _READS_THE_CLOCK.search(self._source) else ())
        days = (now.strftime(form) for now in (datetime.now(), datetime.now(UTC)) for form in forms)
        places = (environment.sandbox.root.resolve(), Path.home(), tempfile.gettempdir())
        self._passing = {*days, *(f"{place}/" for place in places), "pytest-of-"}
        self._passing |= {str(places[0]), str(environment.sandbox.python.parent)}
        self._passing |= {f"{place}{quote}" for place in places for quote in "'\""}

    @classmethod
    def of(cls, environment: Environment, evidence: Evidence) -> Self:
        failed = (result for result in evidence.baseline.values() if result.outcome == "failed")
        ran = {path for result in failed for path in result.lines}
        return cls(environment, {*ran, *evidence.import_lines, *evidence.read_files})

    def secret_in(self, patch: Patch) -> bool:
        old, new = _sides(patch)
        secrets = self._secrets | {new[start:end] for _, start, end in find_secrets(new)}
        return any(len(it) >= _SHORTEST_SECRET and it in new and it not in old for it in secrets)

    def why(self, patch: Patch) -> str:
        old, new = _sides(patch)
        if self.secret_in(patch):
            return "The new value holds what looks like a secret, which a test must not record."
        moments = (it for it in _EPOCH.findall(new) if abs(int(it) - time.time()) < _DAY_SECONDS)
        for text in (*self._passing, *moments, *_ADDRESS.findall(new)):
            if text in new and text not in old and text not in self._source:
                return (
                    f"The new value holds `{text.strip()}`, which will differ on another day or "
                    "machine. Make the test fix its clock or its paths."
                )
        if name := machine_name_in(patch, self._ran.items()):
            return (
                f"The new value holds `{name}`, which names this machine or its user. "
                "Make the test fix that name."
            )
        has_crash = len(_CRASH.findall(new)) > len(_CRASH.findall(old))
        if has_crash or len(_SUCCESS.findall(new)) < len(_SUCCESS.findall(old)):
            crash = "The new value reports a crash, which is not a new expectation."
            return Finding.of(crash, RunJob("fix"))
        return ""


def _sides(patch: Patch) -> tuple[str, str]:
    """The lines that the patch removes, and those that it adds."""
    old: list[str] = []
    new: list[str] = []
    for change in patch.changes:
        lines = split_lines(change.before or "")
        for hunk in change.hunks:
            old += lines[hunk.start : hunk.stop]
            new += hunk.lines
    return "".join(old), "".join(new)


def machine_name_in(patch: Patch, sources: Iterable[tuple[str, str]]) -> str | None:
    """The name of this machine or its user, if the patch writes one into a test.

    `sources` are the paths and texts of what the tests ran. A name such as `root` is also a word,
    so it passes where the project spells it out itself, and never asks the machine for it."""
    old = [(change.path, change.before or "") for change in patch.changes]
    new = [(change.path, change.after) for change in patch.changes]
    project = [*sources, *old]
    asks = any(_ASKS_THE_MACHINE.search(text) for _, text in project)
    for name in _machine_names():
        if _count(name, new) > _count(name, old) and (asks or not _count(name, project)):
            return name
    return None


def _machine_names() -> list[str]:
    host = platform.node()
    names = [host, host.partition(".")[0], platform.release()]
    with suppress(KeyError, OSError):  # A container's user may have no name.
        names.append(getpass.getuser())
    return list(filter(None, names))


def _count(word: str, files: Iterable[tuple[str, str]]) -> int:
    """How often the files hold the word as data. In Python files, only strings count."""
    pattern = re.compile(rf"(?i)(?<![^\W_]){re.escape(word)}(?![^\W_])")
    texts: list[str] = []
    for path, text in files:
        if path.endswith(".py"):
            constants = (n.value for n in ast.walk(view(text).tree) if isinstance(n, ast.Constant))
            texts += [str(value) for value in constants if isinstance(value, str | bytes)]
        else:
            texts.append(text)
    return len(pattern.findall("\n".join(texts)))
