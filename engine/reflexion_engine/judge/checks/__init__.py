"""The checks on a patch of ours, the cheap ones first. A new check is a function and an entry."""

from reflexion_engine.judge.checks.alone import check_not_only_alone
from reflexion_engine.judge.checks.imports import check_imports
from reflexion_engine.judge.checks.luck import check_luck
from reflexion_engine.judge.checks.ported import (
    check_only_inputs_change,
    check_port_is_needed,
    check_port_text,
)
from reflexion_engine.judge.checks.reach import hold_back_tests
from reflexion_engine.judge.checks.seeds import check_seeds
from reflexion_engine.judge.checks.suite import (
    check_documentation,
    check_regressions,
    run_suite,
    try_catchers,
)
from reflexion_engine.judge.checks.targets import check_targets, with_behaviour
from reflexion_engine.judge.checks.text import check_guards, check_scope, check_syntax
from reflexion_engine.judge.edits import SourceAndTests
from reflexion_engine.judge.marked import check_marks
from reflexion_engine.judge.trial import Policy

SUITE_AGREES = (try_catchers, run_suite, check_regressions)
FIXING = Policy(
    reading=(check_scope, check_syntax, check_guards),
    running=(
        check_targets,
        check_marks,
        check_imports,
        check_luck,
        hold_back_tests,
        with_behaviour(*SUITE_AGREES, check_not_only_alone, check_documentation, check_seeds),
    ),
)
PORTING = Policy(
    reading=(*FIXING.reading, check_port_text),
    running=(*FIXING.running, check_port_is_needed),
    edits=SourceAndTests(),
)
REWRITING_INPUTS = Policy(
    reading=(*FIXING.reading, check_only_inputs_change),
    running=FIXING.running,
    edits=SourceAndTests(),
)
"""For a port that no run can tell from a dodge, and that can therefore only be a lead."""
