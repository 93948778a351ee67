import re
from pathlib import Path

import pytest

from reflexion_engine.records import Expectation, Proposal
from reflexion_engine.run import fix, update_tests
from tests.support.programs import TOOLS, missing

FORMS = Path(__file__).with_name("stale_forms.txt").read_text(encoding="utf-8")
CHANGES = (
    ('f"Hello {name}"', 'f"Hello, {name}!"'),
    ("{name}\\nBye", "{name},\\n\\nBye"),
    ('ValueError("no name")', 'ValueError(f"name ({name}) is missing")'),
    ('1 / 3, "tone": Tone.WARM, "tags": ["a", "b"]', '2 / 3, "tone": Tone.COLD, "tags": [*"abc"]'),
    ('"1.5"), "size": Size(1, 2)', '"1.75"), "size": Size(1, 3)'),
)
GREET = 'def greet(name):\n    return f"Hello {name}"\n'
ASSERTION = '    assert greet("Ada") == "Hello Ada"'
ONE_TEST = f"from words import greet\n\n\ndef test_greet():\n{ASSERTION}\n"
SMALL = {"words.py": GREET, "test_words.py": ONE_TEST}


def forms(side, newline):
    """`«old|new»` marks what an update changes."""
    text = re.sub(r"«([^|»]*)\|([^»]*)»", lambda match: match[side], FORMS)
    _, *parts = re.split(r"(?m)^=== (.*)\n", text)
    files = zip(parts[::2], parts[1::2], strict=True)
    return {path: content.replace("\n", newline).encode() for path, content in files}


def edit(old, new, path="test_words.py"):
    return f"{path}\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


@pytest.mark.slow
@pytest.mark.parametrize("newline", ["\n", pytest.param("\r\n", marks=pytest.mark.slow)])
def test_every_form_gets_its_new_value_and_keeps_its_layout(run, stale, newline):
    outcome = run(update_tests, stale(forms(1, newline), *CHANGES))

    assert (outcome.status, outcome.warnings) == ("updated", ()), outcome.reason
    wanted = forms(2, newline)
    for old, new in CHANGES:
        wanted["words.py"] = wanted["words.py"].replace(old.encode(), new.encode())
    del wanted["pytest.ini"], wanted["tests/helpers.py"]
    for path, content in wanted.items():
        assert outcome.patch.get(path).after == content.decode()
    assert Expectation("tests/test_words.py", 22, "6", "8") in outcome.expectations
    assert [getattr(it.verdict, "reason", None) for it in outcome.attempts] == [None]


@pytest.mark.slow
def test_what_must_not_be_recorded_is_left_with_its_reason(run, stale):
    values = {
        "chance": ("uuid.uuid4().hex", "differs from run to run"),
        "order": ('list({"ab", "cd", "ef", "gh", "ij"})', "differs from run to run"),
        "today": ("str(datetime.date.today())", "another day"),
        "secret": ('"Bearer " + TOKEN', "secret"),
        "crash": ("missing", "`reflexion fix`"),
        "also_input": ('"other"', "by itself"),
        "fine": ('"new"', None),
    }
    source = 'import datetime, uuid\nTOKEN = "q8Zr2LmXw9Kd" + ""\nAPI_TOKEN = "q8Zr2LmXw9Kd"\n'
    source += "".join(f"def {name}(x):\n    return x  # {name}\n" for name in values)
    tests = "import words\n" + "".join(
        f'def test_{name}():\n    assert words.{name}("old") == "old"\n' for name in values
    )
    tests = tests.replace(
        'assert words.also_input("old") == "old"', 'x = "old"; assert words.also_input(x) == x'
    )
    changes = [(f"x  # {name}", value) for name, (value, _) in values.items()]

    outcome = run(update_tests, stale({"words.py": source, "test_words.py": tests}, *changes))

    assert outcome.status == "partial"
    assert [(it.old, it.new) for it in outcome.expectations] == [('"old"', '"new"')]
    for name, (_, words) in list(values.items())[:-1]:
        (said,) = [it for it in (outcome.reason, *outcome.warnings) if f"test_{name} " in it]
        assert words in said


@pytest.mark.slow
def test_a_model_sees_the_diff_and_may_not_weaken_dodge_or_touch_the_source(run, stale):
    root = stale(SMALL, ("greet(name)", "greet(name, language)"))
    replies = [
        edit("def greet(name, language):", "def greet(name, language=None):", "words.py"),
        edit(ASSERTION, '    assert "Ada" in greet("Ada", "en")'),
        edit(ASSERTION, '    assert greet("Ada", "en") == "Hello Ada"'),
    ]

    outcome = run(update_tests, root, replies)

    assert (outcome.status, outcome.doubts) == ("updated", ())
    assert [
        "read-only" in outcome.attempts[0].verdict.reason,
        "weaker" in outcome.attempts[1].verdict.reason,
    ] == [True, True]
    assert "+def greet(name, language):" in run.prompts[0]
    assert "stale test" in run.prompts[0]
    again = run(update_tests, root, tests=outcome.tests, proposal=Proposal(outcome.patch, "model"))
    assert (again.status, again.patch) == ("updated", outcome.patch)


