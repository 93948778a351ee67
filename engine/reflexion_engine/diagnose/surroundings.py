"""Failures that come from the surroundings, which no patch should paper over."""

import difflib
import os
import re
import sys
from pathlib import PurePosixPath

from reflexion_engine.code.project import Project
from reflexion_engine.code.syntax import syntax_error
from reflexion_engine.diagnose.dependencies import how_to_add
from reflexion_engine.diagnose.mentions import module_file
from reflexion_engine.diagnose.obstacles import needs, with_obstacles
from reflexion_engine.findings import CheckSetting, Finding, InTerminal, SetSetting, WithTests
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import Failure, Obstacle, RunReport, TestResult
from reflexion_sandbox.request import RunRequest
from reflexion_sandbox.variables import visible_variables

_NO_MODULE = re.compile(r"No module named '([\w.]+)'")
_NO_FIXTURE = re.compile(r"fixture '(\w+)' not found")
_NO_ASYNC = "async def functions are not natively supported"
# Database drivers written in C leave no other trace of a socket file, or under Landlock.
_DRIVER_ERROR = re.compile(
    r"(Operational|Interface)Error: .*(connection to server|[Cc](ould not|an't) connect)", re.DOTALL
)
# What Python has removed, and nose, which it no longer runs. Code that imports one needs a port.
_RETIRED = (
    "aifc asynchat asyncore audioop cgi cgitb chunk crypt distutils imghdr imp lib2to3 mailcap "
    "nntplib nose pipes smtpd sndhdr sunau telnetlib uu xdrlib"
)
_BACKPORTS = ("mock", "unittest2")
_SYNTAX_ERRORS = ("SyntaxError", "IndentationError", "TabError")


def environment_fault(
    environment: Environment, result: TestResult, with_tests: bool = False
) -> Finding | None:
    """The cause and cure of a failure, if it is certain that the code is not at fault."""
    failure = result.failure
    place = failure and result.uncollected and _syntax_error_in_test(environment.project, failure)
    if place:
        return Finding(f"{place} has a syntax error, and tests are read-only. Correct it by hand.")
    lack = lack_of(environment, result)
    if lack and lacks_a_backport(result):
        port = Finding.of("Python's own unittest can take its place.", WithTests())
        return None if with_tests else Finding.joined(lack, port)
    return lack


def lacks_a_backport(result: TestResult) -> bool:
    """Whether it lacks a package that Python has taken in, so that a port can do without it."""
    match = _NO_MODULE.search(result.failure.message) if result.failure else None
    return match is not None and match[1] in _BACKPORTS


def lacks_in(environment: Environment, report: RunReport, limits: RunRequest) -> dict[str, Finding]:
    """What each test lacks that an observed run shows as failed or skipped."""
    unpassed = [it for it in report.results.values() if it.outcome in ("failed", "skipped")]
    lacks = {}
    for result in with_obstacles(environment, report, unpassed, limits):
        test, met = result.node_id, result.obstacles
        if result.outcome == "skipped" and met:
            lacks[test] = needs(environment, met).within(f"{test} is skipped: it needs")
        elif result.outcome == "failed" and (lack := lack_of(environment, result)):
            lacks[test] = lack
    return lacks


def withheld_from(environment: Environment, result: TestResult) -> Finding | None:
    """What a failing test asked for and the sandbox withheld, with the grant that gives it."""
    failure, met = result.failure, result.obstacles
    if failure and not met and _is_cut_off(environment) and _is_a_drivers_failure(failure):
        met = (Obstacle("network", ""),)
    opening = f"{result.node_id} fails after asking for"
    return needs(environment, met).within(opening) if failure and met else None


