import pytest

from tests.support.lsp_client import ResponseError

INVOKED, AUTOMATIC = 1, 2
SUITE = '''\
--- tests/test_shapes.py
import unittest

import pytest

SAMPLE = """
def test_in_a_string():
    pass
"""


@pytest.fixture
def test_data():
    return 1


@pytest.mark.parametrize(
    "n", [1, 2]
)
async def test_decorated(
    n,
):
    def test_inner():
        pass
# a comment at the margin
    text = """
at the margin
"""
    assert n, "last line"


class TestOuter:
    limit = 3

    def test_method(self):
        assert self.limit

    def helper(self):
        return "helped"

    class TestInner:
        def test_deep(self): ...


class Legacy(unittest.TestCase):
    def testCamel(self):
        self.fail(


class Mixin:
    def test_shared(self): ...
--- shapes.py
def test_connection():
    return True
'''
FILE = "tests/test_shapes.py"


UPDATE = "Reflexion: update this test"


def titles(actions):
    return [action["title"] for action in actions if action["title"] != UPDATE]


@pytest.mark.parametrize(
    ("at", "name"),
    [
        ("import unittest", None),
        ("test_in_a_string", None),
        ("def test_data", None),
        ("parametrize", "test_decorated"),
        ("def test_decorated", "test_decorated"),
        ("def test_inner", "test_decorated"),
        ("last line", "test_decorated"),
        ("limit = 3", "TestOuter"),
        ("assert self.limit", "TestOuter::test_method"),
        ("helped", "TestOuter"),
        ("test_deep", "TestOuter::TestInner::test_deep"),
        ("self.fail(", "Legacy::testCamel"),
        ("test_shared", None),
    ],
)
def test_the_action_names_the_test_around_the_line(connect, at, name):
    editor = connect(SUITE)
    editor.open(FILE)
    expected = [f"Reflexion fix: {name}"] if name else []
    assert titles(editor.actions(FILE, at)) == expected
    assert titles(editor.actions(FILE, at, triggerKind=AUTOMATIC)) == expected


def test_the_action_carries_a_command_and_listing_runs_nothing(connect):
    editor = connect()
    action, update = editor.actions("test_calc.py", "def test_add", triggerKind=INVOKED)
    assert (update["title"], update["command"]["command"]) == (UPDATE, "reflexion.updateTests")
    assert update["command"]["arguments"] == action["command"]["arguments"]
    assert action["kind"] == "quickfix"
    assert "edit" not in action
    assert action["command"]["command"] == "reflexion.fix"
    assert editor.received == []
    assert editor.actions("test_calc.py", "def test_add", only=["source.fixAll"]) == []


def test_a_source_file_gets_the_action_only_when_asked(connect):
    editor = connect(SUITE)
    assert editor.actions("shapes.py", 0) == []
    assert editor.actions("shapes.py", 0, triggerKind=AUTOMATIC) == []
    asked = editor.actions("shapes.py", 0, triggerKind=INVOKED)
    assert titles(asked) == ["Reflexion fix: failing tests"]


@pytest.mark.slow
def test_the_action_in_a_source_file_fixes_the_failing_tests(connect):
    editor = connect()
    (action,) = editor.actions("calc.py", 0, triggerKind=INVOKED)
    outcome = editor.start_command(action["command"]).result()
    assert (outcome["status"], outcome["tests"]) == ("fixed", ["test_calc.py::test_add"])


@pytest.mark.parametrize(
    "configuration",
    [
        "--- pytest.ini\n[pytest]\npython_files = check_*.py\npython_functions = should_*\n",
        "--- setup.cfg\n[tool:pytest]\npython_files =\n  check_*.py\npython_functions = should\n",
        "--- pyproject.toml\n[tool.pytest.ini_options]\n"
        'python_files = ["check_*.py"]\npython_functions = "should"\n',
    ],
)
def test_the_project_decides_what_a_test_is_called(connect, configuration):
    editor = connect(f"{configuration}--- check_a.py\ndef should_add(): ...\ndef test_no(): ...\n")
    assert titles(editor.actions("check_a.py", 0)) == ["Reflexion fix: should_add"]
    assert editor.actions("check_a.py", 1) == []


