"""Our additions to the protocol, as `docs/lsp.md` describes them."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from lsprotocol import types

Level = Literal["quiet", "info", "warning", "error"]
RunKind = Literal["fix", "run", "verify", "model", "changes"]
Button = Literal[
    "retry", "report", "review", "chooseModel", "allow", "why", "addTests", "portTests", "marks"
]
CloseReason = Literal["applied", "discarded", "retried", "superseded", "stale", "withdrawn"]
ReviewState = Literal["proved", "checking", "leads"]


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
    setting: str | None = None


@dataclass(frozen=True)
class ReviewFile:
    uri: str
    path: str
    before: str | None
    after: str


@dataclass(frozen=True)
class ReviewDoubt:
    kind: str
    text: str
    uri: str | None
    line: int | None


@dataclass(frozen=True)
class ReviewRow:
    number: int
    call: str
    before: str
    after: str
    tested: bool


@dataclass(frozen=True)
class ReviewLead:
    title: str
    diff: str
    doubts: list[ReviewDoubt]
    behaviour: list[ReviewRow]


@dataclass(frozen=True)
class OtherReview:
    id: str
    title: str
    folder: str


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
    state: ReviewState = "proved"
    folder: str = ""
    doubts: list[ReviewDoubt] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    behaviour: list[ReviewRow] = field(default_factory=list)
    behaviour_note: str = ""
    leads: list[ReviewLead] = field(default_factory=list)
    expectations: list[str] = field(default_factory=list)
    actions: list[Button] = field(default_factory=list)
    others: list[OtherReview] = field(default_factory=list)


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
    needed: list[str] = field(default_factory=list)
    undone: bool = False


@dataclass(frozen=True)
class Expected:
    uri: str
    text: str | None
    after: str | None
    encoding: str


@dataclass(frozen=True)
class GuardedEdit:
    """The params of `workspace/applyEdit`, with what each file must hold."""

    label: str
    edit: types.WorkspaceEdit
    expected: list[Expected]


Notification = Running | Ended | Review | ReviewClosed | Applied
