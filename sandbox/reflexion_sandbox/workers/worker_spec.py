"""How a worker is started: what it may see, its variables and its command line."""

import os
import posixpath
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from glob import escape, iglob
from itertools import chain, islice
from pathlib import Path

from reflexion_sandbox.errors import SandboxError
from reflexion_sandbox.guest.runners import RUNNERS, Kind
from reflexion_sandbox.installation import Installation
from reflexion_sandbox.isolation.base import Backend, View
from reflexion_sandbox.paths import is_within, outermost
from reflexion_sandbox.project_setup import ProjectSetup
from reflexion_sandbox.request import SandboxOptions
from reflexion_sandbox.service_programs import folders_of, program_of
from reflexion_sandbox.variables import visible_variables
from reflexion_sandbox.workspace.private import public_parts
from reflexion_sandbox.worktrees import in_main_checkout

# `-c` puts the current folder first, where a project's `json.py` could hide the real one.
_START = "import sys; del sys.path[0]; from _reflexion_guest.serving.worker import main; main()"
_SITECUSTOMIZE = "from _reflexion_guest.loading.imports import start\n\nstart()\n"
_PARTS_OF_A_PREFIX = ("bin", "lib", "lib64", "Lib", "Scripts", "DLLs", "pyvenv.cfg")
_MOST_FILES_EXAMINED = 20_000
_HOME_VARIABLES = ("HOME", "USERPROFILE") if os.name == "nt" else ("HOME",)
GIT_OBJECTS = "git-objects"
FOLDER_VARIABLE = "REFLEXION_WORKER"


@dataclass(frozen=True)
class Start:
    command: tuple[str, ...]
    variables: Mapping[str, str]
    home: str
    """The private home folder, as the worker sees it."""
    stable_names: Mapping[str, str]
    """Scratch paths as the worker sees them, each with what to call it in a report."""


