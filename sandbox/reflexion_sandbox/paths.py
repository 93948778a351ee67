"""Helpers for paths. The arithmetic is on strings, which is several times quicker than `Path`."""

import os
from collections.abc import Iterable
from pathlib import Path

from reflexion_sandbox.guest.places import is_within

__all__ = [
    "PYTEST_CONFIGURATION",
    "is_within",
    "links_along",
    "outermost",
    "parents",
    "relative_to",
    "text_if_any",
]

PYTEST_CONFIGURATION = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
"""The files that may configure pytest, in its order of precedence, each with its section."""


def relative_to(path: str, root: str) -> str:
    return os.path.relpath(path, root).replace(os.sep, "/")


def parents(path: str) -> list[str]:
    """The folders that lead to a relative path, the outermost first."""
    parts = path.split("/")
    return ["/".join(parts[:count]) for count in range(1, len(parts))]


def outermost(paths: Iterable[str]) -> tuple[str, ...]:
    kept: list[str] = []
    for path in sorted(set(paths)):
        if not any(is_within(path, folder) for folder in kept):
            kept.append(path)
    return tuple(kept)


def links_along(path: str) -> dict[str, str]:
    """Every symbolic link that is followed in reaching the path, with its text."""
    links: dict[str, str] = {}
    current, waiting = os.sep, path.split(os.sep)
    while waiting and len(links) < 40:
        step = os.path.normpath(os.path.join(current, waiting.pop(0)))
        if not os.path.islink(step):
            current = step
        elif os.path.exists(step):
            links[step] = target = os.readlink(step)
            current = os.sep if os.path.isabs(target) else current
            waiting[:0] = target.split(os.sep)
        else:
            break
    return links


def text_if_any(file: Path) -> str:
    """A regular file's text, or nothing if there is none to read."""
    try:
        return file.read_text("utf-8-sig", "replace") if file.is_file() else ""
    except OSError:
        return ""
