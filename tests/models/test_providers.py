"""What single providers really send, through real litellm."""

import json
import ssl
import subprocess
import urllib.request
from contextlib import closing
from importlib.util import find_spec
from threading import Event

import pytest

from reflexion_engine.errors import CannotRun, LimitReached
from reflexion_engine.models import hosted
from reflexion_engine.models.base import Endpoint
from reflexion_engine.models.metered import try_model
from reflexion_engine.models.providers import SUGGESTED
from reflexion_engine.settings import Settings
from tests.support.programs import need
from tests.support.scripted_server import Answer, HttpError, RawBody

QUOTA = "You exceeded your current quota, please check your plan and billing details."
ALL_REASONING = Answer(
    "",
    cut_off=True,
    change=lambda body: body["usage"].update(completion_tokens_details={"reasoning_tokens": 9}),
)


def recorded_pauses(run):
    pauses = []
    run.cancel.wait = pauses.append
    return pauses


def limits(server):
    bodies = (request.body for request in server.requests)
    return [body.get("max_tokens") or body["max_completion_tokens"] for body in bodies]


def gemini_quota(*names):
    violations = [{"quotaId": f"GenerateRequests{n}PerProjectPerModel-FreeTier"} for n in names]
    return HttpError(429, QUOTA, details=({"violations": violations}, {"retryDelay": "26s"}))


@pytest.mark.slow
def test_suggested_models_are_current_and_a_retired_one_is_pointed_out(client, serve, start_run):
    server = serve(["fine"], "anthropic", "claude-sonnet-4-5")
    for model in SUGGESTED.values():
        facts = client.describe(Endpoint(model, server.url, "key"), lambda: None)
        assert facts.price and not facts.retires, model
    run = start_run(**server.settings)
    assert run.ask().text == "fine"
    assert "retired on 2026-11-30" in run.warnings[0]


@pytest.mark.slow
def test_a_listed_reasoning_model_has_room_and_its_limit_is_named(serve, start_run, client):
    server = serve([ALL_REASONING], "openai", "gpt-5.2")
    with pytest.raises(LimitReached, match=r"all 32,000 tokens .* Raise `max_reply_tokens`"):
        start_run(**server.settings).ask()
    assert limits(server) == [32_000]
    with pytest.raises(LimitReached, match="max_cost left"):
        start_run(**server.settings, max_cost=0.01).ask()
    try_model(client, Settings(**server.settings), Event())


@pytest.mark.parametrize("step", [ALL_REASONING, Answer("<think>Hm", cut_off=True)])
def test_an_unlisted_model_that_reasons_gets_more_room(serve, start_run, step):
    server = serve([step, "fine"])
    assert start_run(**server.settings).ask().text == "fine"
    assert limits(server) == [8192, 32_000]


def test_geminis_quota_for_a_minute_is_waited_for_and_that_for_a_day_is_not(serve, start_run):
    server = serve(
        [gemini_quota("PerMinute"), "fine", gemini_quota("PerMinute", "PerDay")], "gemini"
    )
    run = start_run(**server.settings)
    pauses = recorded_pauses(run)
    assert run.ask().text == "fine"
    with pytest.raises(CannotRun, match="day's quota"):
        run.ask()
    assert pauses == [26] and "Waiting 26 s" in run.warnings[0]


def test_a_403_is_quoted_and_not_blamed_on_the_key(serve, start_run, monkeypatch):
    monkeypatch.setenv("REFLEXION_API_KEY", "some-key")
    server = serve([HttpError(403, "Country, region, or territory not supported")])
    with pytest.raises(CannotRun, match=r"was denied \(HTTP 403: Country, region"):
        start_run(**server.settings).ask()
    assert len(server.requests) == 1


def test_an_overload_is_outlasted_for_a_minute_within_the_time_limit(serve, start_run):
    server = serve([HttpError(529, "Overloaded")], "anthropic")
    for timeout, least, most in ((600, 60, 90), (25, 25, 45)):
        run = start_run(**server.settings, timeout=timeout)
        pauses = recorded_pauses(run)
        with pytest.raises(CannotRun, match="HTTP 529: Overloaded"):
            run.ask()
        assert max(pauses) < timeout and sum(pauses) < most
        assert timeout < 600 or (sum(pauses) > least and pauses[1] != 2 * pauses[0])
        assert len(run.warnings) == 1


