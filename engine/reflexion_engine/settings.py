"""Every setting, with its default, its meaning and who may set it."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from reflexion_sandbox.project_setup import Service

Role = Literal["actor", "evaluator", "reflector"]
Isolation = Literal["auto", "bubblewrap", "landlock", "seatbelt", "process"]
TestRunner = Literal["auto", "pytest", "unittest", "django"]
ProjectRight = Literal["never", "lower", "set"]
NO_MODEL = "none"
COMMAND_MODEL = "command"
EDITOR_MODEL = "editor"


JUDGING = (
    "runner", "runner_args", "pytest_args", "run_from", "exclude", "read_only", "known_failures",
    "reject_on", "suite_seconds", "test_timeout", "timeout", "memory_mb", "mutation_seconds",
)  # fmt: skip
"""The settings that could narrow a verdict or excuse a test. `verify` takes a project's own values
for them from the base."""


class _DefaultLimit(float):
    """A time limit that nobody has set."""


def setting_name(key: str) -> str:
    """The setting that a key names: `max_trials` for `max-trials`, `maxTrials` or `MAX_TRIALS`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key.strip()).replace("-", "_").lower()


def _setting(default: Any, meaning: str, project: ProjectRight = "never") -> Any:
    """A field of `Settings`. `project` is what a project's own files may do with it."""
    return field(default=default, metadata={"meaning": meaning, "project": project})


@dataclass(frozen=True)
class Settings:
    model: str = _setting(NO_MODEL, "A litellm model name, `editor`, `command`, or `none`.")
    api_base: str | None = _setting(None, "The URL of the model's server.")
    actor_model: str | None = _setting(None, "The model that writes patches.")
    evaluator_model: str | None = _setting(None, "The model that reviews doubted patches.")
    reflector_model: str | None = _setting(None, "The model that writes notes.")
    temperature: float | None = _setting(None, "Sampling temperature; unset sends none.")
    actor_temperature: float | None = _setting(None, "The actor's temperature.")
    evaluator_temperature: float | None = _setting(None, "The reviewer's temperature.")
    reflector_temperature: float | None = _setting(None, "The reflector's temperature.")
    context_window: int | None = _setting(None, "The model's window in tokens, if not known.")
    max_reply_tokens: int = _setting(32_000, "The longest reply, reasoning included.", "lower")
    prompts_dir: str | None = _setting(None, "A folder of templates that replace the built-in.")
    language: str = _setting("English", "The language of notes.", "set")

    search: bool = _setting(True, "Try rules and search before the model.")
    search_seconds: float = _setting(22.0, "Time for rules and search with no model.", "lower")
    reflect: bool = _setting(True, "Reflect on failed attempts; off makes plain retries.")
    cache: bool = _setting(True, "Read and write cached replies and lessons.")
    max_trials: int = _setting(8, "The model's failed attempts in one run.", "lower")
    timeout: float = _setting(_DefaultLimit(1200), "Seconds for one run.", "lower")
    max_cost: float = _setting(2.0, "USD for one run.", "lower")
    max_tokens: int = _setting(1_000_000, "Tokens for one run.", "lower")
    max_calls: int = _setting(80, "Model calls in one run.", "lower")

    python: str | None = _setting(None, "The interpreter that runs the tests.")
    pytest_args: tuple[str, ...] = _setting((), "Extra arguments for pytest.", "set")
    test_timeout: float | None = _setting(None, "Seconds for one test, if it is slow.", "set")
    suite_seconds: float = _setting(
        _DefaultLimit(120), "Time for checking other tests on a patch.", "set"
    )
    read_only: tuple[str, ...] = _setting((), "Globs of more files that no patch changes.", "set")
    exclude: tuple[str, ...] = _setting((), "Globs to leave out of the copy.", "set")
    max_files: int = _setting(200_000, "The most files to copy.", "lower")
    max_copy_mb: int = _setting(4096, "The most megabytes to copy.", "lower")
    memory_mb: int = _setting(4096, "Memory for each test process; not on macOS.", "lower")

    isolation: Isolation = _setting("auto", "How tests are contained.")
    pass_env: tuple[str, ...] = _setting((), "Secret-looking variables that tests may see.")
    include_dotenv: bool = _setting(False, "Copy untracked and encrypted `.env` files too.")
    expose_paths: tuple[str, ...] = _setting((), "Paths outside the project that tests may read.")
    allow_network: bool = _setting(False, "Let tests use the network and local services.")
    allow_unsafe_calls: bool = _setting(
        False, "Without isolation, try patches that add process, network, deletion or eval calls."
    )

    auto_apply: bool = _setting(False, "In the editor, apply a patch without review.")
    run_on_save: bool = _setting(False, "In the editor, run tests when a file is saved.")
    code_lens: bool = _setting(True, "In the editor, show Run and Fix above tests.", "set")

    model_command: tuple[str, ...] = _setting((), "The program, with arguments, for `command`.")
    strict: bool = _setting(False, "Hold back a patch with a doubt, as a lead.")
    runner: TestRunner = _setting("auto", "The test runner.", "set")
    runner_args: tuple[str, ...] = _setting((), "Extra arguments for unittest or Django.", "set")
    run_from: str | None = _setting(None, "The folder, from the root, where tests start.", "set")
    known_failures: tuple[str, ...] = _setting((), "Red tests that `verify` excuses.", "set")
    reject_on: tuple[str, ...] = _setting((), "Kinds of doubt on which `verify` rejects.", "set")
    mutation_seconds: float | None = _setting(
        None, "Time for finding survivors; unset is half a suite run plus 5 s, 0 is off.", "set"
    )
    # A project's own values for these three are not held here: each run reads them from its tree.
    services: tuple[Service, ...] = _setting((), "Throwaway servers for the tests.", "set")
    prepare: tuple[tuple[str, ...], ...] = _setting((), "Commands to run before the tests.", "set")
    test_env: tuple[tuple[str, str], ...] = _setting((), "Variables for the tests.", "set")

    @property
    def uses_model(self) -> bool:
        return self.model_for("actor") != NO_MODEL

    @property
    def nearest_limit(self) -> str:
        """The name of the time limit that would cut a run of the suite short."""
        return "suite_seconds" if self.suite_seconds < self.timeout else "timeout"

    def with_default_limit(self, seconds: float) -> Self:
        """These settings, with `seconds` in place of each time limit that nobody has set."""
        limits = {"timeout": self.timeout, "suite_seconds": self.suite_seconds}
        unset = (name for name, limit in limits.items() if isinstance(limit, _DefaultLimit))
        return replace(self, **dict.fromkeys(unset, seconds))  # type: ignore[arg-type]

    def model_for(self, role: Role) -> str:
        own: str | None = getattr(self, f"{role}_model")
        if own:
            return own
        return self.model if self.model != NO_MODEL else self.actor_model or NO_MODEL

    def temperature_for(self, role: Role) -> float | None:
        own: float | None = getattr(self, f"{role}_temperature")
        return self.temperature if own is None else own
