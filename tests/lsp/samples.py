"""A project with one slip, and what a model might say about it."""

CALC = """\
--- calc.py
RATE = 2


def add(a, b):
    return a - b


def double(a):
    return a * RATE
--- test_calc.py
from calc import add, double


def test_add():
    assert add(2, 3) == 5
    assert add(7, 1) == 8


def test_double():
    assert double(4) == 8
"""
TWO_BUGS = CALC.replace("a * RATE", "a + RATE") + "    assert double(7) == 14\n"


def edit(old, new, path="calc.py"):
    return f"{path}\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


RIGHT = edit("    return a - b", "    return a + b")
WRONG = edit("    return a - b", "    return a * b")


def after(action, reply):
    """A step of a script: something happens in the editor while the model thinks."""

    def step(prompt):
        action()
        return reply

    return step


OTHER = edit("    return a - b", "    return sum([a, b])")
SWALLOWED = """
    --- calc.py
    def add(a, b):
        return a + b

    def parse(text):
        return int(text)
    --- test_calc.py
    from calc import parse

    def test_parse():
        assert parse("") is None
"""
SWALLOW = edit(
    "    return int(text)",
    "    try:\n        return int(text)\n    except Exception:\n        pass",
)


def lend_model(editor, *replies):
    """The editor's own model needs neither a search nor litellm. The last reply repeats."""
    script = list(replies)
    editor.settings |= {"model": "editor", "search": False}
    editor.answers["reflexion/models"] = lambda params: [{"id": "only"}]
    editor.answers["reflexion/complete"] = lambda params: {
        "text": script.pop(0) if script[1:] else script[0]
    }
    return editor
