"""Are a patch's edits to tests a port, and no more?

Each edit is put back in turn. If a test then trips over its own use of a library, the edit is a
port. If it fails a check, or the source raises, the edit has changed what is tested.
"""

import ast
import builtins
import re
from dataclasses import replace

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.causes import exception_of, missing_name
from reflexion_engine.diagnose.reproduce import baseline_request
from reflexion_engine.judge.edits import is_test_code
from reflexion_engine.judge.reading.differences import Difference
from reflexion_engine.judge.suite.worsening import is_failed_check
from reflexion_engine.judge.targets import listed
from reflexion_engine.judge.trial import Trial
from reflexion_engine.judge.updates.ports import (
    Port,
    follows_the_source,
    is_addition,
    own_modules,
    shown,
    source_names,
    swaps_a_name,
)
from reflexion_engine.patch import Patch
from reflexion_engine.records import Doubt, Rejected
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_engine.workspace.scope import is_read_only, is_test_file
from reflexion_sandbox.report import Failure, RunReport, TestResult

_RULE = "A port keeps each test's inputs and checks, and only follows what its libraries changed."
_NO_SUCH_NAME = re.compile(r"(Attribute|Import|ModuleNotFound|Name|FixtureLookup)Error|\w*Warning")
_NOSE_SET_UP = re.compile(r"(?<!def )\b(setup|teardown)\b")
_WRONG_CALL = re.compile(r"\w\(\) ")
_OWNER = re.compile(r"(\w+)\(\) |'(\w+)' object|(?:module|from|named|object) '(\w+)")


def check_port_text(trial: Trial) -> Rejected | None:
    for port in _ports(trial.context.environment.project, trial.patch):
        if fault := port.fault():
            return Rejected("refused", f"The patch {fault} ({port.path}). {_RULE}")
    return None


def check_port_is_needed(trial: Trial) -> Rejected | None:
    ports = _ports(trial.context.environment.project, trial.patch)
    if not ports:
        return None
    experiment = _Experiment(trial, ports)
    for port in ports:
        for difference in port.differences.found:
            if not port.only_imports_a_library(difference) and (
                fault := experiment.fault(port, difference)
            ):
                return Rejected("refused", f"In {port.path}, {shown(difference)} {fault}. {_RULE}")
    trial.remarks.append(f"The patch also edits tests: {listed([it.path for it in ports])}.")
    return None


def check_only_inputs_change(trial: Trial) -> Rejected | None:
    ports = _ports(trial.context.environment.project, trial.patch)
    if ports and all(port.only_rewrites_inputs() for port in ports):
        return None
    return Rejected("refused", _RULE)


def is_port(project: Project, patch: Patch) -> bool:
    """Whether the patch edits tests, in a way that reads as a port."""
    ports = _ports(project, patch)
    return bool(ports) and not any(port.fault() for port in ports)


def misuses_a_name(project: Project, result: TestResult) -> bool:
    """Whether the tests' own code fails, for a name or a signature that is gone."""
    failure = result.failure
    if failure is None or _is_raised_by_source(project, failure) or "NoneType" in failure.message:
        return False
    if failure.exception == "TypeError":
        return _is_raised_by_a_library(failure) or bool(_WRONG_CALL.search(failure.message))
    is_by_the_runner = not any(frame.in_project for frame in failure.frames)
    return bool(_NO_SUCH_NAME.fullmatch(failure.exception)) or (
        is_by_the_runner and result.uncollected
    )


def misuses_a_library(project: Project, result: TestResult) -> bool:
    return misuses_a_name(project, result) and not _is_about_the_source(project, result)


