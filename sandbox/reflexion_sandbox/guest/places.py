"""Where the copy is, as the host describes it in the environment.

Every Python process in the sandbox imports this at start-up, so it imports next to nothing.
"""

from __future__ import annotations

import os
from functools import lru_cache
from os.path import exists, join, realpath  # Bound now, since tests mock these.
from types import FrameType


def _paths(name: str) -> list[str]:
    return [path for path in os.environ.get(name, "").split("\n") if path]


COPY = os.environ.get("REFLEXION_COPY", "")
SUITE = os.environ.get("REFLEXION_SUITE", COPY)
"""The folder whose tests are the whole suite. It is the copy, unless that holds other projects."""
ORIGINAL = os.environ.get("REFLEXION_ORIGINAL", "")
MAIN_CHECKOUT = os.environ.get("REFLEXION_MAIN_CHECKOUT", "")
"""The project's folder in the main checkout, if it is in a linked worktree. Installs lead there."""
LIBRARIES = _paths("REFLEXION_LIBRARIES")
"""The prefixes of the environment. They may lie inside the project, but are no part of it."""
_INSTALLED = _paths("REFLEXION_INSTALLED")
INSTALLED = dict(zip(_INSTALLED[::2], _INSTALLED[1::2]))
"""Packages installed from the project, each with the path of its source in the copy."""
GUEST = os.path.dirname(os.path.abspath(__file__))
GUEST_PACKAGE = __name__.rpartition(".")[0]


@lru_cache(maxsize=None)
def project_path(filename: str) -> str | None:
    """The path from the root, with forward slashes, or None for a file outside the project."""
    if not filename or filename.startswith(("<", GUEST)) or in_nested_library(filename, COPY):
        return None
    real = realpath(join(COPY, filename))
    if not is_within(real, COPY) or in_nested_library(real, COPY) or not exists(real):
        return None
    return real[len(COPY) :].replace(os.sep, "/").lstrip("/")


def starts_test(frame: FrameType) -> bool:
    """Whether this frame runs a unittest case. Frames above it belong to the test command."""
    return frame.f_code.co_name == "run_case" and frame.f_code.co_filename.startswith(GUEST)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def in_nested_library(path: str, root: str) -> bool:
    nested = (folder for folder in LIBRARIES if not is_within(root, folder))
    return any(is_within(path, folder) for folder in nested)
