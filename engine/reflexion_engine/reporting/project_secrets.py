"""The secrets in a project's own files, which tests may load and then show with no name."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from posixpath import basename

from reflexion_engine.hiding.redactor import Redactor
from reflexion_engine.records import Task
from reflexion_engine.source import decode_text
from reflexion_engine.workspace.git import GitError, git
from reflexion_sandbox.secrets import find_secrets, looks_random

_ENV_FILE = re.compile(r"\.env.*|.*\.env|\.flaskenv|\.netrc|\.pypirc")
_TELLING_NAME = re.compile(r"secret|cred|key|token|passw|setting|config|local|env|\.pem$", re.I)
_DATA_FILE = re.compile(r"\.(py|ini|cfg|conf|toml|ya?ml|json|properties|xml)$")
_TEST_FILE = re.compile(r"(^|/)(tests?/|tests?\.py|test_|conftest\.py)|_test\.py$")
_GENERATED_VALUE = re.compile(r"""(?m)^(?:export )?\w+(?<!_ID) ?= ?["']?([\w+/=-]{20,})["']?\s*$""")
_NOT_THE_PROJECTS = {".git", "node_modules", "__pycache__", ".tox", ".nox", "site-packages"}
_MOST_PATHS = 200_000
_LONGEST_FILE = 100_000
_MOST_TRACKED_BYTES = 300_000
_MOST_BYTES = 3_000_000


def redactor_for(task: Task) -> Redactor:
    """A redactor that knows the secrets of the user's variables and of the project's files."""
    texts = {**dict(_likely_files(task.root)), **task.buffers}
    found = Counter(secret for path, text in texts.items() for secret in secrets_in(path, text))

    def is_ordinary(word: str) -> bool:
        uses = (re.findall(rf"\b{word}\b", text) for text in texts.values() if word in text)
        return sum(map(len, uses)) > found[word]

    redactor = Redactor(cache(is_ordinary))
    redactor.remember(found)
    return redactor


def secrets_in(path: str, text: str) -> list[str]:
    """The secrets of one file. A long one is data or a lock file, and is not searched."""
    if len(text) > _LONGEST_FILE:
        return []
    name = basename(path)
    if len(text.split()) == 1 and "=" not in text.rstrip("=\r\n"):
        text = f"{Path(name).stem.lstrip('.')}={text}"  # Such as `secrets/db_password`.
    spans = {(a, b) for _, a, b in find_secrets(text, is_python=name.endswith(".py"))}
    found = [text[start:end] for start, end in sorted(spans)]
    if _ENV_FILE.fullmatch(name):
        values = _GENERATED_VALUE.findall(text)
        return found + [value for value in values if looks_random(value) and value not in found]
    # A test's made-up password is what its failure is about, unless it could be a real one.
    return list(filter(looks_random, found)) if _TEST_FILE.search(path) else found


def _likely_files(root: Path) -> Iterator[tuple[str, str]]:
    """Paths and texts, the likeliest first, since a large project is not read whole.

    Tracked source comes last: whoever can read our output can mostly read that too.
    """
    tracked: set[str] = set()
    with suppress(GitError):
        tracked = set(os.fsdecode(git(root, "ls-files", "-z")).split("\0"))
    paths = sorted(islice(_paths(root), _MOST_PATHS), key=lambda path: (path.count("/"), path))
    named = [path for path in paths if _TELLING_NAME.search(path)]
    data = [path for path in paths if _DATA_FILE.search(path)]
    env_files = [p for p in (*_paths_above(root), *paths) if _ENV_FILE.fullmatch(basename(p))]
    private = [path for path in (*named, *data) if path not in tracked]
    public = [path for path in (*named, *data) if path in tracked]
    for group, room in ((env_files + private, _MOST_BYTES), (public, _MOST_TRACKED_BYTES)):
        for path in dict.fromkeys(group):
            with suppress(OSError):
                file = root / path
                if file.is_file() and (size := file.stat().st_size) <= min(_LONGEST_FILE, room):
                    room -= size
                    yield path, decode_text(file.read_bytes())


def _paths(root: Path) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        is_foreign = {"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"} & {*files, *folders}
        if is_foreign and folder != str(root):
            folders.clear()
            continue
        folders[:] = [name for name in folders if name not in _NOT_THE_PROJECTS]
        prefix = Path(folder).relative_to(root).as_posix()
        yield from (name if prefix == "." else f"{prefix}/{name}" for name in files)


def _paths_above(root: Path) -> Iterator[str]:
    """The env files above the root, where libraries that load them also look."""
    for folder in root.resolve().parents:
        with suppress(OSError):
            yield from (file.as_posix() for file in folder.glob(".env*"))