@dataclass(frozen=True)
class WorkerSpec:
    """All that a worker is started from. Workers with equal specs are interchangeable."""

    backend: Backend
    installation: Installation
    options: SandboxOptions
    root: str
    given_root: str
    copy: str
    support: str
    """A folder that holds the guest package and the bytecode cache."""
    library_cache: str | None
    large_files: tuple[tuple[str, int], ...]
    """The data files that tests read in place, each with its inode.

    A mount goes on showing a file that has been replaced, so a new inode needs a new worker.
    """
    installed: tuple[tuple[str, str], ...]
    packages_stamp: tuple[int, ...]
    variables: tuple[tuple[str, str], ...]
    runner: Kind = RUNNERS[-1]
    django_script: str | None = None
    git_objects: tuple[str, str] | None = None
    """The real folder of git's objects, and where tests see it."""
    seed: int = 0
    """The hash seed, unless the user has set one, and the seed of plugins that shuffle tests."""
    is_closed: bool = False
    """Whether only the throwaway services can be reached, whatever is granted."""
    is_sealed: bool = False
    """Whether git-ignored files are hidden in the code outside the project."""
    setup: ProjectSetup = field(default_factory=ProjectSetup)

    @cached_property
    def reaches_services(self) -> bool:
        is_open = self.allows_network or len(self.exposed) > len(self.closed().exposed)
        return is_open or not self.backend.contained

    @property
    def allows_network(self) -> bool:
        return self.options.allow_network and not self.is_closed

    @cached_property
    def exposed(self) -> list[str]:
        paths = exposed_paths(self.root, self.options)
        return [path for path in paths if not (self.is_closed and _holds_a_service(path))]

    @cached_property
    def programs(self) -> dict[str, str]:
        """The program of each built-in kind of service that is declared and installed."""
        kinds = {service.kind for service in self.setup.services} - {"command"}
        found = {kind: program_of(kind, self.installation.executable) for kind in kinds}
        return {kind: program for kind, program in found.items() if program}

    def closed(self) -> "WorkerSpec":
        return replace(self, is_closed=True)

    def sealed(self) -> "WorkerSpec":
        options = replace(self.options, pass_env=(), expose_paths=())
        return replace(self, options=options, large_files=(), is_sealed=self._has_private_code)

    @cached_property
    def _has_private_code(self) -> bool:
        folders = _outside_code(self.root, self.installation)
        return any(public_parts(folder) != [folder] for folder in folders)

    @property
    def guest_copy(self) -> str:
        return self.root if self.backend.mounts else self.copy

    @property
    def bytecode(self) -> str:
        return os.path.join(self.support, "bytecode")

    def start(self, folder: str) -> Start:
        """Prepare `folder` as the worker's own, and say how to start it."""
        home, temporary = os.path.join(folder, "home"), os.path.join(folder, "tmp")
        for path in (home, temporary):
            os.makedirs(path)
        if not self.backend.mounts:
            _link_into_home(home, self.exposed)
        command: tuple[str, ...] = (self.installation.executable, "-c", _START)
        variables = self._variables(self.setup.variables)
        if self.backend.contained and self.setup.variables:
            # One such as LD_PRELOAD must not reach the program that sets the isolation up.
            own = (f"{name}={variables[name]}" for name in self.setup.variables)
            command, variables = ("/usr/bin/env", *own, *command), self._variables({})
        confined = self.backend.confine(command, self.view, home, temporary)
        private = (confined.home, confined.temporary, *confined.other_temporary)
        variables |= {
            FOLDER_VARIABLE: folder,
            "REFLEXION_TEMPORARY": "\n".join(private),
            "REFLEXION_LOGS": os.path.join(confined.temporary, ".reflexion"),
            **dict.fromkeys(_HOME_VARIABLES, confined.home),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), confined.temporary),
        }
        names = {self.copy: self.root, temporary: "/tmp", home: "~", self.support: "<reflexion>"}
        return Start(confined.command, variables, confined.home, names)

    @property
    def run_from(self) -> str:
        if self.django_script:
            return posixpath.dirname(self.django_script) or "."
        return posixpath.normpath(self.options.run_from or ".")

    def _runner_arguments(self) -> tuple[str, ...]:
        options = self.options
        return options.pytest_args if self.runner.name == "pytest" else options.runner_args

    def _caches(self) -> list[str]:
        return [folder for folder in (self.library_cache, self.bytecode) if folder]

    @cached_property
    def view(self) -> View:
        installation = self.installation
        code = _outside_code(self.root, installation)
        named = (
            *library_folders(self.root, installation),
            *(chain.from_iterable(map(public_parts, code)) if self.is_sealed else code),
            *self.exposed,
            *(folder for program in self.programs.values() for folder in folders_of(program)),
        )
        large = (os.path.join(self.root, path) for path, _ in self.large_files)
        readable = {*map(os.path.realpath, named), *large, self.support, *self._caches()}
        if not self.backend.mounts:
            readable.add(os.path.dirname(self.copy))  # To import a root that is a package.
            readable.update(self.git_objects[:1] if self.git_objects else ())
        moved = (self.git_objects,) if self.git_objects and self.backend.mounts else ()
        aliases = (
            *(installation.executable, self.given_root, *self.programs.values()),
            *(*installation.prefixes, *installation.extra_folders, *named),
        )
        return View(
            self.root, self.copy, tuple(sorted(readable)), aliases, self.allows_network, moved
        )

    def _variables(self, declared: Mapping[str, str]) -> dict[str, str]:
        variables = {**visible_variables(dict(self.variables), self.options.pass_env), **declared}
        libraries = library_folders(self.root, self.installation)
        installed = [
            path
            for package, source in self.installed
            for path in (package, os.path.join(self.guest_copy, *source.split("/")))
        ]
        import_path = [
            os.path.normpath(os.path.join(self.root, entry))
            for entry in variables.get("PYTHONPATH", "").split(os.pathsep)
            if entry
        ]
        programs = os.path.dirname(self.installation.executable)
        if os.name != "nt":
            variables.setdefault("PYTHONUSERBASE", _user_base(self.installation))
        if not variables.get("PYTHONHASHSEED", "").isdigit():
            variables["PYTHONHASHSEED"] = str(self.seed)
        return variables | {
            "PATH": os.pathsep.join([programs, variables.get("PATH", os.defpath)]),
            "PWD": self.guest_copy,
            "PYTHONPATH": os.pathsep.join([os.path.join(self.support, "guest"), *import_path]),
            "PYTHONDONTWRITEBYTECODE": "1",
            "GIT_CONFIG_NOSYSTEM": "1",  # Git stops if it can see that file but not read it.
            "PYTHONBREAKPOINT": "0",
            "REFLEXION_SEED": str(self.seed),
            "REFLEXION_COPY": self.guest_copy,
            "REFLEXION_SUITE": str(Path(self.guest_copy, self.options.project)),
            "REFLEXION_ORIGINAL": self.root,
            "REFLEXION_MAIN_CHECKOUT": str(in_main_checkout(Path(self.root)) or ""),
            "REFLEXION_LIBRARIES": "\n".join({*libraries, *map(os.path.realpath, libraries)}),
            "REFLEXION_INSTALLED": "\n".join(installed),
            "REFLEXION_BYTECODE": "\n".join(self._caches()),
            "REFLEXION_RUNNER": self.runner.name,
            "REFLEXION_RUNNER_ARGS": "\n".join(self._runner_arguments()),
            "REFLEXION_DJANGO_SCRIPT": self.django_script or "",
        }


