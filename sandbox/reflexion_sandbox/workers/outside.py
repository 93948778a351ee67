"""Tells which of the files that a run opened are the user's, and are not in the snapshot."""

import os
from collections.abc import Iterable
from functools import cache

from reflexion_sandbox.isolation.base import system_paths
from reflexion_sandbox.paths import is_within
from reflexion_sandbox.workers.worker_spec import WorkerSpec

_VIRTUAL = ("/proc", "/sys", "/dev")


def outside_files(opened: Iterable[str], spec: WorkerSpec, worker_folder: str) -> set[str]:
    """The opened files that lie outside the snapshot, under the paths that the user knows."""
    real_folder = cache(os.path.realpath)
    ours = (*_VIRTUAL, worker_folder, spec.support, spec.library_cache or spec.support)
    shown = (*spec.view.readable, *map(os.path.realpath, system_paths()))
    found = set()
    for path in map(_source_of, opened):
        is_in_copy = is_within(path, spec.guest_copy)
        if is_in_copy:
            path = spec.root + path[len(spec.guest_copy) :]
        if is_in_copy or is_within(path, worker_folder):
            path = os.path.realpath(path)  # A link may lead out.
        folder, name = os.path.split(path)
        real = os.path.join(real_folder(folder), name)
        if any(is_within(real, own) for own in ours):
            continue
        if is_within(real, spec.root):
            is_users = any(is_within(real, it) for it in shown if is_within(it, spec.root))
        else:
            is_users = not spec.backend.contained or any(is_within(real, it) for it in shown)
        if is_users:
            found.add(path)
    return found


def _source_of(path: str) -> str:
    folder, name = os.path.split(path)
    parent, last = os.path.split(folder)
    return os.path.join(parent, name.partition(".")[0] + ".py") if last == "__pycache__" else path
