"""Our additions to the protocol, as `docs/lsp.md` describes them."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from lsprotocol import types

Level = Literal["quiet", "info", "warning", "error"]
RunKind = Literal["fix", "run", "verify"]
Button = Literal["retry", "report"]
CloseReason = Literal["applied", "discarded", "retried", "superseded", "stale"]


@dataclass(frozen=True)
class Running:
    method: ClassVar = "reflexion/status"
    id: str
    kind: RunKind
    title: str
    message: str
    active: int
    state: str = "running"


@dataclass(frozen=True)
class Ended:
    method: ClassVar = "reflexion/status"
    id: str
    kind: RunKind
    title: str
    message: str
    active: int
    status: str
    level: Level
    actions: list[Button]
    state: str = "finished"


@dataclass(frozen=True)
class ReviewFile:
    uri: str
    path: str
    before: str | None
    after: str


@dataclass(frozen=True)
class Review:
    method: ClassVar = "reflexion/review"
    id: str
    title: str
    summary: list[str]
    note: str
    warnings: list[str]
    diff: str
    files: list[ReviewFile]


@dataclass(frozen=True)
class ReviewClosed:
    method: ClassVar = "reflexion/reviewClosed"
    id: str
    reason: CloseReason


@dataclass(frozen=True)
class Applied:
    method: ClassVar = "reflexion/applied"
    id: str
    save: list[str]
    unsaved: list[str]
    level: Level
    message: str


@dataclass(frozen=True)
class Expected:
    uri: str
    text: str | None
    after: str
    encoding: str


@dataclass(frozen=True)
class GuardedEdit:
    """The params of `workspace/applyEdit`, with what each file must hold."""

    label: str
    edit: types.WorkspaceEdit
    expected: list[Expected]


Notification = Running | Ended | Review | ReviewClosed | Applied