def lack_of(environment: Environment, result: TestResult) -> Finding | None:
    """What a failing test lacks: something that the sandbox withholds, or a package."""
    failure = result.failure
    if failure is None:
        return None
    if withheld := withheld_from(environment, result):
        return withheld
    python = environment.sandbox.python
    if (match := _NO_MODULE.search(failure.message)) and "ModuleNotFound" in _text(failure):
        package = match[1].partition(".")[0]
        if package == match[1] and not _may_be_a_slip(environment.project, package, failure):
            command = how_to_add(environment.project, python, package)
            return Finding.of(
                f"{result.node_id} needs the module `{package}`, which is not installed for "
                f"{python}. If it is your own and yet to be written, create its file first. "
                "If that is the wrong interpreter, name another.",
                InTerminal(f"Otherwise add it with `{command}`."),
                CheckSetting("python"),
            )
    if match := _NO_FIXTURE.search(failure.message):
        return Finding(
            f"{result.node_id} needs the fixture `{match[1]}`, which pytest cannot find. "
            f"Define it, or install its plugin for {python}."
        )
    if _NO_ASYNC in failure.message:
        return Finding(f"{result.node_id} is async. Install pytest-asyncio or anyio for {python}.")
    return None


def environment_hint(environment: Environment, result: TestResult) -> Finding | None:
    """A setting to try if the failure names a variable, as one that C code reads may be."""
    message = result.failure.message if result.failure else ""
    visible = visible_variables(os.environ, environment.settings.pass_env)
    for name in sorted((os.environ.keys() - visible.keys()) & set(re.findall(r"\w+", message))):
        grant = SetSetting.of(environment.sandbox.root, "pass_env", (name,))
        return Finding.of(f"The failure names {name}, which the sandbox withholds.", grant)
    return None


def missing_file(project: Project, result: TestResult) -> str | None:
    """Where the module that the test fails to import would go, in test-first work."""
    match = _NO_MODULE.search(result.failure.message) if result.failure else None
    if match is None:
        return None
    package, _, name = match[1].rpartition(".")
    parent = module_file(project, package, file_of(result.node_id)) if package else None
    folder = parent.rpartition("/")[0] if parent else package.replace(".", "/")
    return f"{folder}/{name}.py".lstrip("/")


def _syntax_error_in_test(project: Project, failure: Failure) -> str | None:
    last = failure.frames[-1] if failure.frames else None
    if failure.exception in _SYNTAX_ERRORS and last and last.in_project:
        text = project.source(last.path).text
        is_at_fault = is_read_only(project, last.path) and syntax_error(text)
        return f"{last.path}:{last.line}" if is_at_fault else None
    return None


def _may_be_a_slip(project: Project, module: str, failure: Failure) -> bool:
    """Whether the import may be misspelt, misplaced, outdated, or of a module yet to come."""
    own = {
        part
        for path in project.python_files
        for part in PurePosixPath(path.removesuffix(".py")).parts
    }
    if module in own:
        return True
    if _is_declared(project, module):
        return False
    if module in _RETIRED.split():
        return True
    importer = next((frame for frame in reversed(failure.frames) if frame.in_project), None)
    if importer is None or not failure.frames[-1].in_project:
        return False
    if PurePosixPath(importer.path).stem in (f"test_{module}", f"{module}_test"):
        return True
    known = own | set(sys.stdlib_module_names)
    near = difflib.get_close_matches(module, known, n=1, cutoff=0.8)
    # `tomli` is not a slip for `tomllib`, nor `mock` for `mocks`: a slip keeps about the length.
    return any(abs(len(name) - len(module)) <= 1 for name in near)


def _is_declared(project: Project, module: str) -> bool:
    name = re.escape(module).replace("_", "[-_]")
    requirement = re.compile(rf"""(^|["'])\s*{name}\s*($|["'<>=~!\[;])""", re.I | re.M)
    files = ("pyproject.toml", "setup.cfg", "requirements.txt", "requirements-dev.txt", "Pipfile")
    texts = (re.sub(r"(?m)^name\s*=.*", "", project.source(file).text) for file in files)
    return any(requirement.search(text) for text in texts)


def _is_cut_off(environment: Environment) -> bool:
    return environment.sandbox.contained and not environment.settings.allow_network


def _is_a_drivers_failure(failure: Failure) -> bool:
    last = failure.frames[-1] if failure.frames else None
    is_real = last is not None and not last.in_project and not last.path.endswith("mock.py")
    return is_real and bool(_DRIVER_ERROR.match(_text(failure)))


def _text(failure: Failure) -> str:
    return f"{failure.exception}: {failure.message}"
