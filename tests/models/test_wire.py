"""Each fault of a model's server, through real litellm, in every wire format."""

import threading
import time

import pytest

from reflexion_engine.errors import CannotRun, LimitReached
from reflexion_engine.models import metered
from reflexion_engine.models.base import Reply
from reflexion_engine.records import Usage
from reflexion_sandbox.errors import Cancelled
from tests.support.scripted_server import (
    PROVIDERS,
    Answer,
    Endless,
    HangUp,
    HttpError,
    NoChoices,
    RawBody,
    ScriptedServer,
    Silence,
)

LONG = "total = price * count\n" * 700
OVERFLOWS = {
    "openai": "This model's maximum context length is 4096 tokens. Reduce the length.",
    "anthropic": "prompt is too long: 210000 tokens > 200000 maximum",
    "ollama_chat": "the input length exceeds the context length",
    "ollama": "Input of 9000 pieces is too large for this deployment",
}


@pytest.fixture(params=PROVIDERS)
def provider(request):
    return request.param


@pytest.fixture
def scripted(serve, start_run, provider):
    def start(*steps, **settings):
        server = serve(steps, provider)
        return server, start_run(**server.settings | settings)

    return start


@pytest.fixture(autouse=True)
def loaded(client):
    """So that no test's time limit is spent on loading litellm."""
    client.start()
    deadline = time.monotonic() + 120
    while not client.ready() and time.monotonic() < deadline:
        time.sleep(0.05)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    for cause, pauses in metered._RETRY_PAUSES.items():
        monkeypatch.setitem(metered._RETRY_PAUSES, cause, [pause / 100 for pause in pauses])


def option(request, name):
    body = request.body
    ollama_name = {"max_tokens": "num_predict"}.get(name, name)
    return body["options"].get(ollama_name) if "options" in body else body.get(name)


def failure_of(run, text="Fix it."):
    with pytest.raises(CannotRun) as raised:
        run.ask(text)
    assert "\n" not in str(raised.value)
    return str(raised.value)


def test_a_reply_costs_one_plain_request_with_only_what_was_set(scripted):
    server, run = scripted(Answer("答案 🙂", prompt_tokens=70, completion_tokens=9))
    assert run.ask("Fix café.") == Reply("答案 🙂", cut_off=False)
    [request] = server.requests
    assert "Be brief." in server.prompts[0] and "Fix café." in server.prompts[0]
    assert not request.body.get("stream") and option(request, "temperature") is None
    assert server.other_requests == []
    assert (run.budget.usage.calls, run.budget.usage.tokens) == (1, 79)
    assert run.warnings == []


@pytest.mark.parametrize("text", ["<think>wrong</think>\nright", "wrong</think>\nright"])
def test_thinking_is_removed(scripted, text):
    _, run = scripted(text)
    assert run.ask().text.strip() == "right"
    assert "wrong" not in run.replies[0].reply


def test_a_reply_cut_off_is_marked(scripted):
    _, run = scripted(Answer("half a pat", cut_off=True))
    assert run.ask() == Reply("half a pat", cut_off=True)


def test_tokens_are_estimated_if_the_server_counts_none(scripted):
    _, run = scripted(Answer("word " * 60, usage=False))
    run.ask(LONG[:3000])
    assert run.budget.usage.prompt_tokens >= 750 and run.budget.usage.completion_tokens >= 60


def test_bytes_that_were_never_text_can_be_sent(scripted):
    server, run = scripted("fine")
    assert run.ask("name = 'caf\udce9'").text == "fine"
    assert "caf?" in server.prompts[0]


@pytest.mark.slow
@pytest.mark.parametrize("step", [Silence(), Endless()], ids=["silence", "endless"])
def test_cancel_ends_a_call_and_its_connection(scripted, step):
    server, run = scripted(step)
    threading.Thread(target=lambda: (server.asked.wait(60), run.cancel.set())).start()
    with pytest.raises(Cancelled):
        run.ask()
    assert server.requests[0].hung_up.wait(30)
    assert run.budget.usage.calls == 1


@pytest.mark.slow
@pytest.mark.parametrize("step", [Silence(), Endless()], ids=["silence", "endless"])
def test_the_time_limit_ends_a_call(serve, start_run, step):
    run = start_run(**serve([step]).settings, timeout=0.5)
    with pytest.raises(LimitReached, match="--timeout"):
        run.ask()


def test_a_flood_is_cut_off_and_charged(scripted):
    server, run = scripted(Endless(pause=0, piece="x" * 10_000), max_reply_tokens=500)
    assert run.ask() == Reply("", cut_off=True)
    assert run.budget.usage.completion_tokens == 500
    assert server.requests[0].hung_up.wait(30)


def test_a_rejected_temperature_is_dropped_for_the_run(scripted):
    refusal = HttpError(400, "Unsupported value: 'temperature' does not support 0.2")
    server, run = scripted(refusal, "one", "two", temperature=0.2)
    assert [run.ask().text, run.ask().text] == ["one", "two"]
    assert [option(request, "temperature") for request in server.requests] == [0.2, None, None]
    assert len(run.warnings) == 1 and "temperature" in run.warnings[0]


def test_a_rejected_reply_limit_is_lowered(scripted):
    refusal = HttpError(400, "max_tokens: 4096 > 2048, the most allowed")
    server, run = scripted(refusal, "fine", max_reply_tokens=4096)
    assert run.ask().text == "fine"
    assert [option(request, "max_tokens") for request in server.requests] == [4096, 2048]