@pytest.mark.parametrize("provider", ["openrouter", "openai"])
def test_a_reported_cost_counts_against_the_limit(serve, start_run, provider):
    costly = Answer("fine", False, 1000, 10, change=lambda body: body["usage"].update(cost=0.4))
    run = start_run(**serve([costly], provider, "vendor/unlisted").settings, max_cost=1)
    with pytest.raises(LimitReached, match="--max-cost"):
        for _ in range(3):
            run.ask("x" * 3000)
    assert run.budget.usage.cost == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("provider", "change", "told"),
    [
        ("openai", lambda body: body["choices"][0]["message"].update(refusal="No."), "No"),
        ("anthropic", lambda body: body.update(stop_reason="refusal"), "filter"),
        ("gemini", lambda body: body["candidates"][0].update(finishReason="SAFETY"), "filter"),
    ],
)
def test_a_refusal_is_reported_and_paid_for_once(serve, start_run, provider, change, told):
    run = start_run(**serve([Answer(None, change=change)], provider).settings)
    with pytest.raises(CannotRun, match=f"declined to answer .*{told}"):
        run.ask()
    assert run.budget.usage.calls == 1


def test_tokens_read_from_the_providers_cache_cost_less(serve, start_run):
    cached = Answer(
        "fine", False, 1, 1, change=lambda b: b["usage"].update(cache_read_input_tokens=10**4)
    )
    run = start_run(**serve([cached], "anthropic", "claude-sonnet-5-5").settings)
    run.ask()
    assert run.budget.usage.prompt_tokens == 10_001
    assert 0 < run.budget.usage.cost < 10_000 * 2e-6 / 5


def test_vertex_without_its_package_stops_at_once(serve, start_run):
    if find_spec("google") and find_spec("google.auth"):
        pytest.skip("with google-auth installed, this would look for a real login")
    run = start_run(**serve([], "vertex_ai", "gemini-3.8-flash").settings)
    pauses = recorded_pauses(run)
    with pytest.raises(CannotRun, match=r"Install 'reflexion-lsp\[google\]'"):
        run.ask()
    assert pauses == []


@pytest.fixture
def self_signed(tmp_path):
    """The certificate's file, and a server's context that presents it."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [need("openssl"), *options.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return certificate, context


@pytest.mark.slow
def test_an_untrusted_certificate_is_named(serve, start_run, self_signed):
    for provider in ("openai", "anthropic"):
        server = serve(["fine"], provider, "scripted", self_signed[1])
        with pytest.raises(CannotRun, match=r"certificate .* is not trusted .* SSL_CERT_FILE"):
            start_run(**server.settings).ask()


@pytest.mark.slow
def test_ssl_cert_file_cures_it(serve, start_run, self_signed, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(self_signed[0]))
    with closing(hosted.HostedClient()) as client:
        for provider in ("openai", "anthropic"):
            server = serve(["fine"], provider, "scripted", self_signed[1])
            assert start_run(client=client, **server.settings).ask().text == "fine"


def test_the_systems_proxy_reaches_the_worker(monkeypatch):
    monkeypatch.setattr(urllib.request, "getproxies", lambda: {"https": "http://127.0.0.1:1"})
    variables = hosted._worker_environment()
    assert variables["https_proxy"] == "http://127.0.0.1:1"
    assert variables["no_proxy"] == "localhost,127.0.0.1"


def ended(reason, **fields):
    return Answer("half", change=lambda b: b["choices"][0].update(finish_reason=reason, **fields))


@pytest.mark.parametrize(
    ("provider", "step"),
    [
        ("deepseek", ended("insufficient_system_resource")),
        ("openai", ended("abort")),
        ("openai", ended("error", error={"code": 502, "message": "upstream died"})),
        ("openrouter", ended("error", error={"code": 502, "message": "upstream died"})),
        ("openrouter", HttpError(402, "too much is in flight", retry_after=2)),
        ("deepseek", HttpError(429, retry_after=2)),
    ],
)
def test_an_interrupted_reply_is_asked_for_again(serve, start_run, provider, step):
    run = start_run(**serve([step, "whole"], provider).settings)
    pauses = recorded_pauses(run)
    assert run.ask().text == "whole"
    assert len(pauses) == 1 and pauses[0] >= getattr(step, "retry_after", 0)


@pytest.mark.parametrize("provider", ["openrouter", "openai"])
@pytest.mark.parametrize(("code", "told", "calls"), [(402, "credit", 1), (429, "keeps failing", 8)])
def test_an_error_inside_a_200_has_its_own_status(serve, start_run, provider, code, told, calls):
    body = json.dumps({"error": {"code": code, "message": "said late"}})
    server = serve([RawBody(body, "application/json")], provider)
    run = start_run(**server.settings)
    recorded_pauses(run)
    with pytest.raises(CannotRun, match=rf"{told} \(HTTP {code}: said late"):
        run.ask()
    assert len(server.requests) == calls
