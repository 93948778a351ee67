"""What a caller asks of the sandbox. Paths are relative to the root, with forward slashes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from reflexion_sandbox.guest.wire.tests import Watch
from reflexion_sandbox.project_setup import ProjectSetup

__all__ = ["Entry", "Files", "RunRequest", "SandboxOptions", "Watch"]


@dataclass(frozen=True)
class Entry:
    """A file as git records it. The data of a link is its target."""

    data: bytes
    mode: Literal["file", "executable", "link"] = "file"


Files = Mapping[str, bytes | Entry | None]
"""New contents by path. Plain bytes keep the file's mode, and None deletes the file."""


@dataclass(frozen=True)
class SandboxOptions:
    python: Path | None = None
    near: Path | None = None
    """A folder in the project. The environment nearest above it is preferred."""
    isolation: str = "auto"
    pytest_args: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    include_dotenv: bool = False
    expose_paths: tuple[str, ...] = ()
    allow_network: bool = False
    exclude: tuple[str, ...] = ()
    max_files: int = 200_000
    max_copy_mb: int = 4096
    memory_mb: int = 4096
    cache: Path | None = None
    """A folder in which to keep compiled libraries from one sandbox to the next."""
    runner: str = "auto"
    runner_args: tuple[str, ...] = ()
    """Extra arguments for a runner other than pytest."""
    run_from: str | None = None
    """The folder in which tests start.

    Unless it is ".", failing tests may be tried from another.
    """
    project: str = "."
    """The folder whose tests are the suite, where the root holds other projects too."""
    setup: ProjectSetup = field(default_factory=ProjectSetup)
    """The user's own set-up, which overrides the one in each run's pyproject.toml."""
    setup_folder: str = "."
    """The folder in which the set-up's commands start."""


@dataclass(frozen=True)
class RunRequest:
    """Which tests to run with which patch, within what limits, and what to record of them."""

    tests: tuple[str, ...] = ()
    """Node ids, files or folders. Empty means the whole suite."""
    files: Files = field(default_factory=dict)
    """The patch, in force for this run alone."""
    cold: bool = False
    """Use a new process and a clean copy instead of the warm fork server."""
    first: tuple[str, ...] = ()
    """Node ids or files to move to the front, in this order. They run even if `tests` would
    not collect them."""
    collect_only: bool = False
    trace: bool = False
    """Record the lines that each test executes, and the calls of those that fail."""
    watch: Watch | None = None
    max_failures: int | None = None
    budget_seconds: float | None = None
    """Start no further test once the tests have taken this long."""
    test_seconds: float = 30.0
    """Wall time for one test, after which it fails with the exception `Timeout`."""
    test_cpu_seconds: float | None = None
    """CPU time for one test, which catches an endless loop early on a busy machine too."""
    repeat_timeout_seconds: float | None = None
    """The time for each further case of a test function, once one of its cases has timed out."""
    blind: bool = False
    """Whether nobody has read this patch.

    It then gets no network and no outside writes, whatever is granted. With no isolation it cannot
    start a process either.
    """
    as_user: bool = False
    """Run cold, with the user's own order, options, plugins and hash seed, and wait for the
    runner to exit. Only what would end the run early is lifted."""
    seed: int = 0
    """A number that picks one random hash seed for `as_user`, unless the user has set theirs."""
    exact_seed: int | None = None
    """The hash seed itself, and the seed of a shuffle, for a run of any kind."""
    observe: bool = False
    """Record the files that tests read, and what the sandbox withholds from them."""
    skip: tuple[str, ...] = ()
    """Node ids to collect, but not to run."""
    last: str | None = None
    """The node id after which to start no further test."""
    cover: tuple[str, ...] | None = None
    """Files whose executed lines to note over the whole run. The functions that tests use are
    noted too. Cheap; not together with `trace`."""
    bare: bool = False
    """Leave the root off `sys.path`, as `pytest` does and `python -m pytest` does not."""
    only: tuple[str, ...] = ()
    """Node ids or files. Of the tests that would run, keep these, in this order. Other files are
    not collected. Unlike `tests`, this brings in nothing that the user's run leaves out."""
    unprepared: tuple[str, ...] = ()
    """Files to leave as the tree holds them, whatever `prepare` does to them."""
