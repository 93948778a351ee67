import os
from dataclasses import replace

import pytest

from reflexion_engine.errors import CannotRun
from reflexion_engine.events import Finished, ModelReplied, WarningRaised
from reflexion_engine.records import Outcome, Usage
from reflexion_engine.store import runs
from tests.support.sample_run import EVENTS, OUTCOME


def save(root, events=EVENTS):
    recorder = runs.RunRecorder(root)
    for event in events:
        recorder.record(event)
    return recorder.run_id


def test_a_run_comes_back_as_it_was(tmp_path):
    run_id = save(tmp_path)
    saved = runs.load(tmp_path)
    assert (saved.run_id, saved.events, saved.outcome) == (run_id, EVENTS, OUTCOME)
    assert list(tmp_path.iterdir()) == []


def test_bytes_that_were_never_text_survive(tmp_path):
    save(tmp_path, [WarningRaised("caf\udce9\r\n\u2028")])
    assert runs.load(tmp_path).events == (WarningRaised("caf\udce9\r\n\u2028"),)


def test_the_last_run_is_the_default_and_any_can_be_named(tmp_path):
    first, second = save(tmp_path), save(tmp_path, [Finished(Outcome("gave_up"))])
    assert [run.run_id for run in runs.list_runs(tmp_path)] == [second, first]
    assert runs.load(tmp_path).outcome.status == "gave_up"
    assert runs.load(tmp_path, first).outcome.status == "fixed"


def test_a_run_that_cannot_be_found_is_explained(tmp_path):
    with pytest.raises(CannotRun, match="Run `reflexion fix` first"):
        runs.load(tmp_path)
    save(tmp_path)
    last = save(tmp_path)
    with pytest.raises(CannotRun, match=f"The last one is {last}"):
        runs.load(tmp_path, "../*")
    with pytest.raises(CannotRun, match="Several runs"):
        runs.load(tmp_path, "2")


def test_a_run_cut_short_at_any_byte_opens_with_what_it_has(tmp_path):
    save(tmp_path)
    path = runs.load(tmp_path).path
    whole = path.read_bytes()
    for size in range(whole.index(b"\n"), len(whole) - 1, 97):
        path.write_bytes(whole[:size])
        saved = runs.load(tmp_path)
        assert saved.events == EVENTS[: len(saved.events)]
        assert "interrupted" in saved.outcome.reason


def test_a_disk_that_is_full_for_a_while_loses_only_that_while(tmp_path, full_disk):
    recorder = runs.RunRecorder(tmp_path)
    recorder.record(EVENTS[0])
    with full_disk(300):
        recorder.record(WarningRaised("long " * 100))
        recorder.record(WarningRaised("lost"))
    recorder.record(EVENTS[-1])
    assert runs.load(tmp_path).events == (EVENTS[0], EVENTS[-1])


def test_a_folder_that_cannot_be_made_fails_nothing(tmp_path, private_user_folders):
    (private_user_folders / "state").write_text("a file where the folder should be")
    save(tmp_path)
    assert runs.list_runs(tmp_path) == []


def test_old_runs_are_pruned_but_not_those_of_a_newer_version(tmp_path):
    save(tmp_path)
    newer = runs.load(tmp_path).path
    newer.write_text('{"version": 2}\n')
    with pytest.raises(CannotRun, match="newer"):
        runs.load(tmp_path)
    saved = [save(tmp_path, EVENTS[-1:]) for _ in range(25)]
    kept = [run.run_id for run in runs.list_runs(tmp_path)]
    assert len(kept) == 20 and kept[0] == saved[-1]
    assert newer.read_text() == '{"version": 2}\n'


def test_projects_long_unused_are_pruned(tmp_path, private_user_folders):
    for number in range(55):
        save(tmp_path / str(number), EVENTS[:1])
    assert len(list(private_user_folders.glob("state/reflexion/runs/*"))) == 50
    assert runs.list_runs(tmp_path / "54")


def test_a_huge_run_is_bounded_and_keeps_its_outcome(tmp_path):
    call = ModelReplied("actor", "openai/sample", "x" * 1_000_000, "", Usage())
    save(tmp_path, [call] * 12 + [EVENTS[-1]])
    saved = runs.load(tmp_path)
    assert saved.path.stat().st_size < 5_000_000 and saved.outcome == OUTCOME


def test_keys_are_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdef0123")
    save(tmp_path, [Finished(replace(OUTCOME, reason="KEY = 'sk-0123456789abcdef0123'"))])
    assert runs.load(tmp_path).outcome.reason == "KEY = '[redacted]'"


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_only_the_user_can_read_a_run(tmp_path, private_user_folders):
    save(tmp_path)
    assert {path.stat().st_mode & 0o077 for path in private_user_folders.rglob("*")} == {0}
