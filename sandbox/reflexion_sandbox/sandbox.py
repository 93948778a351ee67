"""The package's one entry point: a copy of a project in which its tests run, contained."""

import os
import posixpath
import tempfile
from collections.abc import Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from copy import copy as shallow_copy
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

from reflexion_sandbox.errors import Cancelled, SandboxError
from reflexion_sandbox.globs import matches
from reflexion_sandbox.guest.runners import Kind
from reflexion_sandbox.interpreter import Interpreter, find_interpreter
from reflexion_sandbox.isolation.base import Backend
from reflexion_sandbox.isolation.choice import choose_backend
from reflexion_sandbox.paths import is_within, outermost, relative_to
from reflexion_sandbox.project_setup import ProjectSetup, project_file, read_setup
from reflexion_sandbox.report import Follower, RunReport, ScriptReport
from reflexion_sandbox.request import Files, RunRequest, SandboxOptions
from reflexion_sandbox.scratch import Scratch, remove_tree, sweep
from reflexion_sandbox.workers.channel import Channel
from reflexion_sandbox.workers.library_cache import library_cache
from reflexion_sandbox.workers.preparing import Preparations
from reflexion_sandbox.workers.runner import Runner
from reflexion_sandbox.workers.worker_spec import (
    GIT_OBJECTS,
    WorkerSpec,
    exposed_paths,
    library_folders,
    prepare_support,
)
from reflexion_sandbox.workspace.installed import installed_sources
from reflexion_sandbox.workspace.listing import Listing, list_project
from reflexion_sandbox.workspace.mirror import Mirror
from reflexion_sandbox.workspace.repository import find_repository

__all__ = ["Channel", "Sandbox"]


@dataclass
class _Parts:
    """What the first sync sets up."""

    backend: Backend
    backend_warnings: tuple[str, ...]
    interpreter: Interpreter
    packages_stamp: tuple[int, ...]
    scratch: Scratch
    workers: Scratch
    """The folder of the workers' temporary folders.

    It is `scratch`, unless that path is too long.
    """
    copy: str
    support: str
    mirror: Mirror
    runner: Runner


