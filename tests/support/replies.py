"""Replies that are cut, shuffled and spliced at random."""

FILES = {
    "src/pkg/calc.py": (
        b'"""Sums."""\nimport math\nRATE = 2\n\ndef add(a, b):\n    """Doc."""\n    return a - b\n'
        b"\nclass Box:\n    size = 1\n    @property\n    def area(self):\n        return 1\n"
        b"class Bag: pass\nif __name__ == '__main__':\n    add(1, 2)"
    ),
    "src/pkg/__init__.py": b"",
    "broken.py": b"def f(a)\r\n\treturn a\r\n",
    "old.py": b"# coding: latin-1\nname = '\xe9'\n",
    "data.json": b"{}\n",
    "tests/test_calc.py": b"def test_add():\n    assert add(1, 2) == 3\n",
}
_REPLIES = [
    "calc.py\n```python\n<<<<<<< SEARCH\n    return a - b\n=======\n    return a + b\n"
    ">>>>>>> REPLACE\n```\n",
    "```diff\n--- a/src/pkg/calc.py\n+++ b/src/pkg/calc.py\n@@ -5,3 +5,3 @@\n def add(a, b):\n"
    '     """Doc."""\n-    return a - b\n+    return a + b\n\\ No newline at end of file\n```\n',
    "Fix `calc.py`:\n```python\nimport os\nfrom x import math\nRATE = 3\n@cache\ndef add(a, b):\n"
    "    return a + b + os.X\nclass Box(Base):\n    size = 2\n"
    "    def area(self):\n        return 2\n"
    "class Bag:\n    def put(self): ...\n```\n",
    "--- /dev/null\n+++ b/pkg/new.py\n@@ -0,0 +1,2 @@\n+def new():\n+    pass\n",
    "broken.py\n```\ndef f(a):\n    return a\n```\n",
    "old.py\nSEARCH:\n```\nname = 'é'\n```\nREPLACE:\n```\nname = 'e'\n```\n",
    "*** Begin Patch\n*** Update File: data.json\n@@\n-{}\n+[]\n*** End Patch\n",
]
_NOISE = [
    "\n", "\r", "\r\n", "\t", " ", "\x00", "\x0c", "\ud800", "😀", "```", "@@", "...", "../", "/",
    '"', "'''", "\\", "<think>", "</think>", "=======\n", "# ", "-", "+", "(", "99999999999", "@",
]  # fmt: skip


def mangled_reply(random):
    lines = "".join(random.choices(_REPLIES, k=random.randint(1, 2))).splitlines(keepends=True)
    others = "".join(_REPLIES).splitlines(keepends=True)
    for _ in range(random.randint(0, 4)):
        index = random.randrange(len(lines))
        line = lines[index]
        cut = random.randint(0, len(line))
        lines[index] = random.choice(
            [
                "",
                line * 2,
                line[:cut],
                line[cut:],
                line[:cut] + random.choice(_NOISE) + line[cut:],
                random.choice(_NOISE) + line,
                random.choice(others) + line,
            ]
        )
    return "".join(lines)
