"""Files as releases wrote them. They must keep opening: add samples, and never edit these."""

import json
import shutil
from pathlib import Path

from reflexion_engine.models.base import Reply
from reflexion_engine.models.cache import ReplyCache
from reflexion_engine.records import Outcome, Rejected, Suspect, Usage
from reflexion_engine.store import files, lessons, runs, stops
from reflexion_engine.store.codec import decode
from reflexion_sandbox.report import RunReport
from reflexion_server.lsp.notes.saved import SavedMarks
from reflexion_server.lsp.patches.saved import SavedWork

SAMPLES = Path(__file__).with_name("samples")


def install(kind, topic, root):
    shutil.copytree(SAMPLES / f"{topic}-1", files.project_folder(kind, topic, root))


def test_lessons(tmp_path):
    install("data", "lessons", tmp_path)
    [lesson] = lessons.recall(tmp_path, [Suspect("stats.py", "mean", 2)])
    assert lesson.text == "The divisor was `len(xs) - 1`. Count the items."


def test_runs(tmp_path):
    install("state", "runs", tmp_path)
    saved = runs.load(tmp_path)
    assert len(saved.events) == 13
    assert saved.outcome.usage == Usage(2, 1800, 160, 0.5)
    assert isinstance(saved.outcome.attempts[0].verdict, Rejected)
    assert "+    return sum(xs) / len(xs)" in saved.outcome.patch.diff()


def test_runs_with_fields_and_events_added_later(tmp_path):
    install("state", "runs", tmp_path)
    path = runs.load(tmp_path).path
    added = '{"_type": "Later"}\n{"_type": "StageStarted", "later": 1,'
    path.write_text(path.read_text().replace('{"_type": "StageStarted",', added))
    assert len(runs.load(tmp_path).events) == 13


def test_replies(tmp_path):
    install("cache", "replies", tmp_path)
    cache = ReplyCache(tmp_path, enabled=True, fresh=False)
    assert cache.reply(cache.key("actor", "openai/sample", None, None, "Fix it.")) == Reply("Done.")
    assert cache.facts("openai/sample").window == 128_000


def test_a_stop_hooks_memory(tmp_path):
    install("state", "stops", tmp_path)
    said, tree = (stops.digest("finding"),), (stops.digest("tree"),)
    assert stops.recall(tmp_path) == stops.Memory({stops.digest("conversation"): 2}, said, tree)


def test_waiting_reviews():
    folder = files.user_folder("state") / "reviews"
    shutil.copytree(SAMPLES / "reviews-1", folder, copy_function=shutil.copyfile)
    [(_, saved)] = SavedWork(enabled=True).records.adopt(lambda root: root.name == "project")
    assert not saved.is_settled
    assert saved.tests == ("test_calc.py::test_add",)
    assert "+    return a + b" in saved.proof.outcome.patch.diff()
    assert "calc.py" in saved.proof.state.stamps


def test_an_applied_fix_and_its_diagnostics():
    for topic, sample in {"reviews": "reviews-2", "diagnostics": "diagnostics-1"}.items():
        folder = files.user_folder("state") / topic
        shutil.copytree(SAMPLES / sample, folder, copy_function=shutil.copyfile)
    [(run_id, saved)] = SavedWork(enabled=True).records.adopt(lambda root: True)
    assert saved.is_settled and "+    return a * RAET" in saved.way_back.diff()
    [(_, board)] = SavedMarks(board=None, documents=None).records.adopt(lambda root: True)
    note, failure = board.marks
    assert (note.run_id, note.reflection.kind) == (run_id, "fix")
    assert failure.node_id == "test_calc.py::test_add"


def test_verdicts_and_runs_of_the_suite():
    """A later judge may find these stale, but their records must still be readable."""
    run, verdict = (json.loads(path.read_text()) for path in sorted(SAMPLES.glob("verify-1/*")))
    assert "test_calc.py::test_add" in decode(RunReport, run["report"]).results
    outcome = decode(Outcome, verdict["outcome"])
    assert (outcome.status, outcome.verification.checked) == ("verified", 2)
