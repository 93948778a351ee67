"""What is compared, read from real repositories."""

import hashlib
import os
import shutil
import subprocess

import pytest

from reflexion_engine.errors import CannotRun
from reflexion_engine.records import Task
from reflexion_engine.settings import Settings
from reflexion_engine.workspace.difference import base_text, both_listings
from reflexion_sandbox.request import Entry
from tests.engine.verify.trees import on_disk, output, read, sides, texts
from tests.support.agent_changes import write
from tests.support.git import git

FILES = {"a.py": "a = 1\n", "b c.py": "b = 1\n", "lib/d.py": "d = 1\n", ".gitignore": "*.so\n"}
LOCAL = ("-c", "protocol.file.allow=always")


def commit(root, files=None):
    write(root, files or {})
    git(root, "add", "-A")
    git(root, "commit", "-qm", "next")


def test_all_that_git_lists_counts_but_caches_and_environments(repository):
    root = repository(
        FILES, ("__pycache__/a.pyc", "", "x"), ("e.so", "", "x"), (".coverage", "", "x")
    )
    write(root, {"env/pyvenv.cfg": "", "env/bin/python": "", "web/node_modules/a.js": ""})
    assert not read(root)
    git(root, "mv", "b c.py", "é.py")
    write(root, {"sample.log": "x"})
    git(root, "config", "core.fsmonitor", f"touch {root}/spied")
    before, found = on_disk(root, with_git=True), read(root)
    assert texts(found.change.after) == {"b c.py": None, "é.py": b"b = 1\n", "sample.log": b"x"}
    assert on_disk(root, with_git=True) == before


def test_unsaved_buffers_count_as_their_files_would(repository):
    root = repository(FILES, ("b c.py", "1", "2"))
    buffers = {"a.py": b"a = 1\n", "b c.py": b"b = 1\n", "lib/d.py": b"", "new/n.txt": b"n"}
    found = read(root, buffers | {"ignored.so": b"", "../beside.py": b""})
    assert texts(found.change.after) == {"lib/d.py": b"", "new/n.txt": b"n"}
    assert found.new_tree != read(root, buffers).new_tree
    assert texts(read(root, buffers, staged=True).common)["lib/d.py"] == b"d = 1\n"


def test_what_the_copy_cannot_hold_is_still_a_change(repository):
    files = {".gitattributes": "*/.env filter=crypt\n", ".env": "A=1\n", "data/x": "1"}
    root = repository(files | {"a/.env": "A=1\n", "b/.env": "A=1\n"}, ("b/.env", "", None))
    write(root, {"a/.env": "A=2\n", "data/x": "2", ".env.local": "A=2\n"})
    found = read(root, settings=Settings(exclude=("data",)))
    assert found and not found.change
    assert found.uncopied == ("a/.env", "b/.env", "data/x")
    write(root, {".env": "A=2\n"})
    assert texts(read(root).change.before) == {".env": b"A=1\n", "data/x": b"1"}
    patched = read(root, diff=b"--- a/a/.env\n+++ b/a/.env\n@@ -1 +1 @@\n-A=2\n+A=3\n")
    assert (bool(patched.change), patched.uncopied) == (False, ("a/.env",))


def test_an_untracked_env_file_is_a_change_but_leaves_the_old_side_whole(repository):
    root = repository(FILES, (".env", "", "A=1\n"))
    assert read(root).uncopied == (".env",)
    write(root, {"a.py": ""})
    assert not read(root).uncopied


def test_the_old_side_is_converted_as_the_old_attributes_say(repository):
    attributes = "*.u working-tree-encoding=UTF-16LE\n*.id ident\n*.bat eol=crlf\n*.f filter=f\n"
    root = repository({".gitattributes": attributes, "smudge.sh": "tr a-z A-Z"})
    git(root, "config", "filter.f.smudge", "sh ./smudge.sh")
    git(root, "config", "filter.f.clean", "tr A-Z a-z")
    (root / "a.u").write_bytes("é\n".encode("utf-16-le"))
    commit(root, {"a.id": "$Id$\n", "lib/a.bat": "x\n", "a.f": "x\n"})
    for name in ("a.id", "lib/a.bat", "a.f"):
        (root / name).unlink()
    git(root, "checkout", ".")
    old = on_disk(root)
    assert not read(root)
    write(root, {"a.u": "", "a.id": "", "a.f": "", "lib/a.bat": ""})
    assert sides(root, read(root))[0] == old
    assert texts(read(root / "lib").change.before) == {"a.bat": b"x\r\n"}
    git(root, "checkout", ".")
    write(root, {".gitattributes": attributes.replace("crlf", "lf"), "lib/a.bat": "x\n"})
    git(root, "add", "-A")
    assert sides(root, read(root))[0] == old


