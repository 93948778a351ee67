"""Finds the installed package that a failure comes from, and what the project asked of it."""

import difflib
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from itertools import takewhile
from pathlib import Path

from packaging.specifiers import SpecifierSet

from reflexion_engine.causes.commands import command_for
from reflexion_engine.code.project import Project
from reflexion_engine.records import Cause
from reflexion_engine.source import decode_text
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.past import Past
from reflexion_sandbox.report import Frame, TestResult
from reflexion_sandbox.secrets import clip

_REQUIREMENTS = re.compile(
    r"(.*/)?(pyproject\.toml|setup\.(py|cfg)|Pipfile|\w+\.lock"
    r"|(requirements|constraints)[\w./-]*\.(txt|in)|[\w.-]*requirements\.(txt|in))"
)
_IN_LIBRARY = re.compile(r"[/\\](?:site|dist)-packages[/\\](\w+)")
_LACKING_MODULE = re.compile(
    r"(?:^|: )(?:module|No module named|cannot import name .* from) '(\w+)"
)
_MISUSED = re.compile(
    r"(\w+)(?:(?:\.\w+)?\(\) (?:missing|got|takes)|'(?: object)? has no attribute)"
)
"""The function or class that a message says was called wrongly, or lacks an attribute."""
_MOST_COMMITS = 20


def find_package(
    environment: Environment, result: TestResult, past: Past | None, since: str | None = None
) -> Cause | None:
    """The package that lacks a name which the project uses, or that raises in a version which the
    project has not always allowed. Any other error in a package may well be the caller's fault.

    With `since`, it must be a version that was not allowed at some time from that commit on.
    """
    failure, project = result.failure, environment.project
    if failure is None or failure.exception == "AssertionError":
        return None
    own = [frame for frame in failure.frames if frame.in_project][-1:]
    lacking = _LACKING_MODULE.findall(failure.message)[:1]
    inner = takewhile(lambda frame: not frame.in_project, reversed(failure.frames))
    raising = [module for frame in inner for module in _IN_LIBRARY.findall(frame.path)]
    misused = _MISUSED.findall(failure.message)[:1]
    named = _modules_named_near(project, own[0]) if own and misused else []
    for module in dict.fromkeys([*lacking, *raising, *named]):
        package = _package_of(environment, module)
        if package is None or not (module in lacking + raising or misused[0] in _names_in(package)):
            continue
        name, version = package.name, package.version
        # A version that was asked for before the failing line was written is no evidence.
        start = since or (
            past.commit_that_wrote(own[0].path, own[0].source) if past and own else None
        )
        requests = _requests(project, past, name, start)
        unmet = next((said for wanted, said in requests if not _allows(wanted, version)), "")
        if unmet or (module in lacking and not since and not _is_misspelt(result, package)):
            error = clip(failure.message.strip().partition("\n")[0].partition(" (/")[0], 160)
            error = error.removeprefix(f"{failure.exception}: ").rstrip(".")
            how = "uses a name that is not in" if module in lacking else "fails in"
            text = f"{result.node_id} {how} {name} {version}: {failure.exception}: {error}."
            return Cause(
                "dependency",
                f"{text} {unmet}".strip(),
                own[0].path if own else None,
                own[0].line if own else None,
                command=command_for(environment, result.node_id),
                failing=result.node_id,
            )
    return None


def _modules_named_near(project: Project, frame: Frame) -> list[str]:
    """Those that the frame's function names. A call with the wrong arguments never enters one."""
    if not (frame.path.endswith(".py") and project.tree(frame.path)):
        return []
    function = project.function_at(frame.path, frame.line)
    words = re.findall(r"\w+", project.text_of(function) if function else frame.source)
    imports = project.view(frame.path).imports
    return [imports[word].partition(".")[0] for word in words if word in imports]


def _names_in(package: metadata.Distribution) -> set[str]:
    """The functions and classes that the package defines."""
    files = (Path(file.locate()) for file in package.files or () if file.suffix == ".py")
    texts = (decode_text(file.read_bytes()) for file in files if file.is_file())
    return {name for text in texts for name in re.findall(r"\b(?:def|class) (\w+)", text)}


def _is_misspelt(result: TestResult, package: metadata.Distribution) -> bool:
    message = result.failure.message if result.failure else ""
    name = "".join(re.findall(r"(?:attribute|import name) '(\w+)'", message)[:1])
    return bool(difflib.get_close_matches(name, _names_in(package) - {name}, cutoff=0.85))


def _package_of(environment: Environment, module: str) -> metadata.Distribution | None:
    owns = re.compile(rf"(?m)^{re.escape(module)}[/.]")
    if any(owns.match(path.removeprefix("src/")) for path in environment.project.python_files):
        return None
    installed = metadata.distributions(path=list(environment.sandbox.package_folders))
    return next((it for it in installed if owns.search(it.read_text("RECORD") or "")), None)


def _requests(
    project: Project, past: Past | None, name: str, since: str | None
) -> Iterator[tuple[str, str]]:
    """The versions that the project asks for, and asked for before, each with a sentence."""
    paths = [path for path in project.files if _REQUIREMENTS.fullmatch(path)]
    for path in paths:
        for wanted in _versions_in(decode_text(project.files[path]), name):
            yield wanted, f"{path} asks for {name}{wanted}."
    if past is None:
        return
    for commit in ["", *past.commits_to(paths, since)[:_MOST_COMMITS]]:
        moment = f"commit {commit[:7]}" if commit else "your uncommitted edit"
        for parent in past.parents(commit)[:1]:
            for path, entry in past.files(
                parent, lambda it: bool(_REQUIREMENTS.fullmatch(it))
            ).items():
                for wanted in _versions_in(decode_text(entry.data) if entry else "", name):
                    yield wanted, f"Before {moment}, {path} asked for {name}{wanted}."


def _versions_in(text: str, name: str) -> Iterator[str]:
    """What a list of requirements, a TOML table or a lock file says of the package's version."""
    spelt = "[-_.]".join(map(re.escape, re.split(r"[-_.]", name)))
    versions = r"(?:(?:[<>^]=?|[=!~]=) *\d[\w.*]*,? *)+"
    forms = (
        rf"(?<![\w.-]){spelt}(?:\[[^\]]*\])? *(?:\(|= *\")?({versions})",
        rf"^(?:name = \"{spelt}\"\s+version|{spelt}) = \"(\d[\w.*]*)\"",
    )
    for form in forms:
        for found in re.findall(form, text, re.IGNORECASE | re.MULTILINE):
            yield ("==" if found[0].isdigit() else "") + found.replace(" ", "").rstrip(",")


def _allows(wanted: str, version: str) -> bool:
    if caret := re.fullmatch(r"\^((?:0\.)*\d+).*", wanted):  # Poetry's way to say it.
        wanted = f">={wanted[1:]},=={caret[1]}.*"
    with suppress(ValueError):
        return SpecifierSet(wanted).contains(version, prereleases=True)
    return True
