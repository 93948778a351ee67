"""One call with what two versions of the code make of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from reflexion_engine.judge.behaviour.variations import Variation
from reflexion_sandbox.behaviour import Call, Result

TIMEOUT = "Timeout"


@dataclass(frozen=True)
class Pair:
    """A call, with its result in each of two versions."""

    variation: Variation
    before: Result
    after: Result
    tested: bool
    """A test makes this very call, by itself or through the project's code."""
    left_out: frozenset[str] = frozenset()
    """The labels of the parts that vary from run to run, or that depend on something private."""

    @property
    def call(self) -> Call:
        return self.variation.call

    @property
    def origin(self) -> Call:
        return self.variation.origin

    @cached_property
    def differing(self) -> tuple[str, ...]:
        """The labels of the parts in which the two differ, in a way that can be shown."""
        before, after = self.before, self.after
        if before.raised or after.raised:
            if self.is_rejected and not self.tested:
                return ()
            return ("",) if before.parts[""] != after.parts[""] else ()
        labels = dict.fromkeys(x for x in (*before.parts, *after.parts) if x not in self.left_out)
        sides = ((label, before.parts.get(label), after.parts.get(label)) for label in labels)
        return tuple(
            label
            for label, old, new in sides
            if not (old and new) or (old[0] != new[0] and old[1] != new[1])
        )

    def confirmed(
        self, befores: Sequence[Result | None], afters: Sequence[Result | None]
    ) -> "Pair | None":
        """The pair, less each part that came out otherwise when the call was made again."""
        unsteady: set[str] = set()
        for first, repeats in ((self.before, befores), (self.after, afters)):
            if not any(repeats):
                return None
            for again in filter(None, repeats):
                if again.raised != first.raised:
                    return None
                labels = {*first.parts, *again.parts}
                unsteady |= {x for x in labels if first.parts.get(x) != again.parts.get(x)}
        if "" in unsteady and (self.before.raised or self.after.raised):
            return None
        return replace(self, left_out=self.left_out | unsteady)

    @property
    def is_rejected(self) -> bool:
        """Whether both versions raise."""
        return bool(self.before.raised and self.after.raised)

    @property
    def newly_raises(self) -> bool:
        return bool(self.after.raised and not self.before.raised)

    @property
    def size(self) -> tuple[bool, int, str]:
        return self.variation.is_odd, len(self.call.source), self.call.source
