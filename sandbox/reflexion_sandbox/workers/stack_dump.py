"""Reads the stack that `faulthandler` prints as a stuck process is killed."""

import os
import re
from collections.abc import Mapping

from reflexion_sandbox.paths import is_within, relative_to
from reflexion_sandbox.report import Frame
from reflexion_sandbox.secrets import clip

_DUMPED_FRAME = re.compile(r'  File "(.+)", line (\d+) in (.+)')
_DUMP_START = re.compile(r"(?:Stack|Current thread \w+.*) \(most recent call first\):$", re.M)


def dumped_frames(output: str, root: str, files: Mapping[str, bytes]) -> tuple[Frame, ...]:
    """The project's frames in the last dump, the outermost first."""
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