def test_an_old_file_that_cannot_be_rebuilt_is_named(repository):
    def pointer(data):
        name = hashlib.sha256(data).hexdigest()
        return name, f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize 4\n"

    (kept, here), (_, gone) = pointer(b"here"), pointer(b"gone")
    files = {".gitattributes": "locked filter=f\n", "here": here, "gone": gone, "locked": "x"}
    root = repository(files | FILES)
    write(root, {f".git/lfs/objects/{kept[:2]}/{kept[2:4]}/{kept}": "here"})
    for key, value in (("clean", "cat"), ("smudge", "false"), ("required", "true")):
        git(root, "config", f"filter.f.{key}", value)
    lost = output(root, "rev-parse", "HEAD:a.py").decode().strip()
    (root / ".git/objects" / lost[:2] / lost[2:]).unlink()
    write(root, dict.fromkeys(("here", "gone", "locked", "a.py", "lib/d.py"), "new"))
    found = read(root)
    assert texts(found.change.before) == {"here": b"here", "lib/d.py": b"d = 1\n"}
    assert found.uncopied == ("a.py", "gone", "locked")


def test_submodules_are_compared_file_by_file(repository, tmp_path):
    root = repository(FILES)
    for name in ("inner", "outer"):
        git(tmp_path, "init", "-q", name)
        if name == "outer":
            git(tmp_path / name, *LOCAL, "submodule", "add", "-q", tmp_path / "inner", "inner")
        commit(tmp_path / name, {f"{name}.py": "1"})
    git(root, *LOCAL, "submodule", "add", "-q", tmp_path / "outer", "sub")
    git(root, *LOCAL, "submodule", "update", "-q", "--init", "--recursive")
    added = {".gitmodules", "sub/.gitmodules", "sub/outer.py", "sub/inner/inner.py"}
    assert read(root).change.before == dict.fromkeys(added)
    commit(root)
    old = on_disk(root)
    assert not read(root)

    write(root, {"sub/inner/inner.py": "2", "sub/new.py": ""})
    assert texts(read(root).change.before) == {"sub/inner/inner.py": b"1", "sub/new.py": None}
    for folder in ("sub/inner", "sub"):
        commit(root / folder)
    assert sides(root, read(root))[0] == old and not read(root).uncopied
    assert sides(root, read(root, staged=True)) == (old, old)
    git(root, "add", "sub")
    assert sides(root, read(root, staged=True)) == (old, on_disk(root))

    git(root, "rm", "-qf", "sub")
    assert sides(root, read(root))[0] == old and not read(root).uncopied
    shutil.rmtree(root / ".git/modules")
    assert read(root).uncopied == ("sub",)
    git(root, "reset", "-q", "--hard")
    assert not read(root)
    git(root, "update-index", "--cacheinfo", f"160000,{'1' * 40},sub")
    assert read(root).uncopied == ("sub",)


def test_what_git_was_told_to_overlook_is_no_change_but_is_in_the_digest(repository):
    root = repository(FILES)
    git(root, "config", "core.fileMode", "false")
    git(root, "update-index", "--assume-unchanged", "a.py")
    digests = {read(root).new_tree}
    for step in (lambda: write(root, {"a.py": "a = 2\n"}), lambda: (root / "b c.py").chmod(0o755)):
        step()
        assert not read(root)
        digests.add(read(root).new_tree)
    assert len(digests) == 3
    assert texts(read(root, staged=True).common) == {"a.py": b"a = 1\n"}
    write(root, {"b c.py": "b = 2\n"})
    git(root, "update-index", "--chmod=+x", "lib/d.py")
    change = read(root).change
    modes = {path: (change.before[path].mode, change.after[path].mode) for path in change.after}
    assert modes == {"b c.py": ("executable", "executable"), "lib/d.py": ("file", "executable")}


def test_without_links_a_link_is_a_file(repository):
    root = repository(FILES)
    (root / "link").symlink_to("a.py")
    commit(root)
    git(root, "config", "core.symlinks", "false")
    (root / "link").unlink()
    write(root, {"link": "a.py"})
    assert not read(root)
    write(root, {"link": "lib"})
    assert read(root).change.before == {"link": Entry(b"a.py")}


