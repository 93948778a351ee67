"""Choosing a model, the editor's own models, and the buttons that cure an error."""

import os
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from lsprotocol import types

from reflexion_engine.findings import (
    CheckSetting,
    EnterKey,
    Finding,
    NameModel,
    RaiseLimit,
    SetSetting,
)
from reflexion_engine.records import Outcome
from reflexion_engine.settings import Settings
from reflexion_server.lsp.editor.client import Abilities
from reflexion_server.lsp.runs.remedies import Grant, cures, grants, setting_to_open, worded
from tests.lsp.samples import CALC, RIGHT
from tests.support.listing_ollama import Ollama
from tests.support.lsp_client import NO_ANSWER, PATIENCE, USUAL, LspClient
from tests.support.scripted_server import HttpError, ScriptedServer

LENT = {"id": "acme/big", "name": "Big", "vendor": "acme", "window": 8000, "chosen": True}
PLAIN = Abilities.of(types.InitializeParams(capabilities=types.ClientCapabilities()))
VSCODE = replace(PLAIN, dialogs=True, settings=True)


def answer(editor, label, *texts):
    """Pick the item with this label, and type these texts."""
    typed = iter(texts)
    editor.answers["reflexion/input"] = lambda params: next(typed)
    editor.answers["reflexion/pick"] = lambda params: next(
        index for index, item in enumerate(params["items"]) if label in item["label"]
    )


def last_ending(editor):
    return [s for s in editor.all("reflexion/status") if s["state"] == "finished"][-1]


@pytest.fixture
def editor(connect):
    """It stores a chosen model in its own settings, as VS Code does."""
    editor = connect(kind="full", search=False, cache=False)

    def store(choice):
        editor.settings.update(model=choice["model"], apiBase=choice["api_base"])
        return True

    editor.answers["reflexion/storeModel"] = store
    editor.answers["reflexion/models"] = lambda params: [LENT]
    editor.answers["reflexion/complete"] = lambda params: {"text": RIGHT}
    yield editor
    editor.notify("reflexion/key", {"key": None})


@pytest.mark.slow
def test_a_fix_that_wants_a_model_goes_on_with_the_editors(editor):
    editor.fix("test_calc.py")
    ending = last_ending(editor)
    assert ending["actions"] == ["chooseModel"] and "--model" not in ending["message"]
    answer(editor, "Big")
    outcome = editor.command("chooseModel", id=ending["id"])["outcome"]
    assert (outcome["status"], outcome["origin"]) == ("fixed", "model")
    labels = [item["label"] for item in editor.wait_for("reflexion/pick")["items"]]
    assert labels[:2] == ["Big", "tiny:1b"]
    trial, asked = editor.all("reflexion/complete")
    assert trial["id"] == "acme/big" and "a - b" not in str(trial)
    assert "return a - b" in asked["messages"][-1]["content"]


@pytest.mark.slow
def test_the_editors_refusals_and_a_cancel(editor):
    editor.settings["model"] = "editor"
    for failure, word in {"consent": "allow it", "quota": "quota", "other": "(Boom)"}.items():
        reply = {"failure": failure, "message": "Boom."}
        editor.answers["reflexion/complete"] = lambda params, reply=reply: reply
        assert word in editor.fix("test_calc.py")["reason"]
        assert last_ending(editor)["actions"] == ["chooseModel"]

    asked = threading.Event()
    editor.answers["reflexion/complete"] = lambda params: asked.set() or NO_ANSWER
    fixing = editor.start_fix("test_calc.py")
    assert asked.wait(PATIENCE)
    editor.command("cancel")
    assert fixing.result(PATIENCE)["status"] == "cancelled"
    cancelled = editor.wait_for("$/cancelRequest")["id"]
    assert cancelled == [m["id"] for m in editor.received if m["method"].endswith("complete")][-1]


@pytest.mark.slow
def test_a_key_is_tried_before_it_is_stored_and_goes_to_no_other_address(editor):
    with ScriptedServer([HttpError(401), "OK"]) as first, ScriptedServer(["OK"]) as second:
        answer(editor, "OpenAI", "scripted", first.url, "sk-wrong")
        assert not editor.command("chooseModel", id="none")["changed"]
        assert "Enter a key with Reflexion: Choose Model" in last_ending(editor)["message"]
        assert editor.all("reflexion/storeModel") == []

        editor.received.clear()
        answer(editor, "OpenAI", "scripted", "no-scheme", first.url, "sk-right")
        editor.settings["actorModel"] = "openai/other"
        editor.settings["apiBase"] = first.url
        assert not editor.command("chooseModel")["changed"]
        assert "would override this choice" in editor.messages()[-1]
        offered = [question["value"] for question in editor.all("reflexion/input")]
        assert offered[:3] == ["scripted", first.url, "no-scheme"]
        del editor.settings["actorModel"]

        editor.settings["search"] = True
        for server, key in ((first, "sk-right"), (second, "")):
            answer(editor, "OpenAI", "scripted", server.url, key)
            assert editor.command("chooseModel")["changed"]
    assert first.requests[1].headers["authorization"] == "Bearer sk-right"
    assert "sk-right" not in str(second.requests[0].headers)


