"""Where a project starts."""

import tomllib
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from reflexion_engine.source import decode_text
from reflexion_sandbox.installation import distributions
from reflexion_sandbox.paths import PYTEST_CONFIGURATION

_MARKERS = (*PYTEST_CONFIGURATION, "setup.py", "Pipfile", ".git", ".hg", ".venv")
_ENVIRONMENTS = (".venv", "venv")
TEST_FOLDERS = ("test", "tests", "testing")


def find_root(start: Path, default: Path | None = None) -> Path:
    """The nearest folder at or above `start` that looks like the top of a project.

    With no such folder it is `default`, or the current folder, if `start` lies in there.
    """
    start = start.absolute()
    folder = start if start.is_dir() else start.parent
    # A marker in the home folder (a dotfiles repository, say) must not make all of it the project.
    home = Path.home()
    folders = [f for f in (folder, *folder.parents) if f == folder or not home.is_relative_to(f)]
    for candidate in folders:
        # A test folder may hold its own pytest.ini, but the code under test lies above it.
        holds_tests = candidate.name in TEST_FOLDERS and not (candidate / ".git").exists()
        if not holds_tests and any((candidate / marker).exists() for marker in _MARKERS):
            return _workspace_of(candidate, folders[folders.index(candidate) + 1 :]) or candidate
    # Not a marker like the others: the repository above `src/manage.py` is the project.
    if site := next((f for f in folders if (f / "manage.py").is_file()), None):
        return site
    here = default or Path.cwd()
    if here in folders:
        return here
    above_tests = (f.parent for f in folders[:3] if f.name in TEST_FOLDERS)
    return next(above_tests, folder)


def _workspace_of(member: Path, above: list[Path]) -> Path | None:
    """The folder that also holds the member's siblings, in any of which the fault may lie."""
    top = next((n for n, f in enumerate((member, *above)) if (f / ".git").exists()), len(above))
    above = [f for f in above[:top] if any((f / marker).exists() for marker in _MARKERS)]
    # With its own settings, it stands alone.
    if not above or toml_table(_project_file(member), "tool", "reflexion"):
        return None
    for folder in above:
        workspace = toml_table(_project_file(folder), "tool", "uv", "workspace")
        listed, left_out = (
            any(member.match(f"{folder.name}/{glob}") for glob in workspace.get(key, ()))
            for key in ("members", "exclude")
        )
        if listed and not left_out:
            return folder
    sites = (
        str(site)
        for folder in (member, *above)
        for name in _ENVIRONMENTS
        for place in ("lib/py*/site-packages", "Lib/site-packages")
        for site in (folder / name).glob(place)
    )
    sources = [Path(d.source) for d in distributions(tuple(sites)) if d.editable and d.source]
    siblings = [s for s in sources if s.is_relative_to(above[-1]) and not s.is_relative_to(member)]
    holders = (folder for folder in above if all(s.is_relative_to(folder) for s in siblings))
    # A folder that is not installed beside them, such as an example, is a project of its own.
    is_one_of_them = any(source.is_relative_to(member) for source in sources)
    return next(holders) if siblings and is_one_of_them else None


def toml_table(text: str, *keys: str) -> dict[str, Any]:
    """The table under these keys. Empty if it is missing, or the text is not TOML."""
    try:
        return dict(reduce(getitem, keys, tomllib.loads(text)))
    except (ValueError, KeyError, TypeError):
        return {}


def _project_file(folder: Path) -> str:
    with suppress(OSError):
        return decode_text((folder / "pyproject.toml").read_bytes())
    return ""
