"""What is worth keeping between runs: each workspace's copy, and the loaded model client."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from reflexion_engine.errors import CannotRun
from reflexion_engine.records import Task
from reflexion_engine.settings import Settings
from reflexion_engine.source import SourceText, detect_encoding
from reflexion_engine.store.files import user_folder
from reflexion_engine.time_limits import POLL_SECONDS
from reflexion_engine.workspace.suite import Baselines
from reflexion_sandbox.errors import Cancelled
from reflexion_sandbox.project_setup import PARSERS, ProjectSetup
from reflexion_sandbox.request import SandboxOptions
from reflexion_sandbox.runner_signs import configures_pytest
from reflexion_sandbox.sandbox import Sandbox

if TYPE_CHECKING:
    from reflexion_engine.models.clients import Clients
    from reflexion_engine.models.editor import EditorModel

_KEPT_SANDBOXES = 3
_ENVIRONMENT_MARKERS = ("*/pyvenv.cfg", "*/conda-meta", "pyproject.toml", "Pipfile", "manage.py")


@dataclass
class _Workspace:
    turn: threading.Lock = field(default_factory=threading.Lock)
    sandbox: Sandbox | None = None

    def discard_sandbox(self) -> None:
        if self.sandbox:
            self.sandbox.close()
        self.sandbox = None


class Session:
    """The sandboxes and model clients that runs share. Thread-safe: runs on one root take turns."""

    def __init__(self, editor_model: "EditorModel | None" = None) -> None:
        self._editor_model = editor_model
        self._lock = threading.Lock()
        self._workspaces: dict[Path, _Workspace] = {}
        self._client: Clients | None = None

    def warm(self, settings: Settings) -> None:
        """Start loading the model client, which takes seconds, if it will be needed."""
        if settings.uses_model:
            self.client().start(settings)

    def client(self) -> "Clients":
        from reflexion_engine.models.clients import Clients

        with self._lock:
            self._client = self._client or Clients(self._editor_model)
            return self._client

    @contextmanager
    def sandbox(self, task: Task, settings: Settings, cancel: threading.Event) -> Iterator[Sandbox]:
        """The task's sandbox, holding a fresh snapshot, for the caller alone."""
        with self._lock:
            root = task.root.resolve()
            workspace = self._workspaces.pop(root, _Workspace())
            self._workspaces[root] = workspace  # The last used is last.
            unused = list(self._workspaces.values())[:-_KEPT_SANDBOXES]
        for other in unused:
            if other.turn.acquire(blocking=False):
                other.discard_sandbox()
                other.turn.release()
        while not workspace.turn.acquire(timeout=POLL_SECONDS):
            if cancel.is_set():
                raise Cancelled
        try:
            options = sandbox_options(task, settings)
            if workspace.sandbox is None or workspace.sandbox.options != options:
                workspace.discard_sandbox()
                workspace.sandbox = Sandbox(task.root, options)
            workspace.sandbox.sync(encode_buffers(task), cancel)
            try:
                yield workspace.sandbox
            finally:
                Baselines.of(workspace.sandbox).release(workspace.sandbox)
        except Cancelled:
            raise
        except Exception:
            # The user may mend the environment before the next run, so look at it anew then.
            workspace.discard_sandbox()
            raise
        finally:
            workspace.turn.release()

    def close(self) -> None:
        """Closes the sandboxes and clients. It waits for the runs, so cancel them first."""
        with self._lock:
            workspaces, self._workspaces = self._workspaces, {}
            client, self._client = self._client, None
        if client:
            client.close()
        for workspace in workspaces.values():
            with workspace.turn:
                workspace.discard_sandbox()


def sandbox_options(task: Task, settings: Settings) -> SandboxOptions:
    near = _subproject(task)
    # A run from the root would not read the member's configuration.
    is_apart = near != task.root and configures_pytest(near) and not configures_pytest(task.root)
    member = near.relative_to(task.root).as_posix() if is_apart else None
    return SandboxOptions(
        python=Path(settings.python).expanduser() if settings.python else None,
        near=near,
        isolation=settings.isolation,
        pytest_args=settings.pytest_args,
        pass_env=settings.pass_env,
        include_dotenv=settings.include_dotenv,
        expose_paths=settings.expose_paths,
        allow_network=settings.allow_network,
        exclude=settings.exclude,
        max_files=settings.max_files,
        max_copy_mb=settings.max_copy_mb,
        memory_mb=settings.memory_mb,
        cache=_cache_folder() if settings.cache else None,
        runner=settings.runner,
        runner_args=settings.runner_args,
        run_from=settings.run_from or member,
        project=task.project,
        setup=ProjectSetup(
            **{name: parse(getattr(settings, name)) for name, parse in PARSERS.items()}
        ),
        setup_folder=settings.run_from or task.project,
    )


def _cache_folder() -> Path | None:
    try:
        return user_folder("cache")
    except OSError:
        return None


def _subproject(task: Task) -> Path:
    """The part of a monorepo that the first test belongs to. Its other tests share the copy."""
    first = Path(task.tests[0].partition("::")[0]) if task.tests else Path()
    for folder in (first, *first.parents)[:-1]:
        path = task.root / folder
        if path.is_dir() and any(any(path.glob(marker)) for marker in _ENVIRONMENT_MARKERS):
            return path
    return task.root / task.project


def encode_buffers(task: Task) -> dict[str, bytes]:
    """The bytes that saving each buffer would write."""
    encoded = {}
    for path, text in task.buffers.items():
        encoding = detect_encoding(text[:1024].encode("utf-8", "replace"))
        if encoding == "utf-8-sig":
            text = text[1:]
        elif _has_bom(task.root / path):
            encoding = "utf-8-sig"
        try:
            encoded[path] = SourceText(text, encoding).encode()
        except (UnicodeError, LookupError):
            raise CannotRun(
                f"{path} holds text that its encoding, {encoding}, cannot. "
                "Reopen it in that encoding, or change its coding line."
            ) from None
    return encoded


def _has_bom(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return detect_encoding(file.read(3)) == "utf-8-sig"
    except OSError:
        return False
