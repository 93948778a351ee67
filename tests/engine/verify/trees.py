"""Whole trees, as the difference describes them and as git writes them."""

import os
import subprocess
from threading import Event

from reflexion_engine.records import Task
from reflexion_engine.settings import Settings
from reflexion_engine.workspace.difference import read_difference
from reflexion_sandbox.request import Entry


def read(root, buffers=None, settings=None, **task):
    return read_difference(Task(root, **task), settings or Settings(), buffers or {}, Event())


def texts(tree):
    return {path: entry and entry.data for path, entry in tree.items()}


def output(root, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=root, stderr=subprocess.DEVNULL)


def on_disk(root, with_git=False):
    found = {}
    for top, folders, files in os.walk(root):
        folders[:] = [name for name in folders if with_git or name != ".git"]
        for path in (root / top / name for name in (*folders, *files) if name != ".git"):
            name = path.relative_to(root).as_posix()
            if path.is_symlink():
                found[name] = Entry(os.fsencode(os.readlink(path)), "link")
            elif path.is_file():
                mode = "executable" if path.stat().st_mode & 0o100 else "file"
                found[name] = Entry(path.read_bytes(), mode)
    return found


def sides(root, difference):
    """The old tree and the new one, whole."""
    return tuple(
        {p: entry for p, entry in {**on_disk(root), **difference.common, **side}.items() if entry}
        for side in (difference.change.before, difference.change.after)
    )
