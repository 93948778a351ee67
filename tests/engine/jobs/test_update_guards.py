import pytest

from reflexion_engine.judge.updates.doubts import update_doubts
from reflexion_engine.judge.updates.values import machine_name_in
from reflexion_engine.patch import FileChange, Patch
from reflexion_engine.records import Expectation
from reflexion_engine.run import update_tests


def doubts(*changes):
    return update_doubts([Expectation("test_a.py", n, *it) for n, it in enumerate(changes, 1)])


@pytest.mark.parametrize(
    "changes",
    [
        [("170", "-1"), ("60", "-1")],
        [("'a'", "'error'"), ("1", "2"), ('"b"', '"error"')],
        [("State.PAID", "State.UNKNOWN"), ("State.SENT", "State.UNKNOWN")],
        [("assert f(1) == 3\nassert f(2) == 5", "# Now:\nassert f(1) == 0\nassert f(2) == 0")],
        [("total: 17", "total: n/a"), ("total: 60", "total: n/a")],
        [("[1]", "[]")],
    ],
)
def test_values_that_become_one_or_nothing_are_doubted(changes):
    assert [doubt.kind for doubt in doubts(*changes)] == ["unexplained"]


@pytest.mark.parametrize(
    "changes",
    [
        [("170", "171"), ("60", "61")],
        [("'Hello'", "'Hi'"), ('"Hello"', "'Hi'")],
        [("greet('a')", "greet('a', 'en')"), ("greet('b')", "greet('b', 'en')")],
        [("None", "[]")],
    ],
)
def test_ordinary_updates_are_not(changes):
    assert doubts(*changes) == []


@pytest.mark.parametrize(
    ("source", "new", "name"),
    [
        ("return library.banner()", "'by ada'", "ada"),
        ("ada = library.banner()", "'on\\nBOX_1'", "box"),
        ("return getpass.getuser() or 'ada'", "'ada'", "ada"),
        ("return 'ada'", "'ada'", None),
        ("return library.banner()", "'canada boxes'", None),
    ],
)
def test_a_name_of_the_machine_is_told_from_a_word(monkeypatch, source, new, name):
    monkeypatch.setattr("platform.node", lambda: "box.example")
    monkeypatch.setenv("LOGNAME", "ada")
    patch = Patch((FileChange("test_a.py", "assert f() == 'x'\n", f"assert f() == {new}\n"),))
    assert machine_name_in(patch, [("a.py", f"def f():\n    {source}\n")]) == name


@pytest.mark.slow
def test_the_host_and_the_user_are_never_recorded(run, stale):
    names = {"host": "socket.gethostname()", "user": "getpass.getuser()"}
    source = "".join(f"def {name}():\n    return 'the {name}'\n" for name in names)
    tests = "".join(f"def test_{n}():\n    assert words.{n}() == 'the {n}'\n" for n in names)
    files = {
        "words.py": f"import getpass, socket\n{source}",
        "test_words.py": f"import words\n{tests}",
    }

    outcome = run(update_tests, stale(files, *((f"'the {n}'", it) for n, it in names.items())))

    assert outcome.status == "gave_up"
    assert "names this machine or its user" in outcome.reason
