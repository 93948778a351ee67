"""Whole functions, methods, classes and files in a fence."""

import pytest

SHAPES = '''\
"""Shapes."""

import functools

SIDES = 4


class Square:
    unit = "m"

    @functools.cache
    def area(self):
        """In square units."""
        return self.side * 2

    @property
    def size(self):
        return self.side

    @size.setter
    def size(self, value):
        self.side = -value


class Circle:
    def area(self):
        return 3 * self.radius**2
'''
FILES = {"shapes.py": SHAPES.encode()}


def fence(code, name=""):
    return f"{name}\n```python\n{code}```\n"


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        ("    @property\n    def size(self):\n        return 2\n", "self.side\n", "2\n"),
        ("class Circle:\n    def area(self):\n        return 0\n", "3 * self.radius**2", "0"),
        (
            "class Square:\n    ...\n    def area(self):\n        return 0\n    # rest unchanged\n",
            "self.side * 2",
            "0",
        ),
        ("@size.setter\ndef size(self, value):\n    self.side = value\n", "-value", "value"),
        ("SIDES = 5\n", "SIDES = 4", "SIDES = 5"),
        ('class Square:\n    unit = "cm"\n', '"m"', '"cm"'),
        (
            "class Circle:\n    def girth(self):\n        return 6\n",
            "radius**2\n",
            "radius**2\n\n    def girth(self):\n        return 6\n",
        ),
    ],
)
def test_only_what_is_listed_changes(read, code, old, new):
    assert read(FILES, fence(code), ["shapes.py"]) == {
        "shapes.py": SHAPES.replace(old, new).encode()
    }


def test_imports_constants_and_helpers_come_along(read):
    code = """\
import math
import os

TURN = 2

def squared(x):
    return x**TURN

class Circle:
    def area(self):
        return math.pi * squared(self.radius)
"""
    expected = (
        SHAPES.replace("import functools\n", "import functools\nimport math\n")
        .replace("class Square:", "TURN = 2\n\n\nclass Square:")
        .replace("class Circle:", "def squared(x):\n    return x**TURN\n\n\nclass Circle:")
        .replace("3 * self.radius**2", "math.pi * squared(self.radius)")
    )
    assert read(FILES, fence(code), ["shapes.py"])["shapes.py"].decode() == expected


def test_a_method_that_fits_two_classes_alike_is_refused(read):
    files = {"a.py": b"class A:\n def f(self):\n  return 1\nclass B:\n def f(self):\n  return 2\n"}
    assert "inside its class" in read(files, fence("def f(self):\n    return 3\n"), ["a.py"]).reason


def test_a_class_that_is_named_like_a_test_gets_its_new_method(read):
    files = {"a.py": b"class Tester:\n    def f(self):\n        return 1\n"}
    reply = fence("class Tester:\n    def g(self):\n        return 2\n")
    added = b"\n    def g(self):\n        return 2\n"
    assert read(files, reply, ["a.py"]) == {"a.py": files["a.py"] + added}


def test_a_function_takes_the_files_tabs_and_endings(read):
    files = {"a.py": b"class A:\r\n\tdef f(self):\r\n\t\treturn 1\r\n\x0c\r\nx = 1"}
    reply = fence("def f(self):\n    if self:\n        return 2\n")
    expected = b"class A:\r\n\tdef f(self):\r\n\t\tif self:\r\n\t\t\treturn 2\r\n\x0c\r\nx = 1"
    assert read(files, reply, ["a.py"]) == {"a.py": expected}


def test_the_inside_of_a_string_is_not_indented(read):
    files = {"a.py": b'class A:\n    def f(self):\n        return ""\n'}
    text = read(files, fence('def f(self):\n    return """a\nb"""\n'), ["a.py"])["a.py"]
    assert text.endswith(b'        return """a\nb"""\n')


def test_a_function_mends_a_file_that_does_not_parse(read):
    files = {"a.py": b"X = 1\n\ndef f(a)\n    return a\n\ndef g():\n    return 2\n"}
    fixed = files["a.py"].replace(b"f(a)", b"f(a):")
    assert read(files, fence("def f(a):\n    return a\n"), ["a.py"]) == {"a.py": fixed}


def test_a_whole_file_may_change_module_level_code(read):
    files = {"a.py": b"NAMES = []\nfor n in range(2):\n    NAMES.append(n)\n"}
    code = "NAMES = []\nfor n in range(3):\n    NAMES.append(n)\n"
    assert read(files, fence(code, "a.py")) == {"a.py": code.encode()}


@pytest.mark.parametrize(
    "reply",
    [
        fence("def slug():\n    return 1\n", "pkg/slugs.py"),
        fence("# pkg/slugs.py\ndef slug():\n    return 1\n"),
        "pkg/slugs.py\n<<<<<<< SEARCH\n=======\ndef slug():\n    return 1\n>>>>>>> REPLACE",
        "--- /dev/null\n+++ b/pkg/slugs.py\n@@ -0,0 +1,2 @@\n+def slug():\n+    return 1\n",
    ],
)
def test_a_new_file(read, reply):
    files = read({"src/pkg/__init__.py": b""}, reply, ["src/pkg/__init__.py"])
    assert files == {"src/pkg/slugs.py": b"def slug():\n    return 1\n"}


def test_a_new_function_goes_to_the_likeliest_file(read):
    reply = fence("def slug():\n    return 1\n")
    assert read({"a.py": b"X = 1\n"}, reply, ["a.py"]) == {
        "a.py": b"X = 1\n\n\ndef slug():\n    return 1\n"
    }
    assert list(read({"a.py": b"X = 1\n"}, reply, ["slugs.py", "a.py"])) == ["slugs.py"]


def test_a_rewritten_test_is_passed_on_for_the_guards_to_refuse(read):
    files = {"test_a.py": b"def test_a():\n    assert f() == 1\n"}
    assert "test_a.py" in read(files, fence("def test_a():\n    assert f() == 2\n", "test_a.py"))
    assert "test_a.py" in read(files, fence("def test_a():\n    assert f() == 2\n"))
