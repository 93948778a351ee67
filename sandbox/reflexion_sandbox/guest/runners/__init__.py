"""The test runners. A new one is a module here that defines `Runner`, and an entry in `RUNNERS`.

Whatever the runner, tests are named as pytest names them: `file::Class::function`.
"""

from __future__ import annotations

import os
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, Callable, NamedTuple, Protocol, Sequence

if TYPE_CHECKING:
    from ..loading.bytecode import BytecodeCache
    from ..reporting.recorder import Recorder


class TestRunner(Protocol):
    def load(self, bytecode: BytecodeCache) -> None:
        """Import the runner, and nothing of the project, while the worker waits for a job."""

    def warm(self) -> None:
        """Do before the fork what every run would repeat."""

    def run_tests(self, recorder: Recorder) -> int:
        """Carry out `recorder.job`. Returns the command's exit status."""

    def hold(self, tests: Sequence[str], use: Callable[[dict[str, HeldTest]], None]) -> None:
        """Collect these tests and hand them to `use`, in order and ready to run."""


class HeldTest(Protocol):
    @property
    def plain(self) -> tuple[Callable[..., object], dict[str, Any]] | None:
        """The test's function and arguments, if calling it is all that the runner would do."""

    def run(self, following: Any = None) -> bool:
        """Run the test, and say whether it passed. Set-up that `following` shares is kept."""

    def keep_setup(self) -> None:
        """Do the set-up that the test shares with others now, and never tear it down."""


class Signs(NamedTuple):
    """What a project and its environment show of how the tests are run."""

    installed: frozenset[str]
    django_script: str | None
    uses_pytest: bool
    """Whether it has pytest's configuration, or a test that only pytest can run."""
    mostly_unittest: bool
    pytest_misses_tests: bool


class Kind(NamedTuple):
    name: str
    """The name of the runner's module, which is also the value of the `runner` setting."""
    command: str
    package: str | None
    """What must be installed."""
    is_used: Callable[[Signs], bool]


def _on_django(signs: Signs) -> bool:
    pytest_will_do = signs.uses_pytest or "django" not in signs.installed
    return bool(signs.django_script) and not ("pytest" in signs.installed and pytest_will_do)


def _on_unittest(signs: Signs) -> bool:
    pytest_will_do = signs.uses_pytest or not signs.pytest_misses_tests
    return signs.mostly_unittest and not ("pytest" in signs.installed and pytest_will_do)


# The first that the project uses is chosen.
RUNNERS = (
    Kind("django", "manage.py test", "django", _on_django),
    Kind("unittest", "python -m unittest", None, _on_unittest),
    Kind("pytest", "pytest", "pytest", lambda signs: True),
)


@lru_cache(maxsize=None)
def current() -> TestRunner:
    runner: TestRunner = import_module(f".{os.environ['REFLEXION_RUNNER']}", __name__).Runner()
    return runner


def extra_arguments() -> list[str]:
    words = os.environ.get("REFLEXION_RUNNER_ARGS")
    return words.split("\n") if words else []
