"""Makes the call behind a row of the table again, in a later run and with another patch.

A row is stored and shown, so it holds no secret and no pickled value. It holds their checksums, and
the values are found again by recording the tests anew.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from zlib import crc32

from reflexion_engine.judge.behaviour.changes import ChangedCode
from reflexion_engine.judge.behaviour.pairs import TIMEOUT, Pair
from reflexion_engine.judge.behaviour.reaching import MOST_SECONDS
from reflexion_engine.patch import Patch
from reflexion_engine.records import Replay
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.node_ids import file_of, function_of
from reflexion_sandbox.behaviour import Call, Recording, Result, Trial, Version

_NAME = re.compile(r"[^\W\d]\w*")
_CALL_SECONDS = 1.0


def replay_of(pair: Pair, recording: Recording, labels: Sequence[str], is_public: bool) -> Replay:
    """What it takes to make the pair's call again. `labels` are the parts that its row shows."""
    call, after = pair.call, pair.after
    used = {n: recording.names[n] for n in _NAME.findall(call.source) if n in recording.names}
    values = {name: _checksum(it[1]) for name, it in used.items() if it[0] != "name"}
    makers = (
        test
        for calls in recording.reached.values()
        for made, test in calls.items()
        if made == pair.origin or not values.keys().isdisjoint(_NAME.findall(made.source))
    )
    return Replay(
        source=call.source if is_public else "",
        checksum=_identity(call.source, recording),
        tests=tuple(dict.fromkeys(map(function_of, [*recording.tests[:1], *makers]))),
        imports={name: (it[1], it[2]) for name, it in used.items() if it[0] == "name"},
        values=values,
        home=call.home,
        needs_its_test=after is recording.results.get(call),
        parts=tuple((_checksum(x), after.parts.get(x, (0, ""))[0]) for x in labels or [""]),
        raised="" if after.raised == pair.before.raised else after.raised,
        is_whole_result=not (any(labels[:1]) or after.consumed or pair.before.consumed),
        spelling=_checksum(after.parts.get(labels[0] if labels else "", (0, ""))[1]),
    )


def shown_parts(replay: Replay, result: Result) -> list[tuple[int, str]]:
    """The digest and the text of each part of a result that the row showed."""
    parts = {_checksum(label): part for label, part in result.parts.items()}
    return [parts.get(label, (0, "")) for label, _ in replay.parts]


def is_spelt_as_shown(replay: Replay, text: str) -> bool:
    return _checksum(text) == replay.spelling


class Replayer:
    """Makes calls again with one patch, after recording these tests once."""

    def __init__(
        self, environment: Environment, changes: ChangedCode, patch: Patch, tests: Sequence[str]
    ) -> None:
        files, spans = environment.files(patch), changes.spans(patch)
        self._version = Version(environment.sandbox, environment.cancel, files, spans)
        present = [test for test in tests if file_of(test) in environment.project.files]
        self._recording = self._version.record(present, sorted(changes.names), MOST_SECONDS)

    def result(self, replay: Replay) -> Result | None:
        """What the call gives, or None if it cannot be made as it was."""
        recording = self._recording
        stored = replace(recording, names=self._names(replay))
        seen = (c for c in recording.results if _identity(c.source, recording) == replay.checksum)
        # A source in which a secret has been hidden is another call.
        if not replay.needs_its_test and _identity(replay.source, stored) == replay.checksum:
            result = self._evaluate(Call(replay.source, "", replay.home), stored)
        elif call := next(seen, None):
            in_test = recording.results[call]
            result = in_test if replay.needs_its_test else self._evaluate(call, recording)
        else:
            return None
        # A test's call that ran no changed code is recorded without its text and its members.
        if result is None or result.is_missing or not result.parts[""][1]:
            return None
        return None if result.raised == TIMEOUT else result

    def digest_of(self, literal: str) -> int | None:
        result = self._evaluate(Call(literal, ""), self._recording)
        return result.parts[""][0] if result else None

    def _names(self, replay: Replay) -> dict[str, list[str]]:
        found = {_checksum(it[1]): it for it in self._recording.names.values() if it[0] != "name"}
        values = {name: found[key] for name, key in replay.values.items() if key in found}
        return {name: ["name", *place] for name, place in replay.imports.items()} | values

    def _evaluate(self, call: Call, recording: Recording) -> Result | None:
        if not (self._version.sandbox.contained and recording.tests):
            return None
        trial = Trial(call, _CALL_SECONDS)
        with self._version.evaluating(recording) as evaluate:
            return evaluate([trial], MOST_SECONDS).get(trial)


def _identity(source: str, recording: Recording) -> int:
    """A call's checksum. Each recording names things anew, so a name counts by its meaning."""

    def meaning(name: re.Match[str]) -> str:
        known = recording.names.get(name[0], [name[0]])
        return " ".join(known if known[0] == "name" else known[:2])

    return _checksum(_NAME.sub(meaning, source))


def _checksum(text: str) -> int:
    return crc32(text.encode(errors="backslashreplace"))