def test_lenses_follow_the_buffer_and_the_setting(connect):
    editor = connect()
    editor.type("test_calc.py", "", "\f\n# \u2028\n")
    lenses = [
        (x["range"]["start"]["line"], x["command"]["title"]) for x in editor.lenses("test_calc.py")
    ]
    assert lenses == [
        (5, "Run test"),
        (5, "Reflexion fix"),
        (10, "Run test"),
        (10, "Reflexion fix"),
    ]
    assert editor.lenses("calc.py") == []

    editor.settings["codeLens"] = False
    editor.notify("workspace/didChangeConfiguration", {"settings": None})
    editor.wait_for("workspace/codeLens/refresh")
    assert editor.lenses("test_calc.py") == []


def test_the_run_lens_marks_the_failing_line_until_the_test_passes(connect):
    editor = connect()
    run = editor.lenses("test_calc.py")[0]["command"]
    assert editor.start_command(run).result()["failed"] == 1
    (failure,) = editor.diagnostics("test_calc.py")
    assert (failure["source"], failure["severity"]) == ("reflexion", 1)
    assert editor.marked_text("test_calc.py", failure) == "assert add(2, 3) == 5"
    assert failure["message"].startswith("test_add failed: assert -1 == 5")
    action, *_ = editor.actions("test_calc.py", "add(2, 3)")
    assert action["diagnostics"] == [failure]

    editor.type("calc.py", "a - b", "a + b")
    assert editor.start_command(run).result()["message"] == "test_add: 1 passed."
    assert editor.diagnostics("test_calc.py") == []


def test_a_failure_offers_to_fix_exactly_its_case(connect):
    editor = connect("""
        --- test_cases.py
        import pytest

        @pytest.mark.parametrize("text", ["fine", "a::b ]#"])
        def test_short(text):
            assert text == "fine"
    """)
    editor.command("run", uri=editor.uri("test_cases.py"))
    case, whole, *_ = editor.actions("test_cases.py", "assert")
    assert whole["title"] == "Reflexion fix: test_short"
    (argument,) = case["command"]["arguments"]
    assert editor.command("run", **argument) == {
        "passed": 0,
        "failed": 1,
        "message": "test_short[a::b ]#]: 1 failed.",
    }


def test_tests_run_on_save_only_by_opt_in(connect):
    editor = connect()
    editor.save("calc.py")
    editor.lenses("test_calc.py")
    assert editor.command("cancel") == {"cancelled": 0}

    editor.settings["runOnSave"] = True
    editor.notify("workspace/didChangeConfiguration", {"settings": None})
    editor.save("calc.py")
    editor.wait_for("textDocument/publishDiagnostics", lambda params: params["diagnostics"])
    assert len(editor.diagnostics("test_calc.py", "failure")) == 1


@pytest.mark.parametrize("argument", [{"uri": 3}, {"line": "4"}, {"line": -1}, {"tests": "a"}, "a"])
def test_an_argument_of_the_wrong_type_is_refused(connect, argument):
    editor = connect()
    with pytest.raises(ResponseError) as refusal:
        editor.start_command({"command": "reflexion.fix", "arguments": [argument]}).result()
    assert refusal.value.code == -32602
    editor.forget_log()


def test_a_malformed_request_still_gets_an_answer(connect):
    editor = connect()
    with pytest.raises(ResponseError, match="malformed"):
        editor.request("textDocument/codeAction", {"textDocument": {}})
    editor.forget_log()


def test_a_document_that_is_no_file_gets_no_action(connect):
    editor = connect()
    place = {"line": 0, "character": 0}
    params = {
        "textDocument": {"uri": "untitled:Untitled-1"},
        "range": {"start": place, "end": place},
    }
    context = {"diagnostics": [], "triggerKind": INVOKED}
    assert editor.request("textDocument/codeAction", params | {"context": context}) == []
    assert editor.command("fix", uri="untitled:Untitled-1")["status"] == "cannot_run"
