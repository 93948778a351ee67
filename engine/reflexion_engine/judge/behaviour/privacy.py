"""A stand-in for the project that holds nothing private.

Masks cannot know a secret that a varied call has cut or reversed, or a record from a database. So
calls are made again in the stand-in, and only what comes out the same there may be shown.
"""

import ast
import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cached_property

from reflexion_engine.code.syntax import parse
from reflexion_engine.source import SourceText
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of
from reflexion_sandbox.behaviour import Call, Recording, Version
from reflexion_sandbox.request import Entry
from reflexion_sandbox.secrets import environment_secrets, find_secrets
from reflexion_sandbox.variables import visible_variables
from reflexion_sandbox.workspace.private import private_files

_LARGEST_SEARCHED = 1 << 20
"""The most bytes of a file that are searched for secrets. A larger file counts as private."""
_VALUE = re.compile(r"\b_value_(\d*)\b")


class Privacy:
    """What is private among all that the recorded calls can reach."""

    def __init__(self, environment: Environment, recording: Recording) -> None:
        self._environment = environment
        self._recording = recording
        self._places: dict[bytes, list[tuple[int, int]]] = {}
        self._got = "\n".join(
            result.parts[""][1]
            for call, result in recording.results.items()
            if result and not call.is_inner
        )
        """What the tests' own calls gave."""
        self._in_results = {self._got[start:end] for _, start, end in find_secrets(self._got)}
        """The secrets that only a result marks as such, like the password in a URL."""

    def secrets(self, *versions: Version) -> list[str]:
        """The secrets in the tests' calls, in variables and in files, the longest first."""
        found = {*self._recording.secrets, *self._in_results, *environment_secrets()}
        for version in versions:
            found.update(it for data in self._used(version).values() for it in self._secrets(data))
        return sorted(found, key=lambda secret: (-len(secret), secret))

    def stand_in(self, version: Version) -> Version | None:
        """The version with nothing private in it, or None if it holds nothing private anyway.

        Ignored files are gone, and secrets are scrambled. An ignored module that is imported stays.
        Its values are scrambled, unless a test gets them as a result or a public module holds them.
        """
        used = self._used(version)
        modules = {path: data for path, data in used.items() if path.endswith(".py")}
        private = modules.keys() & self._ignored
        public = [data for path, data in modules.items() if private and path not in private]
        known = {node.value for data in public for node in _constants(_tree(data))}
        changed: dict[str, bytes | None] = dict.fromkeys(self._ignored)
        for path, data in used.items():
            if path in private:
                changed[path] = _scrambled_module(data, known, self._got, self._secrets(data))
            elif len(data) > _LARGEST_SEARCHED:
                changed[path] = None
            elif path not in self._ignored and self._secrets(data):
                changed[path] = _scrambled_at(self._places[data], data)
        sandbox = self._environment.sandbox
        passed = visible_variables(os.environ, sandbox.options.pass_env)
        ordinary = visible_variables(os.environ, ())
        variables = {
            name: scrambled(value)
            for name, value in passed.items()
            if name not in ordinary or value in self._in_results
        }
        holds_private_data = changed or variables or self._recording.secrets
        if not (holds_private_data or sandbox.shows_more_than_the_copy):
            return None
        files = {**version.files, **changed}
        return replace(version, files=files, variables=variables, is_sealed=True)

    def adopt_changing_calls(self, again: Recording, repeat: Callable[[], Recording]) -> None:
        """Replaces each call whose arguments vary between runs with its like from the stand-in.

        Such a call, as with the time, has no equal there. Its counterpart holds nothing private.
        """
        own = self._recording
        unmatched = _lacking(own, again)
        changing = unmatched & _lacking(own, repeat()) if unmatched else set()
        kinds = {(call.callee, call.is_inner) for call in changing}
        adopted = {call for call in _lacking(again, own) if (call.callee, call.is_inner) in kinds}
        replaced = {(call.callee, call.is_inner) for call in adopted}
        for call in changing:
            if (call.callee, call.is_inner) in replaced:
                del own.results[call]
                for calls in own.reached.values():
                    calls.pop(call, None)
        if adopted:
            own.names = {_renumbered(name): it for name, it in again.names.items()} | own.names
        for call in filter(adopted.__contains__, again.results):
            twin = Call(_renumbered(call.source), call.callee, call.home, call.is_inner)
            own.results[twin] = again.results[call]
            own.unrepeatable |= {twin} if call in again.unrepeatable else set()
            for function, calls in again.reached.items():
                if call in calls:
                    own.reached.setdefault(function, {})[twin] = calls[call]

    def public_part(self, version: Version, again: Recording) -> Recording:
        """What the recording has in common with one that was made in the version's stand-in."""
        own = self._recording
        unmatched = _lacking(own, again)
        # A test that cannot start in the stand-in may still spell out its arguments.
        project = self._environment.project
        tests = "\n".join(project.source(file).text for file in set(map(file_of, own.tests)))
        for secret in self.secrets(version):
            tests = tests.replace(secret, "")
        results = {
            call: result
            for call, result in own.results.items()
            if call not in unmatched or _is_written_in(tests, call)
        }
        return replace(
            own,
            results=results,
            names={name: _scrambled_name(meaning) for name, meaning in own.names.items()},
            options={name: it for name, it in own.options.items() if again.options.get(name) == it},
            setting=replace(own.setting, variables=again.setting.variables),
        )

    @cached_property
    def _ignored(self) -> set[str]:
        sandbox = self._environment.sandbox
        return private_files(sandbox.root, sandbox.snapshot)

    def _used(self, version: Version) -> dict[str, bytes]:
        snapshot = self._environment.sandbox.snapshot
        found = {p: version.files.get(p, snapshot.get(p)) for p in self._recording.used_files}
        contents = {path: it.data if isinstance(it, Entry) else it for path, it in found.items()}
        return {path: data for path, data in contents.items() if data is not None}

    def _secrets(self, data: bytes) -> list[str]:
        text = _searched(data)
        if data not in self._places:
            places = [(start, end) for _, start, end in find_secrets(text)]
            for secret in self._in_results:
                # A dummy such as `pass` is also a word of the code.
                lead = "(?<=[\"':=])" if secret.isalpha() else ""
                places += [found.span() for found in re.finditer(lead + re.escape(secret), text)]
            self._places[data] = places
        return [text[start:end] for start, end in self._places[data]]


