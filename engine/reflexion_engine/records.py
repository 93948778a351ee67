"""The engine's vocabulary. Paths are relative to the root, and lines start at 1."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from reflexion_engine.findings import Finding, Remedy
from reflexion_engine.patch import Patch
from reflexion_sandbox.report import TestResult

Status = Literal[
    "fixed",
    "gave_up",
    "cannot_run",
    "nothing_to_fix",
    "partial",
    "cancelled",
    "updated",
    "verified",
    "rejected",
    "inconclusive",
    "nothing_to_verify",
    "added",
    "nothing_to_add",
    "explained",
]
Origin = Literal["rule", "search", "model"]
Fault = Literal[
    "no_edit", "bad_edit", "syntax", "refused", "repeated", "still_failing", "regression", "review"
]
DoubtKind = Literal[
    "unchecked",
    "suite_red",
    "fits_the_test",
    "silenced",
    "unsafe_call",
    "data_file",
    "generated_file",
    "new_exception",
    "constant_result",
    "dead_branch",
    "wide_change",
    "rivals",
    "undoes_edit",
    "review",
    "unreviewed",
    "unexplained",
    "changed_expectation",
    "weakened_test",
    "removed_test",
    "idle_test",
    "untested_lines",
    "test_setup",
    "regression",
    "survivor",
    "other",
]
CauseKind = Literal[
    "commit",
    "uncommitted",
    "polluted",
    "needs_earlier_test",
    "hash_seed",
    "chance",
    "dependency",
    "sandbox",
]


@dataclass(frozen=True, eq=False, repr=False)
class Doubt(str):
    """What stands against a patch or its proof. As a string, it is its text."""

    kind: DoubtKind
    text: Finding | str
    file: str | None = None
    line: int | None = None
    test: str | None = None
    """The failing test, if the doubt is that it fails."""

    def __new__(cls, kind: DoubtKind, text: str, *place: object, **named: object) -> Self:
        return super().__new__(cls, text)

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.kind, self.text

    @property
    def remedies(self) -> tuple[Remedy, ...]:
        return Finding.of(self.text).remedies

    @classmethod
    def of(cls, doubt: str) -> "Doubt":
        """A doubt from a doubt or from plain text, which callers and saved runs may give."""
        return doubt if isinstance(doubt, Doubt) else cls("other", doubt)


@dataclass(frozen=True)
class Replay:
    """What it takes to make a row's call again, and to know its result. It holds no secret."""

    source: str
    """Empty if it holds a secret. The call is then found among those that `tests` make."""
    checksum: int
    tests: tuple[str, ...]
    imports: Mapping[str, tuple[str, str]]
    """For each name in the source, its module and its name there, if any."""
    values: Mapping[str, int]
    """For each name that stands for a value with no source, the value's checksum."""
    home: str
    needs_its_test: bool
    parts: tuple[tuple[int, int], ...]
    """For each part of the result that the row shows, the checksums of its label and its value."""
    raised: str
    """The exception, if the old code did not raise it too."""
    is_whole_result: bool
    """Whether the row starts with the result itself, and not with a member or an effect."""
    spelling: int = 0
    """The checksum of the first part's text, which tells `2` from `2.0`."""


@dataclass(frozen=True)
class ChangedCall:
    """One row of the behaviour table: a call on which the old and the new code differ."""

    call: str
    before: str
    after: str
    """Each side is a repr, or the exception."""
    tested: bool = False
    """Whether a test makes this call."""
    replay: Replay | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class RightResult:
    """What a call should give, as the user typed it."""

    kind: Literal["literal", "text", "exception"]
    text: str
    """A literal's source; a string, or the repr of a value; or an exception's name."""

    @property
    def literal(self) -> str:
        return repr(self.text) if self.kind == "text" else self.text


@dataclass(frozen=True)
class MarkedResult:
    """A row whose new result the user says is wrong."""

    row: ChangedCall
    right: RightResult | None = None
    tests: tuple[str, ...] = ()
    """The failing tests for which it was marked. Empty means any."""

    def __str__(self) -> str:
        if self.right is None:
            return f"`{self.row.call}` must not give `{self.row.after}`."
        verb = "raise" if self.right.kind == "exception" else "give"
        return f"`{self.row.call}` must {verb} `{self.right.text}`, not `{self.row.after}`."


