"""A project's pytest configuration, read as text."""

import configparser
import shlex
from collections.abc import Callable
from typing import Any

from reflexion_sandbox.paths import PYTEST_CONFIGURATION
from reflexion_server.roots import toml_table

Read = Callable[[str], str | None]
"""Gives the text of a folder's file by its name, or None if there is no such file."""


def pytest_options(read: Read) -> dict[str, list[str]]:
    """The options that choose tests, each as a list of words."""
    options = {}
    for name, value in (pytest_section(read) or {}).items():
        if name in ("addopts", "norecursedirs", "testpaths") or name.startswith("python_"):
            try:
                words = value if isinstance(value, list) else shlex.split(str(value))
            except ValueError:
                continue  # The run reports it.
            options[name] = [str(word) for word in words]
    return options


def pytest_section(read: Read) -> dict[str, Any] | None:
    for name, section in PYTEST_CONFIGURATION.items():
        if (text := read(name)) is None:
            continue
        if name.endswith(".toml"):
            table = toml_table(text, *section.split("."))
            found = table.get("ini_options", table) if table else None
        else:
            found = _ini_section(text, section)
        # A file that is pytest's alone counts even if it is empty.
        if isinstance(found, dict) or "pytest" in name:
            return found or {}
    return None


def _ini_section(text: str, section: str) -> dict[str, str] | None:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
        return dict(parser.items(section))
    except configparser.Error:
        return None
