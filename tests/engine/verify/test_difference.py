"""What is compared, read from real repositories."""

import subprocess
from threading import Event
from types import SimpleNamespace

import pytest

from reflexion_engine.errors import CannotRun
from reflexion_engine.records import Task
from reflexion_engine.settings import Settings
from reflexion_engine.workspace.difference import read_difference
from tests.support.git import git

FILES = {"a.py": "a = 1\n", "b c.py": "b = 1\n", "lib/d.py": "d = 1\n", ".gitignore": "*.so\n"}


def read(root, buffers=None, **task):
    found = read_difference(Task(root, **task), Settings(), buffers or {}, Event())
    before, after = (
        {path: entry and entry.data for path, entry in tree.items()}
        for tree in (found.change.before, found.change.after)
    )
    return SimpleNamespace(**vars(found), before=before, after=after)


def everything(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_staged_untracked_renamed_and_binary_files_count_and_nothing_is_run_or_written(repository):
    root = repository(FILES, ("a.py", "1", "2"), ("__pycache__/a.pyc", "", "x"), ("e.so", "", "x"))
    git(root, "mv", "b c.py", "é.py")
    (root / "logo.png").write_bytes(b"\0\xff")
    (root / ".git/info").mkdir(exist_ok=True)
    (root / ".git/info/attributes").write_text("* filter=spy diff=spy\n")
    for key in ("filter.spy.clean", "diff.spy.textconv", "core.fsmonitor"):
        git(root, "config", key, f"touch {root}/spied")
    before = everything(root)
    found = read(root, {"lib/d.py": b"d = 2\n"})
    assert found.after == {
        "a.py": b"a = 2\n",
        "b c.py": None,
        "é.py": b"b = 1\n",
        "logo.png": b"\0\xff",
        "lib/d.py": b"d = 2\n",
    }
    assert (found.before["a.py"], found.before["é.py"]) == (b"a = 1\n", None)
    assert everything(root) == before


def test_what_the_copy_leaves_out_stays_out(repository):
    root = repository({".env": "KEY=1\n", "lib/.env": "KEY=1\n"}, ("lib/.env", "", None))
    assert read(root).before == {}
    assert read(root, diff=b"--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-KEY=1\n+KEY=2\n").before == {}


def test_a_commit_keeps_its_digest_and_an_ignored_file_changes_it(repository):
    root = repository(FILES, ("a.py", "1", "2"))
    judged = read(root).new_tree
    git(root, "commit", "-qam", "next")
    (root / "lib/d.py").write_bytes(b"d = 1\r\n")
    (root / ".coverage").touch()
    assert (read(root).old_tree, read(root).after) == (judged, {})
    (root / "built.so").touch()
    assert read(root).old_tree != judged


def test_a_base_means_the_merge_base_and_a_shallow_clone_is_explained(repository, tmp_path):
    root = repository(FILES)
    for branch, file in (("theirs", "a.py"), ("ours", "lib/d.py")):
        git(root, "checkout", "-qb", branch, *["HEAD^"] * (branch == "ours"))
        (root / file).write_text("changed = 1\n")
        git(root, "commit", "-qam", branch)
    assert list(read(root, base="theirs").after) == ["lib/d.py"]
    assert list(read(root / "lib", base="theirs").after) == ["d.py"]
    with pytest.raises(CannotRun, match="no revision --all"):
        read(root, base="--all")
    git(tmp_path, "clone", "-q", "--depth=1", "--no-single-branch", root.as_uri(), "shallow")
    with pytest.raises(CannotRun, match="fetch-depth: 0"):
        read(tmp_path / "shallow", base="origin/theirs")


def test_a_diff_is_applied_to_a_copy(repository):
    root = repository(FILES, ("a.py", "1", "2"), ("lib/d.py", "", None))
    git(root, "mv", "b c.py", "b.py")
    (root / "logo.png").write_bytes(b"\0\xff")
    git(root, "add", "-A")
    expected = read(root)
    diff = subprocess.check_output(["git", "diff", "--cached", "--binary", "-M"], cwd=root)
    with pytest.raises(CannotRun, match="cannot be applied"):
        read(root, diff=diff)
    git(root, "reset", "-q", "--hard")
    before, found = everything(root), read(root, diff=diff)
    assert (found.before, found.after) == (expected.before, expected.after)
    assert everything(root) == before
    for bad in (b"hello\n", b"--- /dev/null\n+++ b/../out.py\n@@ -0,0 +1 @@\n+x\n"):
        with pytest.raises(CannotRun, match="cannot be applied"):
            read(root, diff=bad)


def test_without_a_repository_or_a_commit_only_a_diff_can_be_judged(tmp_path):
    with pytest.raises(CannotRun, match="not in a git repository"):
        read(tmp_path)
    diff = b"--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+x\n"
    assert read(tmp_path, diff=diff).after == {"a.py": b"x\n"}
    git(tmp_path, "init", "-q")
    with pytest.raises(CannotRun, match="no commit yet"):
        read(tmp_path)