MOST_SURVIVORS = 3
"""How many a verdict shows."""


@dataclass(frozen=True)
class Survivor:
    """A fault in a changed line that no test would notice."""

    file: str
    line: int
    original: str
    mutant: str
    """The code as it is written, and with the fault. A dropped statement leaves `pass`."""
    call: str | None = None
    result: str | None = None
    mutant_result: str | None = None
    """A call that tells the two apart, and what each gives, if one was found."""

    @property
    def text(self) -> str:
        original, mutant = (" ".join(code.split()) for code in (self.original, self.mutant))
        fault = f"with `{mutant}` for `{original}`" if mutant != "pass" else f"without `{original}`"
        if self.call is None:
            return f"No test fails {fault}."
        results = f"{self.call} gives {self.result}; {fault} it would give {self.mutant_result}"
        return f"{results}, and no test notices."


@dataclass(frozen=True)
class Cause:
    """Why a test fails, as an experiment proved it."""

    kind: CauseKind
    text: str
    file: str | None = None
    line: int | None = None
    tests: tuple[str, ...] = ()
    """The earlier tests that pollute the failing one, or that it needs."""
    commit: str | None = None
    seed: int | None = None
    command: str | None = None
    """What the user can run to see it."""
    failing: str = ""
    """The test whose failure it explains."""
    diff: str | None = None
    """The hunks of `file` that broke the test."""


@dataclass(frozen=True)
class Expectation:
    """One part of a test, or of its data, as it is written before and after an update."""

    file: str
    line: int
    old: str
    new: str


@dataclass(frozen=True)
class Task:
    root: Path
    tests: tuple[str, ...] = ()
    """Node ids, files or folders. Empty means the project's failing tests."""
    buffers: Mapping[str, str] = field(default_factory=dict)
    """Editor text by path, which stands in for the file on disk."""
    hint: str = ""
    fresh: bool = False
    """A retry: earlier replies are not replayed from the cache."""
    discarded: tuple[Patch, ...] = ()
    """Patches that the user turned down, which are not offered again."""
    proposal: "Proposal | None" = None
    """Verify this patch, made against today's text, instead of looking for one."""
    base: str | None = None
    """For verify: compare with the merge base of this revision and HEAD."""
    diff: bytes | None = None
    """For verify: judge this diff, applied to a copy."""
    traceback: str | None = None
    """For fix: the text of a crash, for which a test is written first."""
    staged: bool = False
    """For verify: judge what `git commit` would record."""
    project: str = "."
    """For verify: the folder whose suite and settings judge, where the root holds others too."""
    with_tests: bool = False
    """For fix: the patch may also port tests, but not change what they expect."""
    survivor: tuple[str, int] | None = None
    """For add_tests: the one file and line to write tests for, instead of every changed line."""
    marks: tuple[MarkedResult, ...] = ()
    """For fix: results that no patch may give."""


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = None
    """In USD. None if there was no call, or a call's price is unknown."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: "Usage") -> "Usage":
        costs = [usage.cost for usage in (self, other) if usage.calls]
        known = [cost for cost in costs if cost is not None]
        return Usage(
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            sum(known) if costs and len(known) == len(costs) else None,
        )


@dataclass(frozen=True)
class Suspect:
    file: str
    function: str
    """Dotted, or `<module>` for code outside any function."""
    line: int
    """Its most suspicious line."""
    score: float = 0.0


@dataclass(frozen=True)
class Reflection:
    file: str
    line: int
    text: str
    """Short enough to read inline. The parts below are the whole note, where there is more."""
    kind: Literal["tactical", "strategic", "fix", "diagnosis"] = "tactical"
    attempt: int = 0
    """The number of the attempt that it is about, or 0."""
    direct_cause: str = ""
    root_cause: str = ""
    lesson: str = ""
    next_step: str = ""


@dataclass(frozen=True)
class Proposal:
    """A patch that is yet to be judged."""

    patch: Patch
    origin: Origin
    note: Reflection | None = None
    """What was wrong, to be shown if the patch is accepted."""
    doubts: tuple[str, ...] = ()
    """Each a `Doubt`, or plain text for the kind `other`."""
    is_guess: bool = False
    """It passes, but the evidence does not single it out. At best it becomes a lead."""


@dataclass(frozen=True)
class Verification:
    checked: int = 0
    total: int = 0
    already_failing: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    newly_passing: tuple[str, ...] = ()
    """Tests marked xfail that pass with the patch."""
    unchecked: tuple[str, ...] = ()
    """Tests about which nothing is known: not run, or kept from running as they do for the user."""
    regressions: tuple[str, ...] = ()
    data_files: tuple[str, ...] = field(default=(), compare=False)
    """The project's files, other than Python, that the confirming run read."""
    silenced: tuple[str, ...] = ()
    new_tests: tuple[str, ...] = ()
    may_be_broken: tuple[str, ...] = ()
    """Red tests that the change may have caused, although the old code does not prove it."""