@pytest.mark.slow
def test_an_update_that_passes_on_the_old_code_too_is_refused(run, stale):
    root = stale(SMALL, ('"Hello {name}"', '"Hello {name * 2}"'))
    tests = ONE_TEST.replace('== "Hello Ada"', '== f"Hello {NAME}"') + 'NAME = "Ada"\n'
    (root / "test_words.py").write_text(tests)
    dodge = edit('    assert greet("Ada") == f"Hello {NAME}"', '    assert greet("") == "Hello "')

    outcome = run(update_tests, root, [dodge], {"max_trials": 1})

    assert outcome.status == "gave_up"
    assert "also passes on the old code" in outcome.attempts[0].verdict.reason


@pytest.mark.slow
def test_a_switch_that_the_code_no_longer_reads_is_not_recorded_over(run, stale):
    words = (
        "LOUD = False\n\ndef greet(name, loud=False):\n    return name.upper() if LOUD else name\n"
    )
    test = "import words\n\ndef test_loud():\n    words.LOUD = True\n"
    test += "    assert words.greet('Ada') == 'ADA'\n"
    root = stale({"words.py": words, "test_words.py": test}, ("if LOUD", "if loud"))

    outcome = run(update_tests, root)

    assert outcome.status == "gave_up"
    assert "still sets `LOUD`" in outcome.attempts[0].verdict.reason


@pytest.mark.slow
def test_a_value_that_no_change_explains_is_doubted(run, stale):
    root = stale(SMALL | {"words.py": GREET.replace("Hello", "Hi")})

    outcome = run(update_tests, root, settings={"strict": True})

    assert outcome.status == "gave_up"
    assert [doubt.kind for doubt in outcome.leads[0].doubts] == ["unexplained"]


@pytest.mark.slow
def test_uncommitted_work_explains_a_value_even_if_it_has_moved_the_code(run, stale):
    root = stale(SMALL, ("from words", "from phrases"), path="test_words.py")
    (root / "words.py").unlink()
    (root / "phrases.py").write_text(GREET.replace("Hello", "Hi"))
    moved = run(update_tests, root)

    (root / "words.py").write_text(GREET)
    (root / "test_words.py").write_text(ONE_TEST.replace("Hello", "Good day"))
    only_wished_for = run(update_tests, root)

    assert (moved.status, moved.doubts) == ("updated", ())
    assert [doubt.kind for doubt in only_wished_for.doubts] == ["unexplained"]


@pytest.mark.slow
def test_a_value_that_becomes_empty_is_doubted(run, stale):
    outcome = run(update_tests, stale(SMALL, ('f"Hello {name}"', '""')))

    assert outcome.status == "updated" and "fail in silence" in outcome.doubts[0]


@pytest.mark.slow
def test_a_flag_that_is_compared_by_identity_is_updated(run, stale):
    tests = ONE_TEST.replace('== "Hello Ada"', "is True")
    files = {"words.py": GREET.replace('f"Hello {name}"', "True"), "test_words.py": tests}

    outcome = run(update_tests, stale(files, ("True", "False")))

    assert [(it.old, it.new) for it in outcome.expectations] == [("True", "False")]


@pytest.mark.slow
def test_fix_leaves_the_test_alone_and_names_this_job(run, stale):
    root = stale(SMALL, ('"Hello {name}"', '"Good day to you, {name.upper()}"'))

    outcome = run(fix, root, settings={"search_seconds": 0.1})

    assert not outcome.patch.get("test_words.py")
    assert any("`reflexion update-tests`" in warning for warning in outcome.warnings)


@pytest.mark.slow
@pytest.mark.parametrize("ci", ["", "true"], ids=["at a desk", "in CI"])
def test_snapshots_are_updated_by_their_own_tools(run, stale, monkeypatch, ci):
    python = TOOLS / "snapshots/bin/python"
    if not python.exists():
        missing("there is no Python with syrupy and inline-snapshot")
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    monkeypatch.setenv("CI", ci)
    stored = "# serializer version: 1\n# name: test_file\n  'Hello Ada'\n# ---\n"
    stored += "# name: test_file[other mode]\n  2\n# ---\n"
    stored += "# name: test_other\n  1\n# ---\n"
    tests = (
        "import inline_snapshot\nfrom words import greet\n\n\n"
        'def test_file(snapshot):\n    assert greet("Ada") == snapshot\n\n\n'
        "def test_other(snapshot):\n    assert snapshot == 1\n\n\n"
        'def test_inline():\n    assert greet("Bo") == inline_snapshot.snapshot("Hello Bo")\n'
    )
    files = SMALL | {"test_words.py": tests, "__snapshots__/test_words.ambr": stored}
    files["pytest.ini"] = "[pytest]\naddopts = --snapshot-warn-unused\n"

    outcome = run(update_tests, stale(files, ("Hello", "Hi")), settings={"python": str(python)})

    assert outcome.status == "updated", outcome.reason
    assert [c.after for c in outcome.patch.changes] == [
        text.replace("Hello", "Hi") for text in (stored, tests)
    ]