def scrambled(text: str) -> str:
    """A text of the same form, in which every letter and digit is another. Escapes stay."""
    return re.sub(r"(\\.)|[^\W_]", lambda found: found[1] or _other(found[0]), text)


def _other(character: str) -> str:
    """A different character of the same class. It is a hexadecimal digit, so keys still parse."""
    first, second = "12" if character.isdigit() else "AB" if character.isupper() else "ab"
    return second if character == first else first


def _lacking(recording: Recording, other: Recording) -> set[Call]:
    """The calls of a recording that the other does not have."""
    sources = {_spelt_out(call, other) for call in other.results}
    return {call for call in recording.results if _spelt_out(call, recording) not in sources}


def _renumbered(source: str) -> str:
    """The source with its values renamed, so that they clash with no recording's names."""
    return _VALUE.sub(r"_value_0\1", source)


def _spelt_out(call: Call, recording: Recording) -> str:
    """A call's source with the data of its unwritable values, to be searched and never shown."""

    def data(found: re.Match[str]) -> str:
        meaning = recording.names.get(found[0], [""])
        return meaning[1] if meaning[0] == "pickle" else meaning[0]

    return _VALUE.sub(data, call.source)


def _is_written_in(text: str, call: Call) -> bool:
    tree = None if "_value_" in call.source else parse(call.source)
    return tree is not None and all(str(node.value) in text for node in _constants(tree))


def _scrambled_name(meaning: list[str]) -> list[str]:
    if meaning[0] != "secret":
        return meaning
    return ["secret", repr(_scrambled_value(ast.literal_eval(meaning[1])))]


def _scrambled_at(places: Collection[tuple[int, int]], data: bytes) -> bytes:
    characters = list(text := _searched(data))
    for start, end in places:
        characters[start:end] = scrambled(text[start:end])
    return "".join(characters).encode(errors="surrogateescape")


def _searched(data: bytes) -> str:
    return data[:_LARGEST_SEARCHED].decode(errors="surrogateescape")


def _scrambled_module(
    data: bytes, known: Collection[object], shown: str, secrets: Collection[str]
) -> bytes:
    tree = _tree(data)
    for node in _constants(tree):
        text = str(node.value)
        is_shown = re.search(rf"(?<![\w.]){re.escape(text)}(?!\.?\w)", shown)
        is_public = is_shown or (isinstance(node.value, str) and text in known)
        if not is_public or any(secret in text for secret in secrets):
            node.value = _scrambled_value(node.value)
    return ast.unparse(tree).encode(errors="backslashreplace")


def _scrambled_value(value: object) -> str | bytes | int | float:
    if isinstance(value, bytes):
        return bytes(ord(scrambled(chr(byte))) if byte < 128 else byte ^ 1 for byte in value)
    if isinstance(value, int | float):
        digits = re.sub(r"\d", lambda found: _other(found[0]), repr(value))
        return type(value)(digits)
    return scrambled(str(value))


def _tree(data: bytes) -> ast.Module:
    """A fresh tree, which the caller may change. It is empty if the text cannot be parsed."""
    return parse(SourceText.decode(data).text) or ast.Module([], [])


def _constants(tree: ast.AST) -> Iterator[ast.Constant]:
    nodes = (node for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return (node for node in nodes if type(node.value) in (str, bytes, int, float))