def test_a_sparse_checkout_deletes_nothing(repository):
    root = repository(FILES)
    commit(root, {"lib/d.py": "d = 2\n"})
    git(root, "sparse-checkout", "set", "--cone", "--sparse-index", "other")
    assert not read(root) and not read(root, staged=True) and not read(root, staged=True).common
    write(root, {"a.py": ""})
    found = read(root, base="HEAD^")
    assert (list(found.change.after), found.uncopied) == (["a.py"], ("lib/d.py",))


def test_staged_is_what_a_hook_is_asked_to_commit(repository, tmp_path, monkeypatch):
    root = repository(FILES, ("a.py", "1", "2"), ("lib/d.py", "1", "2"), ("e.so", "", "x"))
    write(
        root,
        {
            "forgotten.py": "",
            ".git/hooks/pre-commit": '#!/bin/sh\ncp "$GIT_INDEX_FILE" .git/asked\nexit 1',
        },
    )
    (root / ".git/hooks/pre-commit").chmod(0o755)
    git(root, "add", "a.py")
    with pytest.raises(subprocess.CalledProcessError):
        git(root, "-c", "core.hooksPath=.git/hooks", "commit", "-m", "x", "lib/d.py")
    assert list(read(root, staged=True).change.after) == ["a.py"]
    git(tmp_path, "clone", "-q", root, "other")
    monkeypatch.setenv("GIT_DIR", str(root / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(root / ".git/asked"))
    found = read(root, staged=True)
    assert texts(found.change.after) == {"lib/d.py": b"d = 2\n"}
    assert texts(found.common) == {"a.py": b"a = 1\n", "forgotten.py": None}
    assert list(read(root / "lib", staged=True).change.after) == ["d.py"]
    assert both_listings(Task(root / "lib", staged=True)).differing == ["lib/d.py"]
    assert not read(tmp_path / "other", staged=True)


def test_staged_files_are_as_git_converted_them(repository):
    root = repository({".gitattributes": "*.txt text eol=lf\n", "a.txt": "1\n"})
    (root / "a.txt").write_bytes(b"2\r\n")
    git(root, "add", "a.txt")
    assert texts(read(root, staged=True).change.after) == {"a.txt": b"2\n"}
    assert texts(read(root).change.after) == {"a.txt": b"2\r\n"}


def test_a_file_that_git_stops_tracking_is_a_change(repository):
    root = repository(FILES)
    git(root, "rm", "-q", "--cached", "a.py")
    assert read(root, staged=True).change.after == {"a.py": None}
    write(root, {".git/info/exclude": "a.py"})
    assert read(root).uncopied == read(root, staged=True).uncopied == ("a.py",)


def test_gits_settings_may_come_from_the_environment(repository, tmp_path, monkeypatch):
    root = repository(FILES, ("x.one", "", "x"))
    write(tmp_path, {"ignore": "*.one\n", "config": f"[core]\nexcludesFile = {tmp_path}/ignore\n"})
    with monkeypatch.context() as patch:
        patch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
        assert not read(root)
    assert read(root)
    for name, value in (
        ("COUNT", 1),
        ("KEY_0", "core.excludesFile"),
        ("VALUE_0", tmp_path / "ignore"),
    ):
        monkeypatch.setenv(f"GIT_CONFIG_{name}", str(value))
    assert not read(root)


def test_a_merge_answers_for_what_was_added_to_gits_own_result(repository):
    lines = "one\n\n\n\ntwo\n\n\n\nthree\n"
    root = repository(FILES | {"both": lines})
    git(root, "checkout", "-qb", "trunk")
    commit(root, {"a.py": "theirs\n", "both": lines.replace("one", "1").replace("three", "theirs")})
    git(root, "checkout", "-qb", "ours", "HEAD^")
    commit(root, {"lib/d.py": "ours\n", "both": lines.replace("three", "ours")})
    with pytest.raises(subprocess.CalledProcessError):
        git(root, "merge", "trunk")
    with pytest.raises(CannotRun, match="both has a conflict"):
        read(root, staged=True)
    kept = lines.replace("one", "1").replace("three", "ours")
    write(root, {"both": kept})
    git(root, "add", "both")
    before, found = on_disk(root, with_git=True), read(root, staged=True)
    assert found and not found.change and on_disk(root, with_git=True) == before
    write(root, {"both": "resolved\n"})
    assert texts(read(root).change.before) == {"both": kept.encode()}
    assert base_text(Task(root), "a.py") == b"theirs\n"
    assert list(read(root, base="trunk").change.after) == ["both", "lib/d.py"]
    assert both_listings(Task(root)).differing == ["a.py", "both"]


def test_a_commit_keeps_its_digest_and_any_other_file_changes_it(repository):
    root = repository(
        FILES | {".gitignore": "*.log\n", ".gitattributes": "*.n filter=n\n", "a.n": "1"}
    )
    git(root, "config", "filter.n.clean", "tr 2 1")
    write(root, {"a.py": "a = 2\n"})
    judged = read(root).new_tree
    commit(root)
    write(root, {".coverage": "", ".pytest_cache/x": "", "lib/__pycache__/d.pyc": ""})
    digests = [read(root).old_tree]
    assert digests == [judged]
    for files in ({"run.log": "1"}, {"run.log": "22"}, {"a.n": "2"}):
        write(root, files)
        digests.append(read(root).old_tree)
    (root / "empty").mkdir()
    assert not read(root) and len({*digests, read(root).old_tree}) == 5


def test_a_base_means_the_merge_base_and_a_shallow_clone_is_explained(repository, tmp_path):
    root = repository(FILES)
    for branch, file in (("theirs", "a.py"), ("ours", "lib/d.py")):
        git(root, "checkout", "-qb", branch, *["HEAD^"] * (branch == "ours"))
        commit(root, {file: "changed = 1\n"})
    assert list(read(root, base="theirs").change.after) == ["lib/d.py"]
    assert list(read(root / "lib", base="theirs").change.after) == ["d.py"]
    task = Task(root / "lib", base="theirs")
    assert [base_text(task, p) for p in ("d.py", "../a.py", "x")] == [b"d = 1\n", b"a = 1\n", None]
    with pytest.raises(CannotRun, match="no revision --all"):
        read(root, base="--all")
    git(tmp_path, "clone", "-q", "--depth=1", "--no-single-branch", root.as_uri(), "shallow")
    with pytest.raises(CannotRun, match="fetch-depth: 0"):
        read(tmp_path / "shallow", base="origin/theirs")


@pytest.mark.parametrize("style", ["diff.noprefix", "diff.mnemonicPrefix"])
def test_a_diff_is_applied_to_a_copy(repository, style):
    root = repository(FILES, ("a.py", "1", "2"), ("lib/new/n.py", "", "n = 1\n"))
    git(root, "mv", "b c.py", "lib/b.py")
    (root / "logo.png").write_bytes(b"\0\xff")
    (root / "lib/d.py").chmod(0o755)
    (root / "link").symlink_to("a.py")
    git(root, "add", "-A")
    expected, staged = read(root), ("-c", f"{style}=true", "diff", "--cached", "--binary", "-M")
    diff = output(root, *staged)
    rename = output(root, *staged, "--", "b c.py", "lib/b.py")
    wider = output(root, *staged, "--", "a.py", "lib/new")
    with pytest.raises(CannotRun, match="cannot be applied"):
        read(root, diff=diff)
    git(root, "reset", "-q", "--hard")
    before = on_disk(root, with_git=True)
    assert read(root, diff=diff).change == expected.change
    assert list(read(root, diff=rename).change.after) == ["b c.py", "lib/b.py"]
    assert list(read(root / "lib", diff=wider).change.after) == ["new/n.py"]
    assert on_disk(root, with_git=True) == before


@pytest.mark.parametrize("name", ["../out.py", ".git/config2", "link/x.py", "a.py/x.py"])
def test_a_diff_that_leaves_the_project_is_refused(repository, tmp_path, name):
    root = repository(FILES)
    (root / "link").symlink_to(tmp_path)
    for bad in (b"hello\n", f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+x\n".encode()):
        with pytest.raises(CannotRun, match="cannot be applied"):
            read(root, diff=bad)
    assert os.listdir(tmp_path).count("x.py") == 0


def test_a_diff_needs_no_repository_and_a_first_commit_no_base(tmp_path):
    with pytest.raises(CannotRun, match="not in a git repository"):
        read(tmp_path)
    diff = b"--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+x\n"
    assert texts(read(tmp_path, diff=diff).change.after) == {"a.py": b"x\n"}
    git(tmp_path, "init", "-q")
    write(tmp_path, {"a.py": "", "b.py": ""})
    assert read(tmp_path).is_first and read(tmp_path).change.before == {"a.py": None, "b.py": None}
    git(tmp_path, "add", "a.py")
    found = read(tmp_path, staged=True, base="main")
    assert (found.change.before, found.common) == ({"a.py": None}, {"b.py": None})
    assert base_text(Task(tmp_path), "a.py") is None
