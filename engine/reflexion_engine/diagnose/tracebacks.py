"""Reads tracebacks as people paste them. The text is untrusted, and is only ever matched."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from reflexion_engine.diagnose.logs import plain_lines
from reflexion_engine.errors import CannotRun

MOST_CHARACTERS = 500_000
_PYTHON_FRAME = re.compile(
    r"""File ["“'](?P<path>[^"”']{1,500})["”'], line (?P<line>\d{1,9})(?:, in (?P<name>\S+))?"""
)
_PATH = r"(?P<path>(?:[A-Za-z]:)?[^\s:│|>][^:│|]{0,500}?\.pyw?):(?P<line>\d{1,9})"
_OTHER_FRAME = re.compile(rf"[\s│|>]*(?:File )?{_PATH}(?:[:,]? in (?P<name>[\w<>.]+).*|:(?: \w*)?)")
"""A frame as pytest, IPython or rich prints it. In pytest's long form it follows its source."""
_PAGE_FRAME = re.compile(
    r"(?m)^[ \t>]*+((?:[A-Za-z]:)?[^:\n]{1,500}\.pyw?), line (\d{1,9}), in (\S+)$"
)
_PAGE_SOURCE = re.compile(r"(?m)^(?:\d+\.)?(.*?)(?:\n *[~^]+)? …$")
"""On Django's page an ellipsis follows the line that ran, among its context and variables."""
_MARKED_SOURCE = re.compile(r"(?:>   |-+> +\d+ |[│ ]*❱ +\d+ )[│ ]*(.*?)[│ ]*")
_EXCEPTION = re.compile(r"(?:E +)?((?:[\w<>]+\.)*)(\w+)(?::(?: +(.*))?)?")
_SURELY_EXCEPTION = re.compile(r"\w*(Error|Exception|Warning|Exit|Interrupt|Group|Iteration)")
_CLASS_NAME = re.compile(r"Exception|[A-Z]+[a-z]+[A-Z\d]\w*|[A-Z]+Error")
"""A name that a word of prose cannot be."""
_ANNOUNCED = re.compile(rf"(?:^|\] )(?:\w+\.)*({_CLASS_NAME.pattern})(?:: *(.*))?$")
"""An exception that is named ahead of its frames, as by Sentry and Lambda."""
_MAY_BE_ANNOUNCED = re.compile(r"(?:^|\] )(?:(?:\w+\.)+|(?=[A-Z][a-z]))(\w+): +(.+)")
"""The same with a name like `Timeout`, which counts only right before the frames."""
_LABELS = re.compile(
    r"(?m)^[ \t>|]*+Exception Type:\s*+([\w.]+).*+(?:\s*+Exception Value:[ \t]*\n?(.*))?"
)
_LABELLED = re.compile(r"Exception Type: (?:\w+\.)*(\w+): *(.*)")
"""Django's two lines on the exception, once they are joined."""
_CALLERS_LEFT_OUT = "additional frame(s) were not displayed"
_GUTTER = re.compile(r"^[\s|+>│]*")
_HEADING = "Traceback (most recent call last)"
_LINKS = re.compile(r"above exception|^[\s|+-]*-{4,} \d+ -{4,}")


@dataclass
class Step:
    path: str
    line: int
    function: str
    """Empty if the form does not name it."""
    source: str = ""


@dataclass
class Raised:
    steps: list[Step] = field(default_factory=list)
    """Outermost first."""
    exception: str = ""
    message: str = ""
    follows: bool = False
    """It is chained to the one before it, or in a group with it."""
    announced: tuple[str, str] | None = None
    """The exception and message that stood before the frames. They count if none follows."""
    has_heading: bool = False
    has_callers_last: bool = False


def read_tracebacks(text: str) -> list[Raised]:
    """Every exception that has frames, in the order of the text. Raises CannotRun."""
    if len(text) > MOST_CHARACTERS:
        raise CannotRun(
            f"The traceback is longer than {MOST_CHARACTERS:,} characters. "
            "Cut it down to the one crash."
        )
    reader = _Reader()
    text = _LABELS.sub(r"Exception Type: \1: \2", "\n".join(plain_lines(text)))
    for line in _without_page_layout(text).split("\n"):
        reader.read(line)
    for raised in reader.found:
        if raised.announced and not raised.exception:
            raised.exception, raised.message = raised.announced
            if not raised.has_heading and _is_innermost_first(raised):
                raised.steps.reverse()
    return [raised for raised in reader.found if raised.steps and raised.exception]


def _without_page_layout(text: str) -> str:
    """Django's debug page, as a browser copies it, in the form of its copy-and-paste view."""
    start, *parts = _PAGE_FRAME.split(text)
    if not (parts and (labelled := _LABELLED.findall(start))):
        return text
    lines = [_HEADING]
    for path, line, function, rest in zip(*(parts[n::4] for n in range(4)), strict=True):
        source = _PAGE_SOURCE.search(rest)
        lines += [f'File "{path.strip()}", line {line}, in {function}', source[1] if source else ""]
    return "\n".join([*lines, "Exception Type: {}: {}".format(*labelled[-1])])


