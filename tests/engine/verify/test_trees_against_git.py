"""Random work in real repositories, with git's own checkouts and status as the oracle."""

import os
import random
import shutil
import subprocess

import pytest

from reflexion_engine.records import Task
from reflexion_engine.workspace.difference import both_listings
from tests.engine.verify.trees import on_disk, output, read, sides
from tests.support.git import git

NAMES = ("a", "b c", "é*", "d", "d/e", "d/f", "d/f/g", "x.crlf", "d/y.upper", "z.id", "w.log")
ATTRIBUTES = "*.crlf text eol=crlf\n*.upper filter=upper\n*.id ident\n"
CONFIG = ("filter.upper.smudge=tr a-z A-Z", "filter.upper.clean=tr A-Z a-z")
OPTIONS = ("core.splitIndex=true", "diff.noprefix=true", "diff.mnemonicPrefix=true")
FIRST, COUNT = map(int, os.environ.get("TREE_SEEDS", "0,8").split(","))


def remove(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def edit(root, chance):
    path = root / (name := chance.choice(NAMES))
    for folder in reversed(path.relative_to(root).parents):
        if (root / folder).is_symlink() or (root / folder).is_file():
            remove(root / folder)
    path.parent.mkdir(parents=True, exist_ok=True)
    action = chance.choice(["write", "write", "write", "delete", "link", "chmod"])
    if action == "chmod" and path.is_file() and not path.is_symlink():
        path.chmod(path.stat().st_mode ^ 0o111)
        return
    remove(path)
    if action == "link":
        # Git cannot see past a loop of links.
        path.symlink_to(chance.choice([".", "nowhere"] if name[0] == "d" else ["d", "d/e"]))
    elif action != "delete":
        end = "\r\n" if name.endswith(".crlf") else "\n"
        path.write_bytes(f"TEXT {chance.randrange(3)}{end}".encode())


def checked_out(root, folder, revision):
    options = (word for line in CONFIG for word in ("-c", line))
    git(root, "clone", "-q", "--shared", "--no-checkout", *options, ".", folder)
    git(folder, "checkout", "-q", revision)
    return on_disk(folder)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_both_trees_are_gits_own(tmp_path, seed):
    chance = random.Random(seed)
    (root := tmp_path / "project").mkdir()
    git(root, "init", "-q")
    for line in (*CONFIG, chance.choice(OPTIONS)):
        git(root, "config", *line.split("="))
    (root / ".gitattributes").write_text(ATTRIBUTES)
    for _ in range(10):
        edit(root, chance)
    git(root, "add", "-A")
    git(root, "commit", "-qm", "start")
    head = output(root, "rev-parse", "HEAD").decode().strip()
    for _ in range(chance.randrange(7)):
        edit(root, chance)
        if stage := chance.choice([(), (), ("add", "-A"), ("add", "-N", "."), ("add", "-u")]):
            subprocess.run(["git", *stage], cwd=root, capture_output=True)

    untouched = on_disk(root, with_git=True)
    unstaged, staged = read(root), read(root, staged=True)
    named = [both_listings(Task(root, staged=it)).differing for it in (False, True)]
    assert on_disk(root, with_git=True) == untouched
    assert not staged.uncopied and not (unstaged.change and unstaged.uncopied)

    old = checked_out(root, tmp_path / "old", head)
    assert sides(root, unstaged) == (old, on_disk(root))
    assert set(unstaged.change.after) <= set(named[0])
    if not output(root, "status", "--porcelain"):
        assert not unstaged

    git(root, "commit", "-q", "--allow-empty", "-m", "staged")
    commit = output(root, "rev-parse", "HEAD").decode().strip()
    assert sides(root, staged) == (old, checked_out(root, tmp_path / "new", commit))
    listed = os.fsdecode(output(root, "diff", "-z", "--name-only", "--no-renames", head, commit))
    assert sorted(staged.change.after) == named[1] == sorted(listed.split("\0")[:-1])

    git(root, "add", "-A")
    diff = output(root, "diff", "--cached", "--binary", "-M", head)
    assert bool(unstaged.change) == bool(diff)
    if not any(ending in diff for ending in (b".crlf", b".upper")):  # A diff holds git's form.
        patched = read(tmp_path / "old", diff=diff)
        assert sides(tmp_path / "old", patched) == (old, on_disk(root))
