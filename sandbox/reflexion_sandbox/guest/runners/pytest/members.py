"""Lets one run of pytest, begun in a subfolder, cover a whole workspace."""

from __future__ import annotations

import os
import sys
from functools import lru_cache
from glob import escape, glob
from typing import Any

from ...loading.modules import imported_files
from ...places import COPY, SUITE, is_within, project_path

_MARKERS = ("pyproject.toml", "setup.py")
_PLACES = ("*", "*/*", "*/*/*")


def whole_suite(config: Any) -> list[str]:
    """What pytest collects from its own root, and the other members, which a patch may break."""
    top = str(config.rootpath) if config.inipath else SUITE
    top = top if is_within(top, SUITE) else SUITE
    patterns = [os.path.join(escape(top), entry) for entry in config.getini("testpaths")]
    own = [path for pattern in patterns for path in sorted(glob(pattern, recursive=True))] or [top]
    if _member_of(top) == COPY:
        return own
    files = (f for place in _PLACES for f in glob(f"{escape(SUITE)}/{place}/pyproject.toml"))
    others = sorted(os.path.dirname(os.path.normpath(f)) for f in files if project_path(f))
    others = [f for f in others if not (is_within(f, top) or is_within(top, f))]
    return own + [f for f in others if not any(f != o and is_within(f, o) for o in others)]


def make_way_for(file: str) -> None:
    """Unload another member's package of the same name, such as `tests`, before this file loads."""
    top, name = os.path.split(os.path.splitext(file)[0])
    if _member_of(top) == COPY:
        return
    while os.path.isfile(os.path.join(top, "__init__.py")):
        top, name = os.path.split(top)
    for _, other in list(imported_files([name])):
        if project_path(other) and _member_of(os.path.dirname(other)) != _member_of(top):
            for module in [m for m in sys.modules if m.partition(".")[0] == name]:
                del sys.modules[module]
            sys.path.insert(0, top)


@lru_cache(maxsize=None)
def _member_of(folder: str) -> str:
    if folder == COPY or not is_within(folder, COPY):
        return COPY
    is_member = any(os.path.isfile(os.path.join(folder, name)) for name in _MARKERS)
    return folder if is_member else _member_of(os.path.dirname(folder))