@pytest.mark.slow
def test_a_new_model_takes_over_from_a_silent_one_and_waits_out_a_throttle(editor):
    asked, replies = threading.Event(), [{"failure": "busy", "message": "Wait."}]

    def complete(params):
        if params["id"] == LENT["id"]:
            return asked.set() or NO_ANSWER
        return replies.pop() if replies else {"text": RIGHT}

    def store(choice):
        models[:] = [it | {"chosen": it["id"] == choice["editor_model"]} for it in models]
        return True

    models = [LENT, {"id": "acme/small", "name": "Small"}]
    editor.settings["model"] = "editor"
    editor.answers |= {"reflexion/complete": complete, "reflexion/storeModel": store}
    editor.answers["reflexion/models"] = lambda params: models
    fixing = editor.start_fix("test_calc.py")
    assert asked.wait(PATIENCE)
    answer(editor, "Small")
    assert editor.command("chooseModel", id="none")["changed"]
    assert fixing.result(PATIENCE)["status"] == "fixed" and not replies
    labels = [item["label"] for item in editor.wait_for("reflexion/pick")["items"]]
    assert [label for label in labels if "current" in label] == ["Big (current)"]
    assert "cancelled" not in [status.get("status") for status in editor.all("reflexion/status")]


@pytest.mark.slow
def test_a_key_and_its_address_serve_again_after_any_other_model(editor):
    def choose(label, *texts):
        answer(editor, label, *texts)
        editor.command("chooseModel", id="none")
        assert last_ending(editor)["status"] == "passed"
        return editor.all("reflexion/storeModel")[-1]

    editor.settings["search"] = True
    editor.command("fix", uri=editor.uri("test_calc.py"), name="test_double")  # No fix waits.
    with ScriptedServer(["OK"]) as first, ScriptedServer(["OK"]) as second:
        editor.notify("reflexion/key", {"key": "sk-one"})
        choose("OpenAI", "one", first.url, "")
        for keyless in ("Big", "No model"):
            stored = choose(keyless)
            assert (stored["api_base"], stored["key"]) == (first.url, "sk-one")
            assert "earlier" not in stored  # This client has not declared `keys`.
        choose("OpenAI", "two", second.url, "sk-two")
        choose("openai/one")
        choose("OpenAI", "three", second.url, "")
    for server, key in ((first, "sk-one"), (second, "sk-two")):
        assert {request.headers["authorization"] for request in server.requests} == {
            f"Bearer {key}"
        }


NEEDS_A_VARIABLE = CALC.replace(
    "def test_add():", "def test_add():\n    import os; os.environ['SHOP_TOKEN']"
)


@pytest.mark.slow
def test_a_client_with_no_settings_of_its_own_gets_a_grant_and_a_model_in_the_file(project):
    flags = {"review": True, "status": True, "dialogs": True}
    root, capabilities = project(NEEDS_A_VARIABLE), USUAL | {"experimental": {"reflexion": flags}}
    with Ollama(["OK"]) as ollama:
        environment = os.environ | {"SHOP_TOKEN": "secret", "OLLAMA_API_BASE": ollama.url}
        with LspClient(root, capabilities=capabilities, env=environment) as editor:
            assert editor.fix("test_calc.py")["status"] == "cannot_run"
            assert last_ending(editor)["actions"] == ["allow"]
            answer(editor, "Don't allow")
            assert editor.command("allow") == {"changed": False, "outcome": None}
            answer(editor, "see the variable SHOP_TOKEN")
            assert editor.command("allow")["outcome"]["status"] == "fixed"
            answer(editor, "tiny:1b")
            assert editor.command("chooseModel") == {"changed": True, "outcome": None}
    stored = Path(os.environ["XDG_CONFIG_HOME"], "reflexion/config.toml").read_text()
    general, own = stored.split(f'[projects."{root}"]')
    assert 'model = "ollama_chat/tiny:1b"' in general and ollama.url in general
    assert 'pass_env = ["SHOP_TOKEN"]' in own


@pytest.mark.parametrize(
    ("remedy", "can", "expected"),
    [
        (RaiseLimit("max_trials"), VSCODE, "Raise `reflexion.maxTrials` to allow more."),
        (CheckSetting("python"), PLAIN, "Check the `python` setting."),
        (NameModel(), VSCODE, "Name a model with Reflexion: Choose Model."),
        (NameModel(), replace(PLAIN, dialogs=True), "Name a model with :Reflexion model."),
        (NameModel(another=True), PLAIN, "Name another model with the `model` setting."),
        (EnterKey("XAI_API_KEY"), PLAIN, "Put a valid key in XAI_API_KEY."),
        (SetSetting("/a", "allow_network", True), VSCODE, "You can allow it for this project."),
    ],
)
def test_remedies_speak_of_the_editors_settings(remedy, can, expected):
    cause = "test_max_cost fails on --timeout."
    assert worded(Finding.of(cause, remedy), can) == f"{cause} {expected}"


def test_words_alone_make_no_button_and_no_grant():
    real = Finding.of("A test failed.", SetSetting("/a", "pass_env", ("CI", "TOKEN")), NameModel())
    settings = Settings(pass_env=("CI",))
    assert grants(Outcome("cannot_run", real), settings) == [Grant("pass_env", ("TOKEN",))]
    assert setting_to_open(real) == "pass_env"
    said_by_a_test = Outcome("cannot_run", str(real), warnings=(str(real),))
    assert list(cures(said_by_a_test, settings, VSCODE)) == []
