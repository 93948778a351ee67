"""What a reply asks for, before it is matched with any file. Lines have no endings."""

from dataclasses import dataclass

from reflexion_engine.records import Fault


@dataclass(frozen=True)
class Replacement:
    """One edit: a SEARCH/REPLACE block, or a hunk of a diff."""

    path: str | None
    old: tuple[str, ...]
    new: tuple[str, ...]
    line: int | None = None
    """Where a diff says that `old` starts."""
    from_diff: bool = False
    creates: bool = False
    final_newline: bool | None = None
    """Set if a diff changes whether the file ends with one."""


@dataclass(frozen=True)
class Listing:
    """Code in a fence: definitions, a whole file, or a mere quotation."""

    path: str | None
    lines: tuple[str, ...]
    language: str = ""


class BadReply(Exception):
    """The reply cannot be applied. The message tells the model what to do instead."""

    def __init__(self, reason: str, fault: Fault = "bad_edit") -> None:
        super().__init__(reason)
        self.fault = fault
