"""A stand-in for `.git`, so that code which asks git for its version works in the copy.

It has the refs and the index, and borrows the objects, which git never writes to when they are
borrowed. It has none of the remotes, credentials, hooks or logs.
"""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from reflexion_sandbox.paths import text_if_any
from reflexion_sandbox.scratch import remove_tree

_OF_THE_CHECKOUT = ("HEAD", "index", "sharedindex.*")
_SHARED = (
    *("packed-refs", "shallow", "info/exclude", "reftable/*"),
    *("refs/heads/**/*", "refs/tags/**/*", "refs/remotes/**/*"),
)
# Without these git would misread the repository, or take every file for changed.
_KEPT_SETTINGS = {
    "core": "repositoryformatversion|filemode|autocrlf|eol|ignorecase|symlinks",
    "extensions": "objectformat|refstorage",
}


@dataclass(frozen=True)
class Repository:
    checkout: Path
    shared: Path

    @property
    def objects(self) -> str:
        return str(self.shared / "objects")

    def write_stand_in(self, folder: str, objects: str) -> None:
        """Write the stand-in into a folder. `objects` is where tests see the real objects."""
        remove_tree(folder)
        for part in ("objects/info", "refs/heads", "refs/tags"):
            Path(folder, part).mkdir(parents=True)
        Path(folder, "objects/info/alternates").write_bytes(os.fsencode(f"{objects}\n"))
        config = text_if_any(self.shared / "config")
        with open(Path(folder, "config"), "w") as kept:
            for section, names in _KEPT_SETTINGS.items():
                lines = re.findall(rf"(?im)^\s*((?:{names})\s*=\s*[a-z0-9]+)\s*$", config)
                print(f"[{section}]", *lines, sep="\n", file=kept)
        for source, patterns in ((self.checkout, _OF_THE_CHECKOUT), (self.shared, _SHARED)):
            for file in (file for pattern in patterns for file in source.glob(pattern)):
                if file.is_file() and file.resolve() == file:  # A link could lead anywhere.
                    copy = Path(folder, file.relative_to(source))
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    with suppress(FileNotFoundError):  # The user's git is at work.
                        shutil.copyfile(file, copy)


def find_repository(root: str) -> Repository | None:
    """The project's own repository, if any. One further up holds other projects' history too."""
    git = Path(root, ".git")
    found = Repository(git, git)
    if pointer := text_if_any(git).removeprefix("gitdir:").strip():
        checkout = Path(root, pointer).resolve()
        # A worktree's repository points back at it. Anyone can write the pointer that leads there.
        if (checkout / text_if_any(checkout / "gitdir").strip()).resolve() != git:
            return None
        found = Repository(checkout, checkout.parent.parent)
    is_sound = os.path.isdir(found.objects) and os.path.realpath(found.objects) == found.objects
    return found if is_sound and (found.checkout / "HEAD").is_file() else None
