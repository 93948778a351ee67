"""The copy and the limits alone, for Windows and wherever nothing else works."""

from collections.abc import Sequence

from reflexion_sandbox.isolation.base import Backend, Confined, View


class Process(Backend):
    name = "process"
    contained = False

    def confine(self, command: Sequence[str], view: View, home: str, temporary: str) -> Confined:
        return Confined(tuple(command), home, temporary)
