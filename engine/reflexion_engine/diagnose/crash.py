"""A pasted traceback, matched to the project's files."""

import difflib
import re
from dataclasses import dataclass

from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import Symbol
from reflexion_engine.diagnose.definitions import LIBRARY_FOLDER
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.diagnose.ranking import Ranking, Subject
from reflexion_engine.diagnose.related import nearest_tests, tests_in
from reflexion_engine.diagnose.tracebacks import Raised, Step
from reflexion_engine.diagnose.wording import terms
from reflexion_engine.errors import CannotRun
from reflexion_engine.records import Suspect
from reflexion_engine.store.usage import UsageRecord
from reflexion_engine.workspace.node_ids import file_of
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.report import Failure, Frame, Place, TestResult

_ALIKE = 0.7
"""How much of a line must be left for an edited one to count as the same."""
_MOST_STEPS = 200
_MOST_EXCEPTIONS = 50
_SUSPICION = 0.7
"""The factor by which each frame further out is less suspect."""


@dataclass(frozen=True)
class Crash:
    """A traceback's exceptions, with their frames placed in the project."""

    failures: tuple[Failure, ...]
    """The exceptions of one chain or group that passed through the source, the main one first."""

    @classmethod
    def of(cls, project: Project, found: list[Raised]) -> "Crash":
        """The last crash in the text that is this project's. Raises CannotRun."""
        if not found:
            raise CannotRun(
                "The text holds no Python traceback. Give all of it, from "
                "`Traceback (most recent call last):` to the line that names the exception."
            )
        failures: list[Failure] = []
        for raised in reversed(found[-_MOST_EXCEPTIONS:]):
            frames = tuple(_frame(project, step) for step in raised.steps[-_MOST_STEPS:])
            failure = Failure(raised.exception, raised.message, frames=frames)
            failures += [failure] if origin_of(project, failure) else []
            if failures and not raised.follows:
                break
        if not failures:
            raise CannotRun(
                "No frame of the traceback lies in this project's source. Check the root, and that "
                "the code here is the version that crashed."
            )
        members = [it for it in failures if not it.exception.endswith("ExceptionGroup")]
        return cls(tuple(members or failures))

    def describe(self, project: Project) -> str:
        frame = origin_of(project, self.failures[0])
        assert frame
        return f"{self.failures[0].exception} from `{frame.function}` in {frame.path}"

    def is_shown_by(self, project: Project, result: TestResult) -> bool:
        """Whether the test fails with the same exception from the same function."""

        def sign(failure: Failure) -> tuple[object, ...]:
            frame = origin_of(project, failure)
            return failure.exception, frame and (frame.path, _function(project, frame))

        return result.failure is not None and sign(result.failure) in map(sign, self.failures)

    def evidence(self, project: Project) -> Evidence:
        """The evidence as if a test had failed this way, with the nearest real test as a model."""
        frames = [f for it in self.failures for f in reversed(it.frames) if _is_source(project, f)]
        suspects: dict[tuple[str, str], Suspect] = {}
        for frame in frames:
            key = (frame.path, _function(project, frame))
            suspects.setdefault(key, Suspect(*key, frame.line, _SUSPICION ** len(suspects)))
        names = {part for _, function in suspects for part in function.split(".")}
        crashed = frames[0].path
        stem = crashed.removesuffix("/__init__.py").removesuffix(".py").rpartition("/")[2]
        usual_name = f"test_{stem}.py"
        ranking = Ranking(project, Subject((crashed,), frozenset(suspects)), UsageRecord())
        files = tuple(sorted(ranking.files, key=lambda path: not path.endswith(usual_name)))
        files = files or tuple(p for p in project.python_files if re.search(r"(^|/)test_", p))
        tests = nearest_tests(tests_in(project, files[:3]), terms(" ".join(names)))
        nearest = tests[0] if tests else ""
        new_file = f"tests/{usual_name}" if "/" in crashed else usual_name
        home = file_of(nearest) or next(iter(files), new_file)
        name = nearest.partition("::")[2].replace("::", ".")
        places = (Place(home, it.node.lineno) for it in project.symbols(home) if it.name == name)
        target = TestResult(home, "failed", failure=self.failures[0], place=next(places, None))
        scores = {(it.file, it.line): it.score for it in suspects.values()}
        return Evidence(
            (target,), related=files, suspects=(*suspects.values(),), line_scores=scores
        )


def origin_of(project: Project, failure: Failure) -> Frame | None:
    """The innermost frame in the project's source."""
    return next((frame for frame in reversed(failure.frames) if _is_source(project, frame)), None)


def _is_source(project: Project, frame: Frame) -> bool:
    return frame.in_project and not is_read_only(project, frame.path)


def _function(project: Project, frame: Frame) -> str:
    function = project.function_at(frame.path, frame.line)
    return function.name if function else "<module>"


def _frame(project: Project, step: Step) -> Frame:
    path = re.sub(r"\\+", "/", step.path)
    parts, inner = path.lower().split("/"), LIBRARY_FOLDER.sub("", path).lower()
    options = []
    for file in (it for it in project.python_files if f"/{it}".lower().endswith(f"/{parts[-1]}")):
        own = file.lower().split("/")
        pairs = list(zip(reversed(parts), reversed(own), strict=False))
        shared = next((i for i, (a, b) in enumerate(pairs) if a != b), len(pairs))
        # An installed copy of the project counts, but not a library's file of the same name.
        if LIBRARY_FOLDER.match(path) and not f"/{file}".lower().endswith(f"/{inner}"):
            continue
        if found := _line_in(project, file, step, is_whole=shared >= min(len(own), 2)):
            options.append((found[0], shared, -abs(found[1] - step.line), file, found[1]))
    if not options:
        return Frame(path, step.line, step.function, False, step.source)
    *_, file, line = max(options)
    around = _around(project, file, line)
    function = step.function or (around[-1].node.name if around else "<module>")
    return Frame(file, line, function, True, project.lines(file)[line - 1].strip())


def _line_in(project: Project, file: str, step: Step, is_whole: bool) -> tuple[float, int] | None:
    """How well the step fits the file, and where. Line numbers only settle a tie."""
    lines = project.lines(file)
    named = [it for it in project.symbols(file) if it.node.name == step.function]
    numbers = [n for it in named for n in range(it.start, it.end + 1)]
    if not named and (step.function.isidentifier() and project.tree(file)):
        return None
    numbers = sorted(numbers or range(1, len(lines) + 1), key=lambda n: abs(n - step.line))
    wanted = "".join(step.source.split())
    if not wanted or wanted == "???":
        return (0.0, numbers[0]) if numbers and is_whole else None
    texts = {n: "".join(lines[n - 1].split()) for n in numbers}
    if same := next((n for n in numbers if texts[n] == wanted), None):
        return 1.0, same
    close = (
        difflib.get_close_matches(wanted, [*texts.values()][:500], 1, _ALIKE) if is_whole else []
    )
    return next(((0.5, n) for n in numbers if texts[n] in close), None)


def _around(project: Project, file: str, line: int) -> list[Symbol]:
    return [it for it in project.symbols(file) if it.start <= line <= it.end]
