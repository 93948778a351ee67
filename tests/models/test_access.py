"""Names, keys, roles and prices."""

import pytest

from reflexion_engine.errors import CannotRun, LimitReached
from reflexion_engine.models.hosted import HostedClient
from reflexion_engine.models.providers import check_access, endpoint_for
from reflexion_engine.settings import Settings
from tests.support.scripted_server import Answer, HttpError

KEY = "sk-0123456789abcdef0123"


@pytest.mark.parametrize(
    ("model", "variable"),
    [
        ("gpt-4o", "OPENAI_API_KEY"),
        ("openai/anything", "OPENAI_API_KEY"),
        ("claude-sonnet-4-5", "ANTHROPIC_API_KEY"),
        ("gemini/anything", "GEMINI_API_KEY"),
    ],
)
def test_a_missing_key_is_named_without_litellm(model, variable):
    with pytest.raises(CannotRun, match=f"No API key for {model}. Put a valid key in {variable}."):
        check_access(endpoint_for(Settings(model=model), "actor"))


@pytest.mark.slow
def test_litellm_names_the_key_of_any_other_provider(client):
    endpoint = endpoint_for(Settings(model="together_ai/anything"), "actor")
    assert client.describe(endpoint, lambda: None).missing_variables == ("TOGETHERAI_API_KEY",)


@pytest.mark.slow
def test_an_unknown_provider_is_explained(serve, start_run):
    server = serve(["unused"])
    with pytest.raises(CannotRun, match="Name it as provider/model"):
        start_run(model="my-model", api_base=server.url).ask()
    assert server.requests == []


@pytest.mark.parametrize(
    "address", ["127.0.0.1:1", "ftp://127.0.0.1:1", "http://127.0.0.1:x", "http://a:b@127.0.0.1:1"]
)
def test_a_bad_address_fails_before_litellm_loads(start_run, address):
    unstarted = HostedClient()
    with pytest.raises(CannotRun, match=r"api_base (is not an http|cannot hold a password)"):
        start_run(client=unstarted, model="openai/x", api_base=address).ask()
    assert not unstarted.ready()


def test_a_server_that_wants_a_key_after_all_names_the_variable(serve, start_run):
    server = serve([HttpError(401)])
    with pytest.raises(CannotRun, match=r"needs an API key .* key in OPENAI_API_KEY"):
        start_run(**server.settings).ask()


def test_the_usual_variables_name_the_key_and_the_server(serve, start_run, monkeypatch):
    server = serve([f"The key is {KEY}."])
    monkeypatch.setenv("OPENAI_API_KEY", f" {KEY}\n")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    run = start_run(model=server.model)
    run.ask(f"KEY = '{KEY}'")
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY not in server.prompts[0] and KEY not in repr(run.events)


def test_each_role_has_its_own_model_and_temperature(serve, start_run):
    server = serve(["fine"])
    run = start_run(
        **server.settings, reflector_model="openai/small", temperature=0.1, actor_temperature=0.7
    )
    for role in ("actor", "reflector", "evaluator"):
        run.ask(role=role)
    sent = [(request.body["model"], request.body["temperature"]) for request in server.requests]
    assert sent == [("scripted", 0.7), ("small", 0.1), ("scripted", 0.1)]


def test_the_main_key_and_address_go_to_no_other_provider(serve, start_run, monkeypatch):
    main, other = serve(["main"]), serve(["other"], "anthropic")
    monkeypatch.setenv("REFLEXION_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_BASE", other.url)
    run = start_run(**main.settings, reflector_model=other.model)
    assert run.ask(role="reflector").text == "other"
    assert KEY not in str(other.requests[0].headers)


def test_an_unlisted_model_runs_at_an_unknown_cost(serve, start_run):
    run = start_run(**serve(["fine"]).settings, max_cost=0.0001)
    assert run.ask().text == "fine"
    assert run.budget.usage.cost is None
    assert "price is unknown" in run.warnings[0]


def test_a_listed_model_is_priced_and_stopped_before_the_cost_limit(serve, start_run):
    server = serve(
        [Answer("fine", prompt_tokens=1000, completion_tokens=200)], "openai", "gpt-6.2-sol"
    )
    run = start_run(**server.settings, max_cost=0.0055)
    run.ask("x" * 3000)
    assert run.budget.usage.cost == pytest.approx(1000 * 2e-6 + 200 * 10e-6)
    assert server.requests[0].body["max_completion_tokens"] < 360
    with pytest.raises(LimitReached, match="--max-cost"):
        run.ask("x" * 3000)
    assert len(server.requests) == 1
