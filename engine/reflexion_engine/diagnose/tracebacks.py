"""Reads tracebacks as people paste them. The text is untrusted, and is only ever matched."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from reflexion_engine.errors import CannotRun

MOST_CHARACTERS = 500_000
_LONGEST_LINE = 2000
_TERMINAL_CODES = re.compile(
    r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|#033|␛)\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff]"
)
_PYTHON_FRAME = re.compile(
    r"""File ["“'](?P<path>[^"”']{1,500})["”'], line (?P<line>\d{1,9})(?:, in (?P<name>\S+))?"""
)
_PATH = r"(?P<path>(?:[A-Za-z]:)?[^\s:│|>][^:│|]{0,500}?\.pyw?):(?P<line>\d{1,9})"
_OTHER_FRAME = re.compile(rf"[\s│|>]*(?:File )?{_PATH}(?:[:,]? in (?P<name>[\w<>.]+).*|:(?: \w*)?)")
"""A frame as pytest, IPython or rich prints it. In pytest's long form it follows its source."""
_MARKED_SOURCE = re.compile(r"(?:>   |-+> +\d+ |[│ ]*❱ +\d+ )[│ ]*(.*?)[│ ]*")
_EXCEPTION = re.compile(r"(?:E +)?((?:[\w<>]+\.)*)(\w+)(?::(?: +(.*))?)?")
_SURELY_EXCEPTION = re.compile(r"\w*(Error|Exception|Warning|Exit|Interrupt|Group|Iteration)")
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


def read_tracebacks(text: str) -> list[Raised]:
    """Every exception that has frames, in the order of the text. Raises CannotRun."""
    if len(text) > MOST_CHARACTERS:
        raise CannotRun(
            f"The traceback is longer than {MOST_CHARACTERS:,} characters. "
            "Cut it down to the one crash."
        )
    reader = _Reader()
    for line in _without_prefixes(_lines(text)):
        reader.read(line)
    return [raised for raised in reader.found if raised.steps and raised.exception]


def _lines(text: str) -> list[str]:
    lines: list[str] = []
    for line in re.split(r"\r*\n|\r", text.replace("\xa0", " ")):
        if re.search(r"(\\n|#012) +File ", line):  # One line of a JSON log, or of syslog.
            escapes = {r"\\": "\\", r"\n": "\n", r"\"": '"', r"\'": "'", r"\r": "", "#012": "\n"}
            line = re.sub(r"\\.|#012", lambda m: escapes.get(m[0], m[0]), line)  # noqa: B023
            line = re.sub(r"\"(?:, ?\"\w+\": ?.*|\s*\}\s*)$", "", line)
        lines += line.split("\n")
    return [_TERMINAL_CODES.sub("", line[:_LONGEST_LINE]).rstrip() for line in lines]


def _without_prefixes(lines: list[str]) -> Iterator[str]:
    """The lines without the prefix that a log adds, whose numbers may differ between lines."""
    prefix = None
    for line in lines:
        frame = _PYTHON_FRAME.search(line) or re.search(r"\S+\.py:\d+: |(?<= )[>E] {3}", line)
        if frame and not (prefix and prefix.match(line)):
            start = line[: frame.start()]
            if frame.re is _PYTHON_FRAME or re.search(r"\d:\d\d|\||\]", start):
                prefix = _like(start.rstrip(" \t|+>")[:200]) or prefix
        found = prefix.match(line) if prefix else None
        yield line[found.end() :] if found else line


def _like(prefix: str) -> re.Pattern[str] | None:
    numbers = re.escape(re.sub(r"[0-9a-f]*\d[0-9a-f]*", "0", " ".join(prefix.split())))
    pattern = numbers.replace("0", "[0-9a-f]++").replace("\\ ", r"\s++")
    return re.compile(rf"\s*+{pattern}(?:\s*\|)? ?") if pattern else None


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

    def read(self, line: str) -> None:
        bare, step, self._awaits_source = _GUTTER.sub("", line), self._awaits_source, None
        if _LINKS.search(line):
            self._follows = True
        elif _HEADING in line:
            self._start()
        elif frame := _PYTHON_FRAME.search(line) or _OTHER_FRAME.fullmatch(line.rstrip(" │")):
            self._add(frame, line)
        elif (marked := _MARKED_SOURCE.fullmatch(line.strip())) and not self._is_python():
            steps = self.found[-1].steps
            if marked[0][0] == ">":
                self._marked = marked[1]
            elif steps:
                steps[-1].source = marked[1]
        elif not self._end(bare, is_sure=step is None) and step:
            step.source = bare

    def _is_python(self) -> bool:
        return bool(self.found[-1].steps) and not self.found[-1].exception and not self._is_pytest

    def _start(self) -> None:
        if self.found[-1].steps:
            self.found.append(Raised())
        self.found[-1].follows |= self._follows
        self._follows = False

    def _add(self, frame: re.Match[str], line: str) -> None:
        if self.found[-1].exception:
            self._start()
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
        raised = self.found[-1]
        if self._marked:
            self._said = self._said or (name, message)
        elif raised.steps and not raised.exception and (bare[:2] == "E " or self._is_plain(name)):
            raised.exception, raised.message = name, message
        return True

    def _is_plain(self, name: str) -> bool:
        """Whether the name is surely an exception's, and not source or a local variable."""
        return not self._is_pytest or bool(_SURELY_EXCEPTION.fullmatch(name))
