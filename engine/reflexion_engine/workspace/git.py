"""Reads the files that git stores, as it stores them. No filter runs."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from reflexion_sandbox.workspace.git import git


def in_repository(root: Path) -> bool:
    return any((folder / ".git").exists() for folder in (root, *root.parents))


def blob_id(data: bytes, like: str) -> str:
    """Git's id for the data, by the same hash function as the id `like`."""
    blob = b"blob %d\0%b" % (len(data), data)
    algorithm = "sha256" if len(like) == 64 else "sha1"
    return hashlib.new(algorithm, blob, usedforsecurity=False).hexdigest()


def is_blob(data: bytes, name: str) -> bool:
    return blob_id(data, name) == name


def blob_ids(root: Path, revision: str) -> dict[str, str]:
    """The blob id of each plain file under the root, in a revision."""
    listing = git(root, "ls-tree", "-r", "-z", revision)
    entries = re.findall(rb"(?:^|(?<=\0))100\d+ blob (\w+)\t([^\0]+)\0", listing)
    return {os.fsdecode(path): name.decode() for name, path in entries}


def blobs(root: Path, names: Iterable[str]) -> dict[str, bytes]:
    """The bytes of blobs, named by id or as in `HEAD:./path`. Missing ones are left out."""
    wanted = [name for name in dict.fromkeys(names) if name.isprintable()]
    asked = os.fsencode("".join(f"{name}\n" for name in wanted))
    output = git(root, "cat-file", "--batch", given=asked) if wanted else b""
    found, position = {}, 0
    for name in wanted:
        end = output.index(b"\n", position) + 1
        header = re.fullmatch(rb"[0-9a-f]+ (\w+) (\d+)\n", output[position:end])
        position = end + (int(header[2]) + 1 if header else 0)
        if header and header[1] == b"blob":
            found[name] = output[end : position - 1]
    return found
