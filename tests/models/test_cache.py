import itertools

import pytest

from reflexion_engine.models.hosted import HostedClient
from reflexion_engine.records import Usage
from tests.support.scripted_server import HttpError


@pytest.fixture
def server(serve):
    numbers = itertools.count(1)
    return serve([lambda _: f"reply {next(numbers)}"])


@pytest.fixture
def run_once(server, start_run):
    def run_once(fixed=True, text="Fix it.", **settings):
        run = start_run(**server.settings | settings)
        reply = run.ask(text)
        run.model.settle(fixed)
        return reply.text

    return run_once


@pytest.mark.slow
def test_the_same_run_again_is_free_and_needs_no_worker(server, run_once, start_run):
    run_once()
    unstarted = HostedClient()
    again = start_run(client=unstarted, **server.settings, max_calls=0)
    assert again.ask().text == "reply 1"
    assert again.replies[0].cached and again.budget.usage == Usage()
    assert len(server.requests) == 1 and not unstarted.ready()


@pytest.mark.slow
def test_a_retry_after_giving_up_is_a_fresh_try(run_once):
    assert [run_once(fixed=False), run_once()] == ["reply 1", "reply 2"]


def test_a_replay_that_no_longer_fixes_is_forgotten(run_once):
    assert [run_once(), run_once(fixed=False), run_once()] == ["reply 1", "reply 1", "reply 2"]


def test_a_retry_after_discarding_replaces_the_reply(run_once):
    assert [run_once(), run_once(fresh=True), run_once()] == ["reply 1", "reply 2", "reply 2"]


def test_with_the_cache_off_nothing_is_read_or_written(run_once, private_user_folders):
    assert run_once(cache=False) == "reply 1"
    assert list(private_user_folders.iterdir()) == []
    assert [run_once(), run_once(cache=False), run_once()] == ["reply 2", "reply 3", "reply 2"]


@pytest.mark.parametrize("other", [{"temperature": 1.0}, {"model": "openai/b"}, {"text": "Hm."}])
def test_another_question_is_asked_anew(run_once, other):
    assert [run_once(), run_once(**other)] == ["reply 1", "reply 2"]


def test_another_server_is_asked_anew(run_once, serve):
    assert [run_once(), run_once(**serve(["other"]).settings)] == ["reply 1", "other"]


def test_addresses_in_reprs_do_not_defeat_the_cache(run_once):
    run_once(text="<Cart at 0x7f3a2c1d9e50>")
    assert run_once(text="<Cart at 0x7f99aa01bc10>") == "reply 1"


def test_one_prompt_asked_twice_replays_both_answers(server, start_run):
    for _ in range(2):
        run = start_run(**server.settings)
        assert [run.ask().text, run.ask().text] == ["reply 1", "reply 2"]
        run.model.settle(True)


def test_a_replay_does_not_repeat_an_overflow(serve, run_once):
    tight = serve([HttpError(400, "context length exceeded"), "fits"])
    assert [run_once(text="x" * 9000, **tight.settings) for _ in range(2)] == ["fits", "fits"]
    assert len(tight.requests) == 2


def test_damaged_entries_are_replaced(run_once, private_user_folders):
    run_once()
    for path in private_user_folders.rglob("*.json"):
        path.write_bytes(path.read_bytes()[:30])
    assert [run_once(), run_once()] == ["reply 2", "reply 2"]


def test_entries_of_a_newer_version_are_left_alone(run_once, private_user_folders):
    run_once()
    paths = list(private_user_folders.rglob("*.json"))
    for path in paths:
        path.write_text('{"version": 2}')
    assert [run_once(), run_once(fixed=False)] == ["reply 2", "reply 3"]
    assert {path.read_text() for path in paths} == {'{"version": 2}'}


def test_a_cache_that_cannot_be_written_fails_nothing(run_once, private_user_folders):
    (private_user_folders / "cache").write_text("a file where the folder should be")
    assert [run_once(), run_once()] == ["reply 1", "reply 2"]
