"""Which of the user's environment variables tests may see."""

import re
from collections.abc import Callable, Collection, Mapping
from fnmatch import fnmatchcase

from reflexion_sandbox.secrets import is_secret_variable

# These lead to an account or a service, even if the password is too plain to count as a secret.
_ACCESS_NAME = re.compile(r"CONNECTION_?STRING|WEBHOOK|^AWS_(?!REGION|DEFAULT_REGION)", re.I)
_ACCESS_VALUE = re.compile(r"://[^/\s]*:[^/\s]+@|password=\S", re.I)
# These lead to the user's session or home folder, or would change how the guest starts.
_WITHHELD = re.compile(
    r"REFLEXION_.*|XDG_.*_(HOME|DIR)|SSH_.*|GPG_.*|DBUS_.*|DISPLAY|WAYLAND_DISPLAY|XAUTHORITY"
    r"|VSCODE_.*|NVIM.*|TMUX.*|OLDPWD|COV_CORE_.*|COVERAGE_PROCESS_.*"
    r"|PYTHON(PYCACHEPREFIX|SAFEPATH|INSPECT|STARTUP|BREAKPOINT)"
    r"|PYTEST_(CURRENT_TEST|VERSION|XDIST_.*|DEBUG.*)"
    r"|GIT_CONFIG_(GLOBAL|SYSTEM)"
)
# With these, a test's own git would work on the user's repository. Nothing lets them through.
_OF_A_REPOSITORY = re.compile(
    r"GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|PREFIX|(ALTERNATE_)?OBJECT_DIRECTOR(Y|IES))"
)
# Git sets these for the commit that is being made. The user's own test run has none of them.
_OF_A_GIT_HOOK = ("GIT_AUTHOR_DATE", "GIT_EDITOR", "GIT_EXEC_PATH")
_GIT_SETTING = re.compile(r"GIT_CONFIG_(COUNT|(KEY|VALUE)_\d+)")
# How git hands on what was given to `git -c`.
_GIT_OPTION = re.compile(r"'([^'=]*)'?='?([^']*)'")
_GIT_CREDENTIAL = re.compile(r"credential\.|extraheader|cookie|https?://[^/\s]+@", re.I)


def visible_variables(variables: Mapping[str, str], passed: Collection[str]) -> dict[str, str]:
    """The variables that tests see. `passed` are names or globs to let through, even if secret."""

    def is_passed(name: str) -> bool:
        return any(fnmatchcase(name, glob) for glob in passed)

    of_a_hook = _OF_A_GIT_HOOK if "GIT_INDEX_FILE" in variables else ()
    visible = {
        name: value
        for name, value in variables.items()
        if not (
            _GIT_SETTING.fullmatch(name) or _OF_A_REPOSITORY.fullmatch(name) or name in of_a_hook
        )
        if is_passed(name) or not (_WITHHELD.fullmatch(name) or is_secret(name, value))
    }
    return visible | _git_settings(variables, is_passed)


def _git_settings(variables: Mapping[str, str], is_passed: Callable[[str], bool]) -> dict[str, str]:
    """The variables of `git -c` that hold no credential.

    They are numbered afresh, since git stops unless every number below the count has a key and a
    value.
    """
    count = variables.get("GIT_CONFIG_COUNT", "")
    pairs = []
    for number in range(min(int(count), len(variables)) if count.isdecimal() else 0):
        names = f"GIT_CONFIG_KEY_{number}", f"GIT_CONFIG_VALUE_{number}"
        key, value = (variables.get(name) for name in names)
        if key is None or value is None:
            continue
        if any(map(is_passed, names)) or not _is_git_credential(key, value):
            pairs.append((key, value))
    settings = {"GIT_CONFIG_COUNT": str(len(pairs))} if count else {}
    for number, (key, value) in enumerate(pairs):
        settings |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return settings


def is_secret(name: str, value: str) -> bool:
    gives_access = _ACCESS_NAME.search(name) or _ACCESS_VALUE.search(value)
    options = _GIT_OPTION.findall(value) if name == "GIT_CONFIG_PARAMETERS" else ()
    holds_credential = any(_is_git_credential(*option) for option in options)
    return bool(gives_access) or holds_credential or is_secret_variable(name, value)


def _is_git_credential(key: str, value: str) -> bool:
    return bool(_GIT_CREDENTIAL.search(f"{key}={value}")) or is_secret(key, value)