def test_an_overflow_is_sent_again_smaller_and_remembered(scripted, provider):
    server, run = scripted(
        lambda prompt: HttpError(400, OVERFLOWS[provider]) if len(prompt) > 7000 else "fits"
    )
    assert [run.ask(LONG).text, run.ask(LONG).text] == ["fits", "fits"]
    assert [len(prompt) > 7000 for prompt in server.prompts] == [True, True, False, False]
    assert run.budget.usage.calls == 2


def test_a_prompt_beyond_the_rate_limit_itself_is_an_overflow(serve, start_run):
    server = serve([HttpError(429, "Request too large on tokens per min (TPM)"), "fits"])
    assert start_run(**server.settings).ask(LONG).text == "fits"
    assert len(server.prompts[1]) < len(server.prompts[0])


@pytest.mark.slow
def test_an_overflow_that_never_ends_is_explained(scripted, provider):
    server, run = scripted(HttpError(400, OVERFLOWS[provider]))
    assert "context window" in failure_of(run, LONG)
    assert len(server.requests) <= 7


def test_a_refused_key_is_named_and_never_shown(scripted, monkeypatch):
    monkeypatch.setenv("REFLEXION_API_KEY", "sk-hunter2")
    server, run = scripted(HttpError(401, "Incorrect API key: sk-hunter2\n\x1b[31mSee the docs"))
    message = failure_of(run)
    assert "key in REFLEXION_API_KEY" in message and "401" in message
    assert "hunter2" not in message and "\x1b" not in message
    [request] = server.requests
    assert any("sk-hunter2" in value for value in request.headers.values())


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        (HttpError(404, "model 'scripted' not found"), "was not found"),
        (HttpError(429, "You exceeded your current quota"), "billing"),
        (HttpError(429, retry_after=3600), "Try again in 3600 s"),
        (HttpError(400, "no such option"), "no such option"),
    ],
)
def test_what_waiting_cannot_cure_fails_at_once(scripted, error, remedy):
    server, run = scripted(error)
    assert remedy in failure_of(run)
    assert len(server.requests) == 1 and run.budget.usage == Usage()


def test_a_refused_connection_names_the_address(start_run, provider):
    with ScriptedServer([], provider) as server:
        run = start_run(**server.settings)
    message = failure_of(run)
    assert f"Cannot connect to {server.model} at {server.url}" in message
    assert "api_base" in message


def test_retry_after_is_honoured(scripted):
    _, run = scripted(HttpError(429, retry_after=7), "fine")
    pauses = []
    run.cancel.wait = pauses.append
    assert run.ask().text == "fine" and pauses == [7]


@pytest.mark.parametrize(
    "fault",
    [
        HttpError(503, "request took too long"),
        NoChoices(),
        Answer(None),
        RawBody("<html>Sign in</html>"),
        HangUp(),
    ],
    ids=["503", "no choices", "null content", "html", "hang-up"],
)
def test_a_passing_fault_is_retried(scripted, fault):
    server, run = scripted(fault, "fine")
    assert run.ask().text == "fine"
    assert len(server.requests) == 2


def test_retries_stop_after_three(serve, start_run):
    server = serve([Answer(None), HangUp(), NoChoices(), HttpError(500, "on fire"), "late"])
    assert "keeps failing (HTTP 500: on fire)" in failure_of(start_run(**server.settings))
    assert len(server.requests) == 4


def test_cancel_ends_a_wait_between_retries(serve, start_run):
    server = serve([HttpError(429, retry_after=100)])
    run = start_run(**server.settings)
    threading.Thread(
        target=lambda: (server.asked.wait(60), time.sleep(0.3), run.cancel.set())
    ).start()
    with pytest.raises(Cancelled):
        run.ask()
    assert len(server.requests) == 1


def test_a_server_may_insist_on_max_completion_tokens(serve, start_run):
    refusal = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    server = serve([HttpError(400, refusal), "fine"])
    assert start_run(**server.settings).ask().text == "fine"
    assert server.requests[1].body["max_completion_tokens"] == 8192
    assert "max_tokens" not in server.requests[1].body


@pytest.mark.parametrize("provider", ["ollama_chat", "ollama"])
class TestOllamaWindow:
    def test_one_window_is_sent_and_holds_a_first_prompt(self, scripted):
        server, run = scripted("fine")
        run.ask("short")
        run.ask(LONG * 2)
        assert [option(request, "num_ctx") for request in server.requests] == [8192, 8192]
        assert 16_000 < len(server.prompts[1]) < 8192 * 3
        assert run.warnings == []

    def test_the_window_is_a_setting(self, scripted):
        server, run = scripted("fine", context_window=2048)
        run.ask(LONG)
        assert option(server.requests[0], "num_ctx") == 2048
        assert len(server.prompts[0]) < 2048 * 3

    @pytest.mark.parametrize("read", [1500, 4096])
    def test_a_truncated_prompt_is_noticed(self, scripted, read):
        server, run = scripted(Answer("guess", prompt_tokens=read), "fine")
        run.ask(LONG)
        run.ask(LONG)
        assert len(run.warnings) == 1 and "truncated" in run.warnings[0]
        assert len(server.prompts[1]) < read * 3


def test_token_and_call_limits_hold_in_every_format(scripted):
    server, run = scripted(Answer("long", completion_tokens=600), max_tokens=1000)
    run.ask(LONG[:600])
    assert option(server.requests[0], "max_tokens") < 800
    with pytest.raises(LimitReached, match="--max-tokens"):
        run.ask(LONG[:600])
    server, run = scripted("fine", max_calls=1)
    run.ask()
    with pytest.raises(LimitReached, match="--max-calls"):
        run.ask()
    assert len(server.requests) == 1
