"""What a reply may say besides edits and look-ups."""

from pathlib import Path

import pytest

from reflexion_engine.agent.giving_up import needed_package, reason_to_give_up
from reflexion_engine.agent.renames import with_renames
from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.dependencies import how_to_add
from reflexion_engine.records import Rejected

NO_EDIT = Rejected("no_edit", "")


@pytest.mark.parametrize(
    "words",
    [
        "I will not give up yet.",
        "Give up on the cache and compute it directly.",
        "The retry loop should\ngive up after three tries.",
        "GIVE UP is not needed here.",
        "give_up(task) is called too early.",
        "If the test is wrong I would say so.",
        "I don't think the test is wrong.",
        "The test is not wrong.",
        "The test looks wrong at first, but the code is at fault.",
    ],
)
def test_talk_of_giving_up_is_not_giving_up(words):
    assert reason_to_give_up(words) is None


@pytest.mark.parametrize(
    "words",
    [
        "GIVE UP: 5 is no mean.",
        "**Give up:** 5 is no mean.",
        "GIVE UP - 5 is no mean.",
        "I looked.\n\nGIVE UP\n5 is\nno mean.",
        "5 is no mean.\nGIVE UP",
        "I give up. 5 is no mean.",
    ],
)
def test_the_reason_is_read_in_any_dress(words):
    assert reason_to_give_up(words) == "5 is no mean."


def test_a_needed_package_comes_with_the_projects_own_command():
    assert needed_package("Only a parser will do.\nNEEDS: `yaml`") == "yaml"
    assert needed_package("It NEEDS: more thought") is None
    assert needed_package("NEEDS: x;rm") is None
    python = Path("/my env/python")
    assert how_to_add(Project({"uv.lock": b""}), python, "yaml") == "uv add PyYAML"
    assert how_to_add(Project({}), python, "rich") == "'/my env/python' -m pip install rich"


def test_a_rename_takes_whole_words_of_the_source_and_keeps_the_files_form():
    project = Project(
        {
            "a.py": b"\xef\xbb\xbfold(old_style)\r\n",
            "b.py": b"x.old\n",
            "test_a.py": b"old()\n",
        }
    )
    said = []
    where = (lambda path: not path.startswith("test")), said.append
    patch = with_renames(NO_EDIT, "RENAME old new", project, *where)
    assert patch.files() == {"a.py": b"\xef\xbb\xbfnew(old_style)\r\n", "b.py": b"x.new\n"}
    assert list(with_renames(NO_EDIT, "RENAME `old` -> `new` b.py", project, *where).files()) == [
        "b.py"
    ]
    assert said == ["`old` was not renamed in what is read-only: test_a.py."]
    assert with_renames(NO_EDIT, "RENAME absent new", project, *where).fault == "bad_edit"
    assert with_renames(NO_EDIT, "Rename old to new.", project, *where) is NO_EDIT
