"""Tells from a project's files, without running any, which test runner it uses."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from reflexion_sandbox.errors import SandboxError
from reflexion_sandbox.guest.runners import RUNNERS, Kind, Signs
from reflexion_sandbox.installation import Installation
from reflexion_sandbox.paths import PYTEST_CONFIGURATION, text_if_any

_PYTEST_SECTION = re.compile(r"(?m)^\[(tool[.:])?pytest\b")
_IMPORTS_PYTEST = re.compile(r"(?m)^(import|from) pytest\b")
_TEST_CASE = re.compile(r"(?ms)^class \w+\((?!object\)|\)).*^[ \t]+(async )?def test|TestCase\)")
_PLAIN_TEST = re.compile(r"(?m)^((async )?def test(?!_suite\b)|class Test\w*(\((object)?\))?:)")
_DJANGO_SCRIPTS = ("manage.py", "runtests.py")
_NOT_THE_PROJECTS = ("node_modules", "site-packages", "__pycache__", "build")
_SAMPLES = re.compile(r"(examples?|demos?|samples?|sandbox|docs?)(_\w+)?")
_MOST_FOLDERS, _MOST_TEST_FILES = 2000, 60


def choose_runner(name: str, signs: Signs) -> Kind:
    if name not in ("auto", *(kind.name for kind in RUNNERS)):
        raise SandboxError(f"There is no test runner {name!r}.", setting="runner")
    return next(k for k in RUNNERS if k.name == name or (name == "auto" and k.is_used(signs)))


def read_signs(root: Path, near: Path | None, installation: Installation) -> Signs:
    start = (root / near).resolve() if near else root
    start = start if start.is_relative_to(root) else root
    folders = [folder for folder in (start, *start.parents) if folder.is_relative_to(root)]
    installed = _installed(installation)
    uses_pytest_django = "pytest_django" in installed and "DJANGO_SETTINGS_MODULE" in os.environ
    uses_pytest = uses_pytest_django or any(map(configures_pytest, folders))
    cases = others = 0
    is_missed = False
    # Nothing in the test files could then change the choice.
    files = () if uses_pytest and "pytest" in installed else _test_files(start)
    for file in islice(files, _MOST_TEST_FILES):
        text = text_if_any(file)
        loads_tests = "def load_tests(" in text
        if file.name == "conftest.py" or _IMPORTS_PYTEST.search(text):
            others += 1
        elif loads_tests or _TEST_CASE.search(text):
            cases += 1
            is_missed |= loads_tests or not file.name.startswith("test_")
        elif _PLAIN_TEST.search(text):
            others += 1
    script = None if uses_pytest and "pytest" in installed else _django_script(folders, root)
    return Signs(installed, script, uses_pytest or others > 0, cases > others, is_missed)


def configures_pytest(folder: Path) -> bool:
    """Whether the folder holds pytest's configuration. An empty `pytest.ini` counts."""
    files = (folder / name for name in PYTEST_CONFIGURATION if (folder / name).is_file())
    return any("pytest" in it.name or _PYTEST_SECTION.search(text_if_any(it)) for it in files)


def _installed(installation: Installation) -> frozenset[str]:
    folders = (*installation.site_folders, *installation.extra_folders)
    names = {name for folder in folders if os.path.isdir(folder) for name in os.listdir(folder)}
    return frozenset((names - {"pytest"}) | ({"pytest"} if installation.pytest_version else set()))


def _django_script(folders: list[Path], root: Path) -> str | None:
    """Django's script: the nearest above the tests, else one such as `src/manage.py` below."""
    above = (folder / name for folder in folders for name in _DJANGO_SCRIPTS)
    below = (file for place in ("*", "*/*") for file in sorted(root.glob(f"{place}/manage.py")))
    for file in (*above, *below):
        parts = file.relative_to(root).parts
        is_aside = any(part.startswith(".") or _SAMPLES.fullmatch(part) for part in parts)
        if (file.parent in folders or not is_aside) and "django" in text_if_any(file):
            return "/".join(parts)
    return None


def _test_files(start: Path) -> Iterator[Path]:
    for top, folders, names in islice(os.walk(start), _MOST_FOLDERS):
        is_environment = top != str(start) and ("pyvenv.cfg" in names or "conda-meta" in folders)
        kept = (f for f in folders if not f.startswith(".") and f not in _NOT_THE_PROJECTS)
        folders[:] = [] if is_environment else sorted(kept, key=lambda f: ("test" not in f, f))
        is_for_tests = os.path.basename(top).startswith("test")
        for name in sorted(names):
            is_test = re.fullmatch(r"(test.*|.*_test|conftest)\.py", name)
            if is_test or (is_for_tests and name == "__init__.py"):
                yield Path(top, name)
