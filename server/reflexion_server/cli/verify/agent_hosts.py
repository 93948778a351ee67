"""The hosts of coding agents: what each says when its agent stops, and how it is answered."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from reflexion_engine.errors import CannotRun
from reflexion_sandbox.worktrees import in_main_checkout
from reflexion_server.cli.text import printable
from reflexion_server.cli.verify.checkout import listed_files, superprojects, top_of
from reflexion_server.roots import find_root

Answer = dict[str, object]

_ROOT_VARIABLES = ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "CURSOR_PROJECT_DIR")
_MOST_CHARACTERS = 9000  # Claude Code takes 10,000.


@dataclass(frozen=True)
class Host:
    name: str
    seconds: float
    """How long it waits for a hook, unless the user has said otherwise."""
    shows_messages: bool = True
    """Whether `systemMessage` reaches the user."""


CLAUDE_OR_CODEX = Host("claude", 600)
GEMINI = Host("gemini", 60)
VS_CODE = Host("vscode", 30)
CURSOR = Host("cursor", 60, shows_messages=False)
COPILOT = Host("copilot", 30, shows_messages=False)


@dataclass(frozen=True)
class Stop:
    """What the host says about the agent's attempt to end its turn."""

    message: Mapping[str, Any]

    @classmethod
    def read(cls) -> Self:
        given = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
        try:
            message = json.loads(given.strip() or b"{}")
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            raise CannotRun("--hook expects the host's JSON object on standard input.")
        return cls(message)

    @property
    def host(self) -> Host:
        if "loop_count" in self.message:
            return CURSOR
        if self._event == "AfterAgent":
            return GEMINI
        is_bare = "sessionId" in self.message and not self._event
        if is_bare or self._event == "agentStop" or self._first("stopReason", "stop_reason"):
            return COPILOT
        return VS_CODE if self._reads_nested_form else CLAUDE_OR_CODEX

    @property
    def conversation(self) -> object:
        """The key under which blocks are counted.

        A hook that is set up for two hosts counts twice.
        """
        return (
            self._first("session_id", "sessionId", "conversation_id"),
            self._event,
            self.host.name,
        )

    @property
    def leaves_no_work(self) -> bool:
        """Whether the agent only planned, or was interrupted."""
        is_plan = self._first("permission_mode", "permissionMode") == "plan"
        return is_plan or self.message.get("status") in ("aborted", "error")

    @property
    def is_surely_first_try(self) -> bool:
        """Whether no block can have come before.

        Gemini forgets one at the agent's next tool call.
        """
        return self.host != GEMINI and self._first("stop_hook_active", "loop_count") in (False, 0)

    def roots(self) -> list[Path]:
        """The checkout that holds the agent's folder, and each other one that the host names."""
        listed = self.message.get("workspace_roots")
        named = _roots_of(self.message.get("cwd"), *(listed if isinstance(listed, list) else ()))
        named = named or _roots_of(os.getcwd())
        # In a worktree these still name the main checkout, where the agent is not at work.
        mains = [in_main_checkout(root) for root in named]
        started_in = _roots_of(*map(os.environ.get, _ROOT_VARIABLES))
        roots = list(dict.fromkeys(named + [root for root in started_in if root not in mains]))
        if len(roots) == 1:
            return roots
        return [root for root in roots if _is_python_checkout(root)] or roots[:1]

    def block(self, reason: str) -> Answer:
        """The answer that sends the agent back to work."""
        reason = _shown(reason)
        if self.host == CURSOR:
            return {"followup_message": reason}
        block: Answer = {"decision": "block", "reason": reason}
        if self._reads_nested_form:
            return block | {"hookSpecificOutput": block | {"hookEventName": "Stop"}}
        return block

    @property
    def _event(self) -> object:
        return self._first("hook_event_name", "hookEventName")

    @property
    def _reads_nested_form(self) -> bool:
        """Whether the host is VS Code, which reads only `hookSpecificOutput`.

        Codex refuses that form, and sends no timestamp.
        """
        has_time = "timestamp" in self.message and "turn_id" not in self.message
        return self._event == "Stop" and has_time

    def _first(self, *keys: str) -> object:
        return next((self.message[key] for key in keys if key in self.message), None)


def tell(text: str) -> Answer:
    """The answer that lets the agent stop, with a message for the user."""
    return {"systemMessage": _shown(f"reflexion verify: {text}")}


def _shown(text: str) -> str:
    return printable(text)[:_MOST_CHARACTERS]


def _roots_of(*names: object) -> list[Path]:
    folders = (Path(n).resolve() for n in names if isinstance(n, str) and os.path.isdir(n))
    tops = (top_of(folder) or find_root(folder, default=folder) for folder in folders)
    return [root for top in tops for root in (*reversed(superprojects(top)), top)]


def _is_python_checkout(root: Path) -> bool:
    return top_of(root) is not None and bool(listed_files(root, None, "*.py"))
