import subprocess

import pytest

from reflexion_engine.code.project import Project
from reflexion_engine.workspace.history import changed_lines
from tests.engine.repair.harness import added, program, repair
from tests.support.programs import need
from tests.support.projects import read_tree

SLUG = 'def slug(title):\n    return "-".join(title.casefold().split())\n'
CHECKS = ("slug('A b') == 'a-b'", "slug('Straße  x') == 'strasse-x'", "slug('') == ''")


def git(root, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    subprocess.run([need("git"), *identity, *arguments], cwd=root, check=True, capture_output=True)


def commit(root):
    git(root, "init")
    git(root, "add", ".")
    git(root, "commit", "--no-gpg-sign", "-m", "Start")
    return root


@pytest.mark.slow
def test_part_of_an_uncommitted_change_is_undone_with_a_warning(project):
    root = commit(project(program(SLUG, *CHECKS)))
    edited = SLUG.replace("casefold", "expandtabs").replace("())\n", "())  # kept\n")
    (root / "subject.py").write_text(edited)
    before = read_tree(root)
    outcome = repair(root)
    assert added(outcome) == ['return "-".join(title.casefold().split())  # kept']
    assert [doubt.kind for doubt in outcome.doubts] == ["undoes_edit"]
    assert read_tree(root) == before


@pytest.mark.slow
def test_a_refactor_is_not_reverted_to_mend_one_word(project):
    root = commit(project(program(SLUG, *CHECKS)))
    words = "def words(text):\n    return text.expandtabs().split()\n"
    refactored = SLUG.replace("title.casefold().split()", "words(title)")
    (root / "subject.py").write_text(refactored + words)
    outcome = repair(root)
    assert outcome.status == "gave_up"
    assert "takes back your change" in outcome.leads[0].doubts[0]


@pytest.mark.slow
def test_an_uncommitted_typo_needs_no_warning(project):
    root = commit(project(program(SLUG, *CHECKS)))
    (root / "subject.py").write_text(SLUG.replace("title.", "titel."))
    outcome = repair(root)
    assert (outcome.origin, outcome.warnings) == ("rule", ())


def test_changed_lines_ignore_line_endings_and_untracked_files(project):
    root = commit(project({"app/a b.py": b"a\nb\nc\nd\ne\n", "app/same.py": b"a\n"}))
    now = {"a b.py": b"A\r\nb\r\nc\r\ne\r\n", "same.py": b"a\r\n", "new.py": b"x\n"}
    assert changed_lines(root / "app", Project(now), now) == {"a b.py": {1, 3, 4}}


def test_there_are_no_changed_lines_without_a_commit(project):
    root, files = project({"a.py": b"a\n"}), {"a.py": b"b\n"}
    assert changed_lines(root, Project(files), files) == {}
    git(root, "init")
    assert changed_lines(root, Project(files), files) == {}


def test_no_command_from_the_repositorys_configuration_is_run(project, tmp_path):
    root = commit(project({"a.py": b"a\n", ".gitattributes": b"* filter=x diff=x\n"}))
    marker = tmp_path / "ran"
    for key in ("core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv"):
        git(root, "config", key, f"touch {marker}")
    files = {"a.py": b"b\n"}
    assert changed_lines(root, Project(files), files) == {"a.py": {1}}
    assert not marker.exists()


@pytest.mark.slow
def test_fixing_newly_written_code_is_no_undoing(project):
    checks = ("upto(0) == []", "upto(2) == [0, 1]", "upto(3) == [0, 1, 2]", "upto(1) == [0]")
    root = commit(project(program(SLUG, *checks)))
    new = "\n\ndef upto(n):\n    return list(range(n + 1))\n"
    (root / "subject.py").write_text(SLUG + new)
    outcome = repair(root)
    assert (added(outcome), outcome.warnings) == (["return list(range(n))"], ())
