"""Several runs, folders and settings in one server."""

import threading

import pytest

from tests.lsp.samples import CALC, RIGHT, TWO_BUGS, WRONG, after
from tests.support.lsp_client import PATIENCE, ResponseError
from tests.support.projects import read_tree
from tests.support.scripted_server import HttpError, Silence


def progress(editor):
    return [params["value"] for params in editor.all("$/progress")]


def test_progress_begins_names_the_stages_and_ends(connect):
    editor = connect()
    editor.fix("test_calc.py")
    begin, *reports, end = progress(editor)
    assert begin == {"kind": "begin", "title": "Reflexion fix: test_add", "cancellable": True}
    assert "Reproducing the failure" in [report["message"] for report in reports]
    assert end == {"kind": "end", "message": "Fixed"}


@pytest.mark.slow
@pytest.mark.parametrize("how", ["command", "progress", "request", "folder removed"])
def test_each_way_to_cancel_stops_the_model_call(connect, model, how):
    editor = connect()
    before, server = read_tree(editor.root), model(editor, Silence())
    fix = editor.start_fix("test_calc.py")
    assert server.asked.wait(PATIENCE)
    if how == "command":
        assert editor.command("cancel") == {"cancelled": 1}
    elif how == "progress":
        token = editor.wait_for("$/progress")["token"]
        editor.notify("window/workDoneProgress/cancel", {"token": token})
    elif how == "request":
        editor.notify("$/cancelRequest", {"id": fix.id})
    else:
        editor.change_folders(removed=[editor.root])

    if how == "request":
        with pytest.raises(ResponseError) as error:
            fix.result(PATIENCE)
        assert error.value.code == -32800
    else:
        assert fix.result(PATIENCE)["status"] == "cancelled"
    assert server.requests[0].hung_up.wait(PATIENCE)
    editor.wait_for("$/progress", lambda params: params["value"]["kind"] == "end")
    assert editor.all("workspace/applyEdit") == []
    assert read_tree(editor.root) == before


@pytest.mark.slow
def test_asking_again_joins_the_run(connect):
    editor = connect()
    argument = {"uri": editor.uri("test_calc.py"), "name": "test_add"}
    first, second = editor.start("fix", **argument), editor.start("fix", **argument)
    assert first.result(PATIENCE) == second.result(PATIENCE)
    assert len(editor.all("workspace/applyEdit")) == 1


@pytest.mark.slow
def test_a_second_fix_waits_and_builds_on_the_first(connect):
    editor = connect(TWO_BUGS)
    uri = editor.uri("test_calc.py")
    fixes = [editor.start("fix", uri=uri, line=line) for line in (3, 9)]
    assert [fix.result(PATIENCE)["status"] for fix in fixes] == ["fixed", "fixed"]
    assert "Waiting for another run" in [value.get("message") for value in progress(editor)]
    assert editor.command("run")["passed"] == 2


@pytest.mark.slow
def test_a_waiting_fix_can_be_cancelled_alone(connect, model):
    editor, go_on = connect(TWO_BUGS, "reviewing"), threading.Event()
    model(editor, after(lambda: go_on.wait(PATIENCE), RIGHT))
    first = editor.start_fix("test_calc.py", "def test_add")
    second = editor.start_fix("test_calc.py", "def test_double")
    waiting = editor.wait_for("reflexion/status", lambda s: s["message"].startswith("Waiting"))
    assert waiting["active"] == 2
    editor.command("cancel", id=waiting["id"])
    assert second.result(PATIENCE)["status"] == "cancelled"
    go_on.set()
    assert first.result(PATIENCE)["status"] == "fixed"
    assert editor.all("reflexion/status")[-1]["active"] == 0


@pytest.mark.slow
def test_each_folder_has_its_own_settings_and_runs_meanwhile(connect, model, project):
    editor = connect()
    server, other = model(editor, Silence()), project(CALC, "other")
    editor.configuration = lambda scope: {} if scope == other.as_uri() else editor.settings
    editor.change_folders(added=[other])
    stuck = editor.start_fix("test_calc.py")
    assert server.asked.wait(PATIENCE)

    assert editor.fix(other / "test_calc.py")["origin"] == "search"
    assert list(editor.buffers) == [editor.uri(other / "calc.py")]
    editor.change_folders(removed=[other])
    assert editor.diagnostics(other / "calc.py") == []
    assert not stuck.done()


@pytest.mark.slow
def test_a_test_in_a_monorepo_is_fixed_in_its_own_project(connect):
    editor = connect(CALC.replace("--- ", "--- apps/a/") + "--- apps/a/pyproject.toml\n")
    assert editor.fix("apps/a/test_calc.py")["tests"] == ["test_calc.py::test_add"]
    assert "a + b" in editor.text("apps/a/calc.py")


@pytest.mark.slow
def test_the_project_is_the_folder_when_nothing_inside_marks_one(connect, project):
    files = CALC.replace("--- ", "--- inner/").replace("inner/test_", "inner/a/checks/test_")
    editor = connect(root=project(files) / "inner")
    assert editor.fix("a/checks/test_calc.py")["tests"] == ["a/checks/test_calc.py::test_add"]


@pytest.mark.slow
def test_changed_settings_count_from_the_next_run(connect, model):
    editor = connect()

    def switch_model():
        editor.settings = {"model": "none"}
        editor.notify("workspace/didChangeConfiguration", {"settings": None})

    model(editor, after(switch_model, WRONG), "Not a product.", RIGHT)
    assert editor.fix("test_calc.py")["origin"] == "model"
    editor.close("calc.py")
    assert editor.fix("test_calc.py")["origin"] == "search"


@pytest.mark.slow
def test_bad_input_gets_one_line_and_the_server_goes_on(connect, model):
    editor = connect(maxTrails=3)

    def refusal(status, name):
        outcome = editor.command("fix", uri=editor.uri("test_calc.py"), name=name)
        assert outcome["status"] == status
        return editor.messages()[-1]

    assert "The nearest is `max_trials`" in refusal("cannot_run", "test_add")
    editor.settings.clear()
    assert "test_gone" in refusal("cannot_run", "test_gone")
    assert "pass" in refusal("nothing_to_fix", "test_double")
    model(editor, HttpError(401))
    assert "key" in refusal("cannot_run", "test_add")
    editor.settings.clear()
    assert editor.fix("test_calc.py")["status"] == "fixed"


@pytest.mark.slow
def test_every_advertised_command_copes_with_having_nothing_to_do(connect):
    editor = connect({})
    assert len(editor.server["executeCommandProvider"]["commands"]) == 22
    for command in editor.server["executeCommandProvider"]["commands"]:
        editor.start_command({"command": command, "arguments": [{"id": "none"}]}).result(PATIENCE)
    assert "No fix is waiting for review." in editor.messages()
