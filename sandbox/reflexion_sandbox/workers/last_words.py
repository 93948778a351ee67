"""What the exit status and the output of a test process say about how it ended."""

import os
import re
import signal
from collections.abc import Mapping

from reflexion_sandbox.guest.wire.jobs import Exited
from reflexion_sandbox.paths import is_within, relative_to
from reflexion_sandbox.report import Frame
from reflexion_sandbox.secrets import clip

_DUMPED_FRAME = re.compile(r'  File "(.+)", line (\d+) in (.+)')
_DUMP_START = re.compile(r"(?:Stack|Current thread \w+.*) \(most recent call first\):$", re.M)


def dumped_frames(output: str, root: str, files: Mapping[str, bytes]) -> tuple[Frame, ...]:
    """The project's frames in the last stack that `faulthandler` printed, outermost first."""
    *before, dump = _DUMP_START.split(output)
    frames = []
    for match in _DUMPED_FRAME.finditer(dump.partition("\n\n")[0] if before else ""):
        file = match[1].encode("latin-1", "replace").decode("unicode_escape", "replace")
        file = match[1] if os.name == "nt" else file
        path = relative_to(file, root) if is_within(file, root) else ""
        if path in files:
            line = int(match[2])
            source = b"".join(files[path].splitlines()[line - 1 : line]).decode(errors="replace")
            frames.append(Frame(path, line, match[3], True, clip(source.strip(), 300)))
    return tuple(reversed(frames[:24]))


def describe_exit(exit: Exited) -> str:
    if exit.excess:
        return f"The test process was killed because it {exit.excess}."
    if exit.code is not None and exit.code < 0:
        known = {member.value: member.name for member in signal.Signals}
        return f"The test process was killed by {known.get(-exit.code, 'a signal')}."
    return f"The test process exited with code {exit.code}."


def last_line(output: str) -> str:
    lines = [line.strip("!= ") for line in output.splitlines() if line.strip("!= ")]
    return clip(lines[-1].removeprefix("INTERNALERROR> "), 300) if lines else ""
