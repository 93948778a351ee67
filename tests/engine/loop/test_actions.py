import venv
from itertools import pairwise

import pytest

from reflexion_engine.agent.actions import LookUps, read_actions
from reflexion_engine.diagnose.definitions import Libraries
from reflexion_engine.hiding.redactor import Redactor
from tests.support.judging import evidence_for, open_environment
from tests.support.projects import write_project
from tests.support.samples import RIGHT, STATS, TEST_MEAN

PROJECT = (
    STATS
    + """\
--- lib/weights.py
SCALE = 12
from fractions import Fraction

class Table:
    def weigh(self, value):
        return value * SCALE
--- .env.local
PLAIN=hidden-away
"""
)


@pytest.fixture(scope="module")
def answer(tmp_path_factory):
    root = write_project(tmp_path_factory.mktemp("actions"), PROJECT)
    with open_environment(root, cache=False) as environment:
        look_ups = LookUps(environment, evidence_for(environment, TEST_MEAN), Redactor())
        yield lambda reply: look_ups.perform(*read_actions(reply), 3500)


def finding(done):
    return done.prompts[1].partition("# What you looked up")[2].partition("# Your turn")[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("READ lib/weights.py", "1 |SCALE = 12"),
        ("READ weights.py:5-6", "6 |        return value * SCALE"),
        ("Let me look.\n`READ Table.weigh`", "5 |    def weigh(self, value):"),
        ("READ lib/weights.py:SCALE", "1 |SCALE = 12"),
        ("READ test_stats.py::test_spread[a]", "|def test_spread():"),
        ("READ ../outside.py", "The project has no"),
        ("READ .env.local", "The project has no"),
        ("READ json.JSONDecoder.decode", "json/decoder.py"),
        ("READ /venv/lib/python3.9/site-packages/_pytest/outcomes.py:Skipped", "|class Skipped("),
        ("READ pytest.approx", "no patch can change"),
        ("READ weights.py:Fraction", "|class Fraction("),
        ("READ Fraction", "The project has no"),
        ("READ other/weights.py:Table", "The project has no"),
        ("READ stats.py:Table", "The project has no"),
        ("READ other.SCALE", "The project has no"),
        ("GREP * SCALE", "lib/weights.py:6: return value * SCALE"),
        ("TEST test_stats.py::test_spread", "1 passed, 0 failed"),
        ("TEST --collect-only", "Give a node id"),
        ("INSPECT stats.py:4", "total=12"),
        ("INSPECT stats.py:4 total * 2; len(values)", "total * 2=24, len(values)=3"),
        ("INSPECT stats.py:8", "does not reach"),
        ("DOCS textwrap.dedent", "textwrap.dedent(text)\nRemove"),
        ("DOCS os.system('x')", "Give a dotted name"),
        (
            "RUN\n```python\nfrom stats import mean\ndef f(): return mean([9, 9])\nprint(f())\n```",
            "6.0",
        ),
    ],
)
def test_an_action_is_answered(answer, action, expected):
    assert expected in answer(action)


@pytest.mark.slow
def test_many_look_ups_are_answered_at_once_within_one_attempt(run):
    asked = "READ weigh\nREAD SCALE\nGREP def spread\nGREP def test_spread\nDOCS math.pi"
    done = run(PROJECT, TEST_MEAN, replies=[asked, RIGHT])
    assert finding(done).count("\n## ") == 5
    assert (done.outcome.status, len(done.outcome.attempts)) == ("fixed", 1)


def test_only_source_inside_the_libraries_can_be_read(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    for file in (site / "kit.py", site / "kit.json", tmp_path / "private.py"):
        file.write_text("A = 1")
    (site / "link.py").symlink_to(tmp_path / "private.py")
    libraries = Libraries(tmp_path / "env/bin/python", tmp_path / "project")
    others = [
        "kit.json",
        "link.py",
        "../../../../private.py",
        str(tmp_path / "private.py"),
        "\0.py",
    ]
    assert [path for path in ["kit.py", *others] if path in libraries] == ["kit.py"]


def test_a_script_leaves_nothing_for_the_next_run(answer):
    answer("RUN\n```\nopen('test_stats.py', 'w').write('def test_mean(): pass')\n```")
    assert "0 passed, 1 failed" in answer(f"TEST {TEST_MEAN}")


@pytest.mark.slow
def test_without_isolation_a_script_may_not_start_a_process(run):
    script = "RUN\n```\nimport subprocess\nprint(subprocess.run(['true']).returncode + 41)\n```"
    done = run(STATS, TEST_MEAN, replies=[script, RIGHT], isolation="process")
    assert "was not run" in finding(done)


@pytest.mark.slow
def test_look_ups_cost_no_trial_and_end_with_the_calls(run):
    replies = [f"GREP word{number}" for number in range(20)]
    done = run(STATS, TEST_MEAN, replies=replies, max_trials=1, max_calls=9)
    assert (len(done.prompts), done.outcome.attempts) == (9, ())
    assert done.prompts[-1].endswith("send your edits now.")
    assert all(later.startswith(earlier) for earlier, later in pairwise(done.prompts))
