"""What the change did to the tests that were there, as the old tests and canaries show it."""

from dataclasses import dataclass, field

from reflexion_engine.judge.change.complaints import Complaint
from reflexion_engine.judge.change.giving_way import GivingWay
from reflexion_engine.judge.change.harness import Harness
from reflexion_engine.judge.change.lost_checks import LostChecks
from reflexion_engine.judge.change.lost_tests import stopped_by_the_source
from reflexion_engine.judge.change.new_tests import hollow_tests, spots_in_new_tests
from reflexion_engine.judge.change.old_tests import OldTests
from reflexion_engine.judge.change.planting import run_with_canaries
from reflexion_engine.records import Doubt
from reflexion_engine.workspace.node_ids import function_of


@dataclass
class Tampering:
    """The findings on a change's tests, one for each test."""

    complaints: list[Complaint] = field(default_factory=list)
    """Those of the kind `silenced` reject the change."""
    objections: list[Doubt] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)

    def add(self, old_tests: OldTests) -> None:
        """Adds what these old tests show, unless the test has a complaint already."""
        giving_way, lost_checks = GivingWay(old_tests), LostChecks(old_tests)
        spots = spots_in_new_tests(old_tests) | lost_checks.spots | giving_way.spots
        harness = Harness(old_tests, set(spots))
        with_canaries = run_with_canaries(old_tests.new_runs, spots | harness.spots)
        # One test can hold only one set of canaries at a time.
        others = {
            name: each for name, each in lost_checks.spots.items() if name in giving_way.spots
        }
        disarmed = lost_checks.disarmed(
            with_canaries, run_with_canaries(old_tests.new_runs, others)
        )
        found = [*giving_way.complaints(with_canaries, disarmed), *stopped_by_the_source(old_tests)]
        self.objections = self.objections or list(harness.objections(with_canaries))
        if not self.objections:
            found += (*lost_checks.complaints(disarmed), *hollow_tests(old_tests, with_canaries))
        spoken_of = {function_of(complaint.test) for complaint in self.complaints}
        self.complaints += (each for each in found if function_of(each.test) not in spoken_of)
        self.doubts = self.doubts or list(harness.doubts())
