"""Which of the user's environment variables tests may see."""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

_SECRET_NAME = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|API_?KEY|ACCESS_?KEY|PRIVATE_?KEY|TOKEN(?!IZER)|WEBHOOK"
    r"|(^|_)(KEYS?|PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN|JWT|BEARER|CREDS|SESSION)(_|$)"
    r"|_PWD$|KEY$|CONNECTION_?STRING|^AWS_(?!REGION|DEFAULT_REGION)",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(
    r"://[^/\s]*:[^/\s]+@|https?://[^/\s]{16,}@|-----BEGIN [A-Z ]*PRIVATE KEY|(?i:password=\S)"
    r"|^(sk-|gh[pousr]_|github_pat_|glpat-|xox[abpr]-|hf_|AKIA|AIza|eyJ|Bearer )[\w.-]{12,}"
)
# These lead to the user's session or home folder, or would change how the guest starts.
_WITHHELD = re.compile(
    r"REFLEXION_.*|XDG_.*_(HOME|DIR)|SSH_.*|GPG_.*|DBUS_.*|DISPLAY|WAYLAND_DISPLAY|XAUTHORITY"
    r"|VSCODE_.*|NVIM.*|TMUX.*|OLDPWD|COV_CORE_.*|COVERAGE_PROCESS_.*"
    r"|PYTHON(PYCACHEPREFIX|SAFEPATH|INSPECT|STARTUP|BREAKPOINT)"
    r"|PYTEST_(CURRENT_TEST|VERSION|XDIST_.*|DEBUG.*)"
)


def visible_variables(variables: Mapping[str, str], passed: Collection[str]) -> dict[str, str]:
    """`passed` are names, or globs, that the user lets through whatever they hold."""
    return {
        name: value
        for name, value in variables.items()
        if any(fnmatchcase(name, glob) for glob in passed)
        or not (_WITHHELD.fullmatch(name) or is_secret(name, value))
    }


def is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _SECRET_VALUE.search(value))