class _Experiment:
    """Runs of the tests with the whole patch, and with one edit put back."""

    def __init__(self, trial: Trial, ports: list[Port]) -> None:
        self._trial, self._ports = trial, ports
        self._project = project = trial.context.environment.project
        self._patched = trial.context.environment.after(trial.patch).project
        paths = [port.path for port in ports]
        paths += (file_of(test) for test in trial.context.evidence.target_ids)
        # Any test may use a conftest.py or a helper.
        is_local = all(is_test_file(project, path) for path in paths)
        self._tests = tuple(dict.fromkeys(paths)) if is_local else ()
        self._ported = self._run(self._tests, trial.patch)
        self._failures: dict[tuple[str, ...], list[TestResult]] = {}
        self._resets: set[tuple[str, ...]] = set()
        """The edits without which a test fails, but only after other tests."""

    def fault(self, port: Port, difference: Difference) -> str | None:
        if difference.texts not in self._failures:
            self._failures[difference.texts] = self._failures_without(difference)
        failures, project = self._failures[difference.texts], self._project
        is_text = all(text[:1] in ("'", '"') for text in difference.texts)
        is_for_a_library = False
        for result in failures:
            if (failure := result.failure) is None:
                return f"keeps {result.node_id} from running"
            is_refused_text = is_text and _is_raised_by_a_library(failure)
            if _lacks_a_context(failure) and port.is_without_values(difference):
                is_for_a_library = True
            elif misuses_a_name(project, result):
                if _is_a_shim(port, difference, result):
                    return f"makes up for what {result.node_id} lacks, and does not port it"
            elif (
                not is_refused_text
                or is_failed_check(failure)
                or _is_raised_by_source(project, failure)
            ):
                return f"changes what {result.node_id} tests: else it raises {failure.exception}"
        is_own = any(_is_about_the_source(project, result) for result in failures)
        if is_own and not port.only_renames(difference):
            return "does without what the source lacks"
        if is_own and follows_the_source(self._patched, difference):
            return "follows a name of the source. If that is right, the test needs an update"
        is_reset = difference.texts in self._resets and port.is_around_a_test(difference)
        if not (failures or is_reset or port.is_harmless(difference)):
            return "is not needed by any test that gets that far"
        if failures and (is_own or is_text or is_for_a_library or swaps_a_name(difference)):
            text = f"The patch gives a test {shown(difference)}. Check that it means the same."
            self._trial.doubts.append(Doubt("test_setup", text, port.path))
        return None

    def _failures_without(self, difference: Difference) -> list[TestResult]:
        """The tests that end otherwise without the edit, even when no other test runs first."""
        project, ported = self._project, self._ported.results
        texts = {it.path: it.differences.put_back(difference.texts) for it in self._ports}
        changes = self._trial.patch.changes
        patch = Patch.of(replace(it, after=texts.get(it.path, it.after)) for it in changes)
        report = self._run(self._tests, patch)
        known = {function_of(test) for test in (*ported, *self._ported.collected)}
        hidden = [
            r
            for test, r in report.results.items()
            if "::" in test and function_of(test) not in known
        ]
        if hidden:
            return [replace(hidden[0], failure=None)]
        failures = []
        for result in report.failed:
            was = ported.get(result.node_id)
            if was and (exception_of(was), missing_name(was)) == (
                exception_of(result),
                missing_name(result),
            ):
                continue
            if misuses_a_name(project, result) or result.uncollected:
                failures.append(result)
            elif not self._run((result.node_id,), patch).passed(result.node_id):
                return [result]
            else:
                self._resets.add(difference.texts)
        return failures

    def _run(self, tests: tuple[str, ...], patch: Patch) -> RunReport:
        context = self._trial.context
        settings = context.environment.settings
        request = baseline_request(settings, tests)
        first = tuple(dict.fromkeys(map(file_of, context.evidence.target_ids))) if not tests else ()
        request = replace(request, first=first, budget_seconds=settings.suite_seconds)
        return context.runs.run(request, patch)


def _ports(project: Project, patch: Patch) -> list[Port]:
    return [Port(project, change) for change in patch.changes if is_test_code(project, change.path)]


def _is_a_shim(port: Port, difference: Difference, result: TestResult) -> bool:
    """Whether new set-up brings back a name that the old tests use, so that they run unported."""
    new = difference.new
    if not (new and is_addition(difference)) or isinstance(new, ast.Import | ast.ImportFrom):
        return False
    is_its_own = exception_of(result) == "NameError" and port.is_new_variable(missing_name(result))
    return not (is_its_own or _NOSE_SET_UP.search(difference.texts[1]))


def _lacks_a_context(failure: Failure) -> bool:
    """Whether a library objects to the state that it is called in, and not to its arguments."""
    return failure.exception == "RuntimeError" and _is_raised_by_a_library(failure)


def _is_raised_by_source(project: Project, failure: Failure) -> bool:
    """Whether the source was running, if only to call a library or the tests back."""
    paths = (frame.path for frame in failure.frames if frame.in_project)
    return not all(is_read_only(project, path) for path in paths)


def _is_raised_by_a_library(failure: Failure) -> bool:
    return bool(failure.frames) and not failure.frames[-1].in_project


def _is_about_the_source(project: Project, result: TestResult) -> bool:
    """Whether what lacks the name is the source's, or a plain value that it may have made."""
    message = result.failure.message if result.failure else ""
    owners = {name for match in _OWNER.findall(message) for name in match if name}
    is_plain = any(isinstance(getattr(builtins, name, None), type) for name in owners)
    return is_plain or not owners.isdisjoint(source_names(project) | own_modules(project))
