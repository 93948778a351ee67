"""Editors spell one file's URI in many ways, so the server compares resolved paths."""

import os
from pathlib import Path

from pygls.uris import to_fs_path


def path_of(uri: str) -> Path | None:
    """A URI's real path. None for a document that is no file and is not meant to become one."""
    spelt = spelt_path_of(uri)
    return None if spelt is None else Path(os.path.realpath(spelt))


def spelt_path_of(uri: str) -> Path | None:
    """The path as the editor knows it, symbolic links included."""
    # VS Code's name for a buffer that has a path but no file yet.
    if uri.startswith("untitled:/"):
        uri = "file:" + uri.removeprefix("untitled:")
    try:
        # pygls would take what follows a semicolon for URL parameters.
        text = to_fs_path(uri.replace(";", "%3B"))
    except ValueError:
        return None
    return Path(text) if text and "\0" not in text and os.path.isabs(text) else None
