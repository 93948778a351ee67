"""Where a project starts."""

from pathlib import Path

_MARKERS = (
    "pyproject.toml",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "tox.ini",
    "setup.cfg",
    "setup.py",
    "Pipfile",
    ".git",
    ".hg",
    ".venv",
)
_TEST_FOLDERS = ("test", "tests", "testing")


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
        holds_tests = candidate.name in _TEST_FOLDERS and not (candidate / ".git").exists()
        if not holds_tests and any((candidate / marker).exists() for marker in _MARKERS):
            return candidate
    here = default or Path.cwd()
    if here in folders:
        return here
    above_tests = (f.parent for f in folders[:3] if f.name in _TEST_FOLDERS)
    return next(above_tests, folder)