@dataclass(frozen=True)
class Verified:
    patch: Patch
    """What was proved, which may be less than what was proposed."""
    verification: Verification
    doubts: tuple[Doubt, ...] = ()
    """Reasons to suspect the patch. They call for a review, and the user sees them."""
    remarks: tuple[Finding | str, ...] = ()
    """Other things that the user should know, which are not held against the patch."""
    failing_siblings: tuple[str, ...] = ()
    uncovered: tuple[TestResult, ...] = ()
    """Tests that could not be collected before, and now run and fail."""
    behaviour: tuple[ChangedCall, ...] = ()
    behaviour_note: str = ""
    """Why the table is empty or partial, if it is."""


@dataclass(frozen=True)
class Rejected:
    fault: Fault
    reason: str
    """Written for the actor and the user alike."""
    failures: tuple[TestResult, ...] = ()
    """The tests that failed, with the line numbers of the patched text."""


Verdict = Verified | Rejected


@dataclass(frozen=True)
class Attempt:
    number: int
    origin: Origin
    patch: Patch
    verdict: Verdict
    usage: Usage = Usage()


@dataclass(frozen=True)
class Lead:
    """A patch that may help, but is not vouched for. It is never applied."""

    patch: Patch
    origin: Origin
    doubts: tuple[Doubt, ...] = ()
    behaviour: tuple[ChangedCall, ...] = ()


@dataclass(frozen=True)
class Outcome:
    status: Status
    reason: Finding | str | None = None
    tests: tuple[str, ...] = ()
    patch: Patch = field(default_factory=Patch)
    origin: Origin | None = None
    remaining: tuple[str, ...] = ()
    warnings: tuple[Finding | str, ...] = ()
    isolation: str | None = None
    verification: Verification = Verification()
    suspects: tuple[Suspect, ...] = ()
    reflections: tuple[Reflection, ...] = ()
    usage: Usage = Usage()
    attempts: tuple[Attempt, ...] = ()
    failures: tuple[TestResult, ...] = ()
    """How the targets failed before any patch."""
    run_id: str = ""
    needs_consent: bool = False
    """The model was not asked because only `process` isolation works and was not chosen."""
    doubts: tuple[Doubt, ...] = ()
    """Reasons to suspect the patch or its proof. Each text is also in `warnings`."""
    behaviour: tuple[ChangedCall, ...] = ()
    behaviour_note: str = ""
    leads: tuple[Lead, ...] = ()
    objections: tuple[Doubt, ...] = ()
    """Why verify rejects, each with its place."""
    unknowns: tuple[Doubt, ...] = ()
    """Why verify cannot vouch for the change, each with its cure."""
    expectations: tuple[Expectation, ...] = ()
    """For update_tests and add_tests: what the patch makes the tests expect."""
    survivors: tuple[Survivor, ...] = ()
    survivors_note: str = ""
    """How many mutants were tried and noticed, or why none was tried."""
    causes: tuple[Cause, ...] = ()