def _is_innermost_first(raised: Raised) -> bool:
    """Whether the frames run backwards. Sentry writes either order, and says neither."""

    def calls(steps: list[Step]) -> int:
        return sum(f"{inner.function}(" in outer.source for outer, inner in pairwise(steps))

    forwards, backwards = calls(raised.steps), calls(raised.steps[::-1])
    return raised.has_callers_last if forwards == backwards else backwards > forwards


class _Reader:
    def __init__(self) -> None:
        self.found = [Raised()]
        self._follows = False
        self._awaits_source: Step | None = None
        self._marked = ""
        """In pytest's long form, the source of the frame that is yet to be named."""
        self._said: tuple[str, str] | None = None
        """The exception of that frame."""
        self._is_pytest = False
        self._announced: tuple[str, str] | None = None
        """The last exception that was named with no frames before it."""
        self._is_past_frames = False
        self._last_prose = ""

    def read(self, line: str) -> None:
        bare, step, self._awaits_source = _GUTTER.sub("", line), self._awaits_source, None
        if _LINKS.search(line):
            self._follows = True
        elif _HEADING in line:
            self._start()
            self.found[-1].has_heading = True
        elif _CALLERS_LEFT_OUT in line:
            self.found[-1].has_callers_last |= not self._announced
        elif labelled := _LABELLED.fullmatch(line):
            self._name(labelled[1], labelled[2].strip())
        elif frame := _PYTHON_FRAME.search(line) or _OTHER_FRAME.fullmatch(line.rstrip(" │")):
            self._add(frame, line)
        elif (marked := _MARKED_SOURCE.fullmatch(line.strip())) and not self._is_python():
            steps = self.found[-1].steps
            if marked[0][0] == ">":
                self._marked = marked[1]
            elif steps:
                steps[-1].source = marked[1]
        elif self._end(bare, is_sure=step is None):
            pass
        elif step:
            step.source = bare
        elif announced := _ANNOUNCED.search(bare):
            self._announced = announced[1], announced[2] or ""
        elif not re.fullmatch(r"[~^]+", bare):
            self._is_past_frames = True
            self._last_prose = bare if bare.strip(".") else self._last_prose

    def _is_python(self) -> bool:
        return bool(self.found[-1].steps) and not self.found[-1].exception and not self._is_pytest

    def _start(self) -> None:
        if self.found[-1].steps:
            self.found.append(Raised())
        self.found[-1].follows |= self._follows
        self._follows = False

    def _add(self, frame: re.Match[str], line: str) -> None:
        last = self.found[-1]
        if last.announced and self._announced and not (last.exception or last.has_heading):
            self._follows = True
            self._start()
        elif last.exception:
            self._start()
        if not self.found[-1].steps:
            plain = _MAY_BE_ANNOUNCED.search(self._last_prose)
            self.found[-1].announced = self._announced or (plain and (plain[1], plain[2]))
        self._announced, self._is_past_frames, self._last_prose = None, False, ""
        name = (frame["name"] or "").rpartition(".")[2]
        step = Step(frame["path"], int(frame["line"]), name, self._marked)
        self.found[-1].steps.append(step)
        self._is_pytest = frame.re is _OTHER_FRAME
        self._awaits_source = None if self._marked else step
        ending = re.search(r"\.py:\d+: (\w+)$", line)
        if ending:
            self.found[-1].exception = ending[1]
            self.found[-1].message = self._said[1] if self._said else ""
        self._marked, self._said = "", None

    def _end(self, bare: str, is_sure: bool) -> bool:
        """Whether the line names the exception. Right after a frame, it may as well be source."""
        if not (said := _EXCEPTION.fullmatch(bare)):
            return False
        module, name, message = said[1], said[2], said[3] or ""
        is_class = (name[0].isupper() and not name.isupper()) or bool(module and said[3])
        if not (_SURELY_EXCEPTION.fullmatch(name) or (is_sure and is_class)):
            return False
        if self._marked:
            self._said = self._said or (name, message)
            return True
        return (bare[:2] == "E " or self._may_end_with(name)) and self._name(name, message)

    def _name(self, exception: str, message: str) -> bool:
        """Gives the exception to the last frames, if they still lack one."""
        raised = self.found[-1]
        if not raised.steps or raised.exception:
            return False
        raised.exception, raised.message = exception, message
        return True

    def _may_end_with(self, name: str) -> bool:
        """Whether the name is of the last frames' exception, and no variable or next exception."""
        raised = self.found[-1]
        if raised.announced and self._is_past_frames and not self._is_pytest:
            return raised.has_heading and bool(_SURELY_EXCEPTION.fullmatch(name))
        return not self._is_pytest or bool(_SURELY_EXCEPTION.fullmatch(name))
