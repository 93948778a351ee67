"""The secrets in a project's own files, which tests may load and then show with no name."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from posixpath import basename

from reflexion_engine.hiding.known import SHORTEST_SECRET
from reflexion_engine.hiding.redactor import Redactor
from reflexion_engine.records import Task
from reflexion_engine.source import decode_text
from reflexion_sandbox.secrets import environment_secrets, find_secrets, looks_random

_ENV_FILE = re.compile(r"\.env.*|.*\.env|\.flaskenv|\.netrc|\.pypirc")
_TELLING_NAME = re.compile(r"secret|cred|key|token|passw|setting|config|local|env|\.pem$", re.I)
_DATA_FILE = re.compile(r"\.(py|ini|cfg|conf|toml|ya?ml|json|properties|xml|txt|sql|sh)$")
_TEST_FILE = re.compile(r"(^|/)(tests?/|tests?\.py|test_|conftest\.py)|_test\.py$")
_GENERATED_VALUE = re.compile(r"""(?m)^(?:export )?\w+(?<!_ID) ?= ?["']?([\w+/=-]{20,})["']?\s*$""")
_NOT_THE_PROJECTS = {".git", "node_modules", "__pycache__", ".tox", ".nox", "site-packages"}
_SHOWN_VALUE = re.compile(r"""(?<=["'])[^\s"'\\][^"'\\\n]{5,80}(?=["'])""")
_RUNS = (re.compile(r"[A-Za-z\d]{6,}"), re.compile(r"[A-Za-z\d!$#%^&*+-]{6,}"))
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_MOST_PATHS = 200_000
_LONGEST_SEARCHED, _SEARCHED_BYTES = 100_000, 500_000
_KEPT_BYTES = 128 << 20
"""The most bytes that are searched. Source and files with telling names come first."""
_MOST_PLACES = 20
"""The most places that are read for one value. A value in more places is common."""
_REACH, _REACH_OF_A_KEY = 300, 4096
"""How far from a value the name or header that marks it may lie."""


def redactor_for(task: Task, test_env: Iterable[tuple[str, str]] = ()) -> Redactor:
    """A redactor that knows the secrets of the user's variables and of the project's files.

    The likeliest files are searched at once, and the others only for the values that are shown.
    """
    searched, others, room = dict(task.buffers), {}, _SEARCHED_BYTES
    for path, text in _likely_files(task.root):
        if len(text) <= min(_LONGEST_SEARCHED, room):
            room -= len(text)
            searched.setdefault(path, text)
        else:
            others[path] = text
    found = Counter(secret for path, text in searched.items() for secret in secrets_in(path, text))

    @cache
    def is_ordinary(word: str) -> bool:
        uses = (re.findall(rf"\b{word}\b", text) for text in searched.values() if word in text)
        return sum(map(len, uses)) > found[word]

    @cache
    def secrets_with(value: str) -> list[str]:
        passages = islice(_passages_with(value, others), _MOST_PLACES)
        return [it for path, text in passages for it in secrets_in(path, text) if value in it]

    def look_up(text: str) -> list[str]:
        return [it for value in _values_in(text) for it in secrets_with(value)] if others else []

    redactor = Redactor(is_ordinary, look_up)
    redactor.remember((*found, *environment_secrets(test_env)))
    return redactor


def secrets_in(path: str, text: str) -> list[str]:
    """The secrets in the text of a file, or in a passage of it."""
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


def _values_in(text: str) -> set[str]:
    """What may be a secret or a piece of one: what is quoted, and what is no plain word."""
    quoted = (piece for value in _SHOWN_VALUE.findall(text) for piece in value.split("..."))
    runs = (run for pattern in _RUNS for run in pattern.findall(text))
    unusual = (run for run in runs if not _PLAIN_WORD.fullmatch(run))
    return {value for value in (*quoted, *unusual) if len(value) >= SHORTEST_SECRET}


def _passages_with(value: str, texts: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    reach = _REACH_OF_A_KEY if looks_random(value) else _REACH
    for path, text in texts.items():
        at = -1
        while (at := text.find(value, at + 1)) >= 0:
            yield path, text[max(at - reach, 0) : at + reach]


def _likely_files(root: Path) -> Iterator[tuple[str, str]]:
    """Paths and texts, the likeliest to hold a secret first."""
    paths = sorted(islice(_paths(root), _MOST_PATHS), key=lambda path: (path.count("/"), path))
    env_files = [p for p in (*_paths_above(root), *paths) if _ENV_FILE.fullmatch(basename(p))]
    named = [path for path in paths if _TELLING_NAME.search(path)]
    data = [path for path in paths if _DATA_FILE.search(path)]
    source = [path for path in data if path.endswith(".py")]
    room = _KEPT_BYTES
    for path in dict.fromkeys((*env_files, *named, *source, *data)):
        with suppress(OSError):
            file = root / path
            if file.is_file() and (size := file.stat().st_size) <= room and _is_text(file):
                room -= size
                yield path, decode_text(file.read_bytes())


def _is_text(file: Path) -> bool:
    with file.open("rb") as opened:
        return "\0" not in decode_text(opened.read(1024))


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