def prepare_support(folder: str) -> None:
    """Copy the guest into the folder, so that workers see nothing else of our installation."""
    guest = os.path.join(folder, "guest")
    shutil.copytree(Path(__file__).parent.parent / "guest", Path(guest, "_reflexion_guest"))
    Path(guest, "sitecustomize.py").write_text(_SITECUSTOMIZE)
    for name in ("bytecode", GIT_OBJECTS):
        os.mkdir(os.path.join(folder, name))


def library_folders(root: str, installation: Installation) -> tuple[str, ...]:
    """The environment's folders. Of a prefix such as `~/.local`, only Python's parts."""
    home = os.path.realpath(os.path.expanduser("~"))
    folders = list(installation.site_folders)
    for prefix in installation.prefixes:
        real = os.path.realpath(prefix)
        if is_within(root, real) or is_within(home, real) or real == os.path.join(home, ".local"):
            parts = (os.path.join(prefix, part) for part in _PARTS_OF_A_PREFIX)
            folders += [part for part in parts if is_within(os.path.realpath(part), real)]
        else:
            folders.append(prefix)
    return outermost(folder for folder in folders if os.path.exists(folder))


def exposed_paths(root: str, options: SandboxOptions) -> list[str]:
    paths = [os.path.abspath(Path(root, os.path.expanduser(p))) for p in options.expose_paths]
    if root in map(os.path.realpath, paths):
        raise SandboxError("`expose_paths` names the project itself. Name only what tests lack.")
    return [path for path in paths if os.path.exists(path)]


def _holds_a_service(path: str) -> bool:
    """Whether it holds a socket or a pipe, which takes messages even if mounted read-only."""
    inside = (os.path.join(top, name) for top, _, names in os.walk(path) for name in names)
    for file in islice(chain([path], inside), _MOST_FILES_EXAMINED):
        with suppress(OSError):
            if stat.S_IFMT(os.stat(file).st_mode) in (stat.S_IFSOCK, stat.S_IFIFO):
                return True
    return False


def _outside_code(root: str, installation: Installation) -> Iterator[str]:
    """The code outside the project that tests may read.

    Of a worktree's main checkout it is only enough for an editable install to find its packages.
    Imports then go to the copy, and the main checkout's env files and data stay hidden.
    """
    main = in_main_checkout(Path(root))
    for folder in _outside_folders(root, installation):
        if main and is_within(os.path.realpath(folder), str(main)):
            for place in ("*.py", "*/__init__.py", "*/*/__init__.py"):
                files = iglob(f"{escape(folder)}/{place}")
                yield from (f for f in files if not is_within(os.path.realpath(f), root))
        else:
            yield folder


def _outside_folders(root: str, installation: Installation) -> list[str]:
    """Folders of code elsewhere, such as a sibling project that is installed editably.

    A project's environment names these, so they must hold code, and never the whole home folder.
    """
    home = os.path.realpath(os.path.expanduser("~"))
    return [
        folder
        for folder in installation.extra_folders
        if not is_within(real := os.path.realpath(folder), root) and not is_within(home, real)
        if _holds_code(real)
    ]


def _holds_code(path: str) -> bool:
    places = ("*.py", "*.so", "*/*.py", "*/*.so", "*/*/*.py", "*/*/*/*.py")
    is_archive = path.endswith((".zip", ".egg", ".whl"))
    return is_archive or any(next(iglob(f"{escape(path)}/{place}"), None) for place in places)


def _user_base(installation: Installation) -> str:
    """The base of `pip install --user`, which Python cannot find once home is replaced."""
    home = os.path.expanduser("~")
    for site in installation.site_folders:
        if is_within(site, os.path.join(home, "Library", "Python")):
            return str(Path(site).parents[2])
    return os.path.join(home, ".local")


def _link_into_home(private_home: str, paths: list[str]) -> None:
    home = os.path.expanduser("~")
    for path in outermost(paths):
        if is_within(path, home) and path != home:
            link = os.path.join(private_home, os.path.relpath(path, home))
            with suppress(OSError):
                os.makedirs(os.path.dirname(link), exist_ok=True)
                os.symlink(path, link)
