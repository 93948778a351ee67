"""What the actor may do besides editing. Each action is a line of plain text."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.definitions import (
    LIBRARY_FOLDER,
    Libraries,
    Span,
    defined_in,
    imported_as,
    locate,
)
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.hiding.records import hidden
from reflexion_engine.hiding.redactor import Redactor
from reflexion_engine.judge.guards.safety import unsafe_calls
from reflexion_engine.prompts.excerpt import Excerpt
from reflexion_engine.prompts.failure import describe_failure, describe_values, steady
from reflexion_engine.prompts.hiding import HiddenProject, hidden_result, may_show
from reflexion_engine.time_limits import INQUIRY_SECONDS
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of
from reflexion_sandbox.request import Watch
from reflexion_sandbox.secrets import clip

_MOST_AT_ONCE = 40
_MOST_MATCHES = 200
_MOST_DEFINITIONS = 8
_LONGEST_FILE = 60_000
"""The most characters of a file that is shown whole. A longer one comes as an outline."""
_LONGEST_LINE = 2000
_LINE = re.compile(r"(?m)^[ \t>*`-]*(?:ACTION:\s*)?([A-Z]+)\b[*:]*[ \t]+(\S.*)$")
_SCRIPT = re.compile(r"(?ms)^[ \t*`]*RUN\b[^\n]{0,40}\n\s*```[^\n]*\n(.*?)^```")
_DOCS_SCRIPT = """\
import inspect, pydoc
name = {name!r}
found = pydoc.locate(name)
if found is None:
    raise SystemExit("Nothing of that name can be imported.")
try:
    print(name + str(inspect.signature(found)))
except (TypeError, ValueError):
    print(name)
print(inspect.getdoc(found) or "")
if inspect.isclass(found) or inspect.ismodule(found):
    print("Members:", ", ".join(member for member in dir(found) if member[0] != "_"))
