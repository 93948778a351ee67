"""A proved patch for one failure, and how far it can be trusted."""

from dataclasses import dataclass, field, replace

from reflexion_engine.code.fingerprint import fingerprint
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.records import Doubt, Lead, Origin, Proposal, Reflection, Verified

_ABOUT_THE_PROOF = ("unchecked", "suite_red", "unexplained")


@dataclass(frozen=True)
class Solution:
    origin: Origin
    verdict: Verified
    note: Reflection | None
    doubts: tuple[Doubt, ...]
    is_guess: bool = False
    """It passes, but nothing and nobody vouches for it."""
    is_reviewed: bool = False
    mends_instead: Evidence | None = None
    """Set if the patch is progress: it misses the targets, and was proved on this failure."""

    @classmethod
    def of(cls, proposal: Proposal, verdict: Verified, attempt: int) -> "Solution":
        note = proposal.note and replace(proposal.note, attempt=attempt)
        doubts = tuple(dict.fromkeys([*map(Doubt.of, proposal.doubts), *verdict.doubts]))
        return cls(proposal.origin, verdict, note, doubts, proposal.is_guess)

    @property
    def patch_doubts(self) -> tuple[Doubt, ...]:
        """The doubts about the patch itself, which a review or another patch could settle."""
        return tuple(doubt for doubt in self.doubts if doubt.kind not in _ABOUT_THE_PROOF)

    @property
    def objection(self) -> Doubt | None:
        return next((doubt for doubt in self.doubts if doubt.kind == "review"), None)

    @property
    def weakness(self) -> tuple[bool, bool, bool, int, bool]:
        """A sort key for solutions. The lowest is the best."""
        return (
            self.is_guess,
            self.objection is not None,
            self.mends_instead is not None,
            len(self.verdict.failing_siblings),
            bool(self.patch_doubts) and not self.is_reviewed,
        )

    def doubted(self, doubt: Doubt) -> "Solution":
        return replace(self, doubts=(*self.doubts, doubt))

    def as_lead(self) -> Lead:
        return Lead(self.verdict.patch, self.origin, self.doubts, self.verdict.behaviour)


@dataclass
class BestSolution:
    """The best solution so far. It outlives a search that a limit cuts short."""

    _offered: dict[str, Solution] = field(default_factory=dict)

    @property
    def ranked(self) -> list[Solution]:
        # Between equals the model's is the better, since search passes tests by coincidence.
        return sorted(self._offered.values(), key=lambda s: (s.weakness, s.origin != "model"))

    @property
    def value(self) -> Solution | None:
        return next(iter(self.ranked), None)

    def offer(self, solution: Solution) -> None:
        """Adds a solution. It replaces an earlier one with the same patch, as after a review."""
        self._offered[fingerprint(solution.verdict.patch)] = solution
