"""Notices tests that open their data by a path which leads there from another folder."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from reflexion_sandbox.report import RunReport
from reflexion_sandbox.workspace.mirror import Mirror

_MISSING = re.compile(r"No such file or directory: (?:\w+Path\()?'([^'/][^']*)'|^(\S+) not found")


def folders_wanted(report: RunReport, mirror: Mirror, current: str) -> Iterator[tuple[str, str]]:
    """For each test that missed a file, the folder from which its path works, and that path."""
    for result in report.failed:
        failure = result.failure
        if failure is None or failure.exception != "FileNotFoundError":
            continue
        if not (match := _MISSING.search(failure.message)):
            continue
        path, file = (match[1] or match[2]).replace("\\\\", "/"), result.node_id.partition("::")[0]
        # A path that only the source names may be the very bug, unless it works from the top.
        name = posixpath.basename(path).encode()
        last = [frame.path for frame in failure.frames if frame.in_project][-1:]
        is_tests_own = name in mirror.snapshot.get(file, b"") or any("test" in p for p in last)
        for folder in map(str, PurePosixPath(file).parents):
            is_there = mirror.holds(posixpath.normpath(posixpath.join(folder, path)))
            if is_there and folder != current and (is_tests_own or folder == "."):
                yield folder, path
                break
