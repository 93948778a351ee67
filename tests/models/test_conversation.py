from reflexion_engine.models.base import Prompt

MARK = {"cache_control": {"type": "ephemeral"}}
FIRST = Prompt("Be brief.", "The failure.\nThe notes.", stable=len("The failure.\n"))
GROWN = FIRST.then("READ a.py", "a = 1")


def test_a_conversation_is_sent_as_messages(serve, start_run):
    server = serve(["ok"])
    run = start_run(**server.settings)
    run.model.ask("actor", lambda _: GROWN)
    assert server.requests[0].body["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "The failure.\nThe notes."},
        {"role": "assistant", "content": "READ a.py"},
        {"role": "user", "content": "a = 1"},
    ]
    assert run.replies[0].prompt.startswith(FIRST.text) and "a = 1" in run.replies[0].prompt


def test_the_stable_start_and_the_growing_end_are_marked_for_claude(serve, start_run):
    server = serve(["ok"], "anthropic")
    run = start_run(**server.settings)
    for prompt in (FIRST, GROWN):
        run.model.ask("actor", lambda _, prompt=prompt: prompt)
    first, grown = (request.body["messages"] for request in server.requests)
    assert first[0]["content"] == [
        {"type": "text", "text": "The failure.\n"} | MARK,
        {"type": "text", "text": "The notes."},
    ]
    assert grown[0] == first[0]
    assert grown[-1]["content"] == [{"type": "text", "text": "a = 1"} | MARK]


def test_the_stable_start_is_marked_for_openai_models_that_need_it(serve, start_run):
    server = serve(["ok"], "openai", "gpt-5.6")
    start_run(**server.settings).model.ask("actor", lambda _: FIRST)
    assert server.requests[0].body["messages"][1]["content"] == [
        {"type": "text", "text": "The failure.\n", "prompt_cache_breakpoint": {"mode": "explicit"}},
        {"type": "text", "text": "The notes."},
    ]