"""


@dataclass(frozen=True)
class Action:
    """A look-up that the model asks for, such as `READ calc.py`."""

    name: str
    argument: str


def read_script(reply: str) -> list[Action]:
    return [Action("RUN", match[1]) for match in _SCRIPT.finditer(reply)]


def read_actions(reply: str) -> list[Action]:
    lines = (
        Action(name, argument.strip().strip("`"))
        for name, argument in _LINE.findall(_SCRIPT.sub("", reply))
        if name in _ACTIONS and name != "RUN" and argument.strip("` \r")
    )
    return list(dict.fromkeys([*read_script(reply), *lines]))[:_MOST_AT_ONCE]


class LookUps:
    """Performs the model's look-ups. Secrets are hidden before a result is cut to `room`."""

    def __init__(self, environment: Environment, evidence: Evidence, redactor: Redactor) -> None:
        self._environment = environment
        self._evidence = evidence
        self._redactor = redactor
        self._project = HiddenProject(environment.project, redactor)

    def perform(self, action: Action, room: int) -> str:
        result = _ACTIONS[action.name](self, self._redactor.restore(action.argument), room)
        return clip(steady(self._redactor.hide(result.strip())), room) or "(no output)"

    def read(self, argument: str, room: int) -> str:
        name, part = [*re.split(r"\s*:+\s*|\s+(?=[\w.-]+$)", argument, maxsplit=1), ""][:2]
        project, spans = self._find(name, part) or (self._project, [])
        is_installed = project is not self._project
        ran = {} if is_installed else self._evidence.targets[0].lines
        room = room if part else min(room, _LONGEST_FILE)
        excerpt = Excerpt(project, ran, room - 150, _LONGEST_LINE)
        note = "This is installed code, which no patch can change.\n" if is_installed else ""
        for file, start, end in spans[:_MOST_DEFINITIONS]:
            if not excerpt.add(file, range(start, end + 1)):
                inside = [s.node.lineno for s in project.symbols(file) if start < s.start <= end]
                if not re.match(r"\d", part):
                    excerpt.add_nearest(file, inside, [start], excerpt.room * 2 // 3)
                excerpt.add_nearest(file, range(start, end + 1), [start], excerpt.room)
                return f"{note}{excerpt}\nToo long to show whole. READ a name or some lines in it."
        more = ", ".join(f"{file}:{start}" for file, start, _ in spans[_MOST_DEFINITIONS:])
        if not str(excerpt):
            return f"The project has no {argument}. Try GREP."
        return f"{note}{excerpt}\nAlso defined at {more}" if more else f"{note}{excerpt}"

    def _find(self, name: str, part: str) -> tuple[Project, list[Span]] | None:
        """What READ means. A file or module that is named is the only place to look."""
        home: Project = self._project
        wanted = (part or name).partition("[")[0].replace("::", ".").removesuffix("()")
        path = _find_file(home, name)
        if not path and name.endswith(".py"):
            inner = LIBRARY_FOLDER.sub("", name)
            if inner not in self._libraries.files:
                return None
            home, path = self._libraries, inner
        if path and (span := re.fullmatch(r"(\d+)(?:\s*-\s*(\d+))?", part)):
            first = int(span[1])
            start, end = (first, int(span[2])) if span[2] else (first - 15, first + 25)
            return home, [(path, start, min(end, len(home.lines(path))))]
        if path and not part:
            return home, [(path, 1, len(home.lines(path)))]
        if part and not path:
            wanted = f"{name}.{wanted}"
        if spans := list(defined_in(home, [path] if path else home.python_files, wanted)):
            return home, spans
        target = self._evidence.targets[0]
        users = [*(suspect.file for suspect in self._evidence.suspects), file_of(target.node_id)]
        origins = (imported_as(home, user, wanted) for user in ([path] if path else users))
        dotted = next(filter(None, origins), None if path else wanted)
        return locate((self._project, self._libraries), dotted) if dotted else None

    @cached_property
    def _libraries(self) -> Project:
        sandbox = self._environment.sandbox
        return HiddenProject(Project(Libraries(sandbox.python, sandbox.root)), self._redactor)

    def grep(self, argument: str, room: int) -> str:
        project = self._project
        # Quotes belong to the text if the code has it so, as it has a dictionary's key.
        is_quoted = argument[0] == argument[-1] in "'\""
        written = argument.encode("utf-8", "replace")
        sources = (project.files[path] for path in project.python_files)
        drops_quotes = is_quoted and not any(written in source for source in sources)
        text = argument[1:-1] if drops_quotes else argument
        needle = text.encode("utf-8", "replace")
        suspects = [suspect.file for suspect in self._evidence.suspects]
        matches: list[str] = []
        for path in dict.fromkeys([*suspects, *project.python_files, *sorted(project.files)]):
            if needle and needle in project.files[path] and may_show(project, path):
                lines = enumerate(project.lines(path), 1)
                matches += [f"{path}:{n}: {clip(x.strip(), 160)}" for n, x in lines if text in x]
            if len(matches) > _MOST_MATCHES:
                return "\n".join([*matches[:_MOST_MATCHES], "There are more. Narrow the search."])
        return "\n".join(matches) or "No match. GREP takes plain text, not a pattern."

    def test(self, argument: str, room: int) -> str:
        name, separator, rest = argument.partition("::")
        if not (path := _find_file(self._project, name)):
            return f"The project has no {name}. Give a node id, as file::test."
        request = self._evidence.target_request()
        report = self._environment.run(
            replace(
                request, tests=(path + separator + rest,), first=(), budget_seconds=INQUIRY_SECONDS
            )
        )
        if not report.results:
            return report.problem or "That selects no test."
        passed = sum(map(report.passed, report.results))
        lines = [f"With no patch: {passed} passed, {len(report.failed)} failed."]
        for result in report.failed[:5]:
            failure = describe_failure(hidden_result(result, self._redactor), min(room // 3, 4000))
            lines += [result.node_id, failure]
        return "\n".join(lines)

    def inspect(self, argument: str, room: int) -> str:
        match = re.fullmatch(r"(.+?):(\d+)[\s:,]*(.*)", argument)
        path = _find_file(self._project, match[1]) if match else None
        if not match or not path:
            return "Write it as INSPECT file:line expression; expression"
        listed = match[3][1:-1] if re.fullmatch(r"\[[^\[\]]*\]", match[3]) else match[3]
        expressions = tuple(filter(None, map(str.strip, listed.split(";"))))
        if refusal := _refusal("\n".join(expressions), self._environment):
            return refusal
        watch = Watch(path, int(match[2]), expressions)
        hits = self._environment.run(replace(self._evidence.target_request(), watch=watch)).watched
        shown = (describe_values(hidden(hit, self._redactor), room, room) for hit in hits)
        lines = (f"Before visit {number}: {values}" for number, values in enumerate(shown, 1))
        return "\n".join(lines) or "The failing test does not reach that line."

    def docs(self, argument: str, room: int) -> str:
        name = argument.removesuffix("()")
        if not all(part.isidentifier() for part in name.split(".")):
            return "Give a dotted name, as in DOCS json.dumps"
        return self._environment.script(_DOCS_SCRIPT.format(name=name)).output

    def run(self, code: str, room: int) -> str:
        if refusal := _refusal(code, self._environment):
            return refusal
        report = self._environment.script(code)
        return report.output + ("\nThe script ran out of time." if report.exit_code is None else "")


def _refusal(code: str, environment: Environment) -> str | None:
    """Why scratch code may not run, by the same safety rule as a patch."""
    if environment.sandbox.contained or environment.settings.allow_unsafe_calls:
        return None
    calls = ", ".join(unsafe_calls(code))
    return f"This was not run: without isolation, code may not use {calls}." if calls else None


def _find_file(project: Project, name: str) -> str | None:
    name = name.strip("'\"").removeprefix("./")
    ending = [path for path in project.files if path.endswith(f"/{name}")]
    path = name if name in project.files else ending[0] if len(ending) == 1 else None
    return path if path and may_show(project, path) else None


_ACTIONS: dict[str, Callable[[LookUps, str, int], str]] = {
    "READ": LookUps.read,
    "GREP": LookUps.grep,
    "SEARCH": LookUps.grep,
    "TEST": LookUps.test,
    "INSPECT": LookUps.inspect,
    "DOCS": LookUps.docs,
    "RUN": LookUps.run,
}