class Sandbox:
    """A contained copy of a project.

    Call `sync` first. Every call blocks, and may raise `SandboxError` or `Cancelled`.
    """

    def __init__(self, root: Path, options: SandboxOptions) -> None:
        self.root = root
        self.options = options
        self._warnings: tuple[str, ...] = ()
        self._real_root = os.path.realpath(root)
        self._parts: _Parts | None = None

    @property
    def snapshot(self) -> Mapping[str, bytes]:
        """The bytes as of the last sync, whatever the user or a candidate did since."""
        return self._synced.mirror.snapshot

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._warnings + (self._parts.runner.remarks if self._parts else ())

    @property
    def runner(self) -> Kind:
        return self._synced.interpreter.runner

    @property
    def isolation(self) -> str:
        return self._synced.backend.name

    @property
    def contained(self) -> bool:
        return self._synced.backend.contained

    @property
    def reaches_services(self) -> bool:
        """Whether a run that is not blind can change anything outside the copy."""
        return self._synced.runner.spec.reaches_services

    @property
    def setup(self) -> ProjectSetup:
        """The services, `prepare` and `test_env` of a run with no patch."""
        return self._synced.runner.spec.setup

    @property
    def shows_more_than_the_copy(self) -> bool:
        """Whether tests see anything that a sealed launch does not."""
        spec = self._synced.runner.spec
        return spec != spec.sealed()

    @property
    def slow_setup_seconds(self) -> float:
        """How long each run spends on set-up that tests share, or 0 if that is little."""
        return self._synced.runner.profile.slow_setup_seconds

    @property
    def staging_seconds(self) -> float:
        """How long runs have waited for services and `prepare` since the last sync."""
        return self._synced.runner.profile.staging_seconds

    @property
    def state(self) -> Hashable:
        """A value that changes when the files or the environment that tests see do."""
        runner = self._synced.runner
        version = self._synced.mirror.snapshot.version
        return version, runner.spec, self.kept_seed, runner.profile.numbered

    @property
    def kept_seed(self) -> int | None:
        return self._synced.runner.profile.kept_seed

    def keep_seed(self, seed: int | None) -> None:
        """Give every run this hash seed and shuffle until the next sync, to replay a failure."""
        self._synced.runner.profile.kept_seed = seed

    def number_cases(self, functions: tuple[str, ...]) -> None:
        """Name the cases of these test functions `[#1]`, `[#2]` and so on until the next sync."""
        self._synced.runner.profile.numbered = functions

    @property
    def start_folder(self) -> str:
        return self._synced.runner.profile.folder

    @property
    def django_script(self) -> str | None:
        return self._synced.interpreter.django_script

    @property
    def package_folders(self) -> tuple[str, ...]:
        installation = self._synced.interpreter.installation
        return installation.site_folders + installation.extra_folders

    @property
    def python(self) -> Path:
        return self._synced.interpreter.path

    @property
    def python_version(self) -> tuple[int, int]:
        return self._synced.interpreter.version

    def sync(self, buffers: Mapping[str, bytes], cancel: Event) -> None:
        """Take or refresh the snapshot. `buffers` are unsaved texts, which win over the disk."""
        if cancel.is_set():
            raise Cancelled
        if not os.path.isdir(self._real_root):
            raise SandboxError(f"{self.root} is not a folder. Check the project's root.")
        try:
            self._parts = self._parts or self._set_up()
            self._refresh(self._parts, buffers, cancel)
        except OSError as error:
            self.close()
            raise SandboxError(
                f"Cannot copy the project: {error}. Free some space, or point TMPDIR elsewhere."
            ) from error

    def run(self, request: RunRequest, cancel: Event, follow: Follower | None = None) -> RunReport:
        return self._synced.runner.run(request, cancel, follow)

    @contextmanager
    def twin(self) -> Iterator["Sandbox"]:
        """A second copy, which works while another thread uses this one. End it before a `sync`."""
        parts, twin = self._synced, shallow_copy(self)
        folder = tempfile.mkdtemp(prefix="copy", dir=parts.scratch.path)
        try:
            place = os.path.join(folder, os.path.basename(parts.copy))
            with closing(parts.runner.twin(place)) as runner:
                twin._parts = replace(parts, copy=place, runner=runner)
                yield twin
        finally:
            remove_tree(folder)

    def script(self, code: str, files: Files, seconds: float, cancel: Event) -> ScriptReport:
        """Run Python code that can import the project as its tests do."""
        return self._synced.runner.script(code, files, seconds, cancel)

    def launch(
        self, module: str, files: Files, cancel: Event, blind: bool = False, sealed: bool = False
    ) -> AbstractContextManager[Channel]:
        """Run `main(link)` of a guest module. Several may be open at once with the same files.
        A `sealed` one sees only the copy: no passed variable, exposed path or large data file."""
        return self._synced.runner.launch(module, files, cancel, blind, sealed)

    def close(self) -> None:
        parts, self._parts = self._parts, None
        if parts is not None:
            parts.runner.close()
            parts.mirror.snapshot.close()
            parts.workers.close()
            parts.scratch.close()

    @property
    def _synced(self) -> _Parts:
        if self._parts is None:
            raise SandboxError("The sandbox is closed, or has not been synced.")
        return self._parts

    def _set_up(self) -> _Parts:
        backend, warnings = choose_backend(self.options.isolation)
        interpreter = find_interpreter(self.root, self.options)
        sweep()
        scratch = Scratch()
        support = scratch.folder("support")
        prepare_support(support)
        # The copy keeps the project's name, which matters if the root is itself a package.
        copy = os.path.join(scratch.folder("copy"), os.path.basename(self._real_root) or "root")
        mirror = Mirror(self._real_root, copy, os.path.join(scratch.path, "snapshot"))
        workers = scratch if backend.mounts else scratch.for_sockets()
        runner = Runner(mirror, workers.path, Preparations(os.path.join(support, "states")))
        stamp = interpreter.installation.stamp()
        return _Parts(
            backend, warnings, interpreter, stamp, scratch, workers, copy, support, mirror, runner
        )

    def _refresh(self, parts: _Parts, buffers: Mapping[str, bytes], cancel: Event) -> None:
        root, backend = self._real_root, parts.backend
        if parts.interpreter.installation.stamp() != parts.packages_stamp:
            parts.interpreter = find_interpreter(self.root, self.options)
            parts.packages_stamp = parts.interpreter.installation.stamp()
        installation = parts.interpreter.installation
        visible = [*library_folders(root, installation), *exposed_paths(root, self.options)]
        visible = list(map(os.path.realpath, visible))
        shared = [relative_to(p, root) for p in outermost(p for p in visible if is_within(p, root))]
        skip = {*shared, relative_to(parts.scratch.path, root)} if os.name != "nt" else {*shared}
        listing = list_project(root, self.options, skip, backend.contained, cancel)
        parts.mirror.share([*shared, *listing.shared], backend.mounts)
        folder = posixpath.normpath(self.options.run_from or ".")
        if folder != "." and folder not in listing.folders:
            raise SandboxError(f"{folder} is not a folder of the project. Correct `run_from`.")
        # The worker starts now, so that it imports the runner while the files are being copied.
        parts.runner.configure(
            WorkerSpec(
                backend=backend,
                installation=installation,
                options=self.options,
                root=root,
                given_root=os.path.abspath(self.root),
                copy=parts.copy,
                support=parts.support,
                library_cache=library_cache(self.options.cache, installation),
                large_files=tuple((path, stamp.inode) for path, stamp in listing.shared.items()),
                installed=tuple(installed_sources(root, installation, listing.files).items()),
                packages_stamp=parts.packages_stamp,
                variables=tuple(os.environ.items()),
                runner=parts.interpreter.runner,
                django_script=parts.interpreter.django_script,
                git_objects=None if ".git" in shared else self._show_git(parts),
                setup=self._declared(listing, buffers) | self.options.setup,
            )
        )
        parts.mirror.update(listing, buffers, cancel)
        hidden = _hidden_links(listing, [root, *visible]) if backend.contained else ()
        self._warnings = (*parts.backend_warnings, *hidden)

    def _declared(self, listing: Listing, buffers: Mapping[str, bytes]) -> ProjectSetup:
        path = project_file(self.options.project)
        if path in buffers or not (path in listing.files or path in listing.links):
            return read_setup(buffers.get(path))
        file = Path(self._real_root, path)
        return read_setup(file.read_bytes() if file.is_file() else None)

    def _show_git(self, parts: _Parts) -> tuple[str, str] | None:
        """Give the copy a stand-in `.git`.

        Returns the folder of git's objects, and where tests see it.
        """
        repository = find_repository(self._real_root)
        if repository is None or matches(".git", self.options.exclude):
            return None
        stand_in, moved = (os.path.join(parts.support, name) for name in ("git", GIT_OBJECTS))
        shown = moved if parts.backend.mounts else repository.objects
        repository.write_stand_in(stand_in, shown)
        parts.mirror.show_instead(".git", stand_in)
        return repository.objects, shown


def _hidden_links(listing: Listing, visible: list[str]) -> tuple[str, ...]:
    hidden = sorted(
        path
        for path, target in listing.links.items()
        if not any(is_within(target, folder) for folder in (*visible, "/usr", "/nix/store"))
        and os.path.exists(target)
    )
    if not hidden:
        return ()
    others = f" and {len(hidden) - 1} more" if len(hidden) > 1 else ""
    return (
        f"Tests cannot follow links that lead out of the project ({hidden[0]}{others}). "
        "If they need to, list the targets in `expose_paths`.",
    )
