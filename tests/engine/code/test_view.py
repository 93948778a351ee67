"""The shared view of a file: newer syntax, and changes to long modules."""

import ast
import random
from pathlib import Path

import pytest

from reflexion_engine.agent.replies.reading import read_edits
from reflexion_engine.code.fingerprint import effect, fingerprint
from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import parse
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.judge.compiling import check_compiles
from reflexion_engine.judge.guards.doctests import keep_examples
from reflexion_engine.judge.guards.inspection import Guards
from reflexion_engine.judge.minimise import leanest
from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.patch import FileChange, Patch, moved
from reflexion_engine.settings import Settings
from reflexion_sandbox.globs import matches

NEWER = Path(__file__).with_name("newer_syntax.txt").read_text(encoding="utf-8")


def guards(project):
    return Guards(project, Evidence(()), Settings(), contained=True)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_newer_syntax_has_its_symbols_and_exact_places(ending):
    module = Modules(Project({"a.py": NEWER.replace("\n", ending).encode()}))["a.py"]
    assert [(s.name, s.start, s.end) for s in module.file.symbols] == [
        ("Box", 3, 14),
        ("Box.get", 9, 14),
    ]
    nodes = list(ast.walk(module.tree))
    sums = {module.source(node) for node in nodes if isinstance(node, ast.BinOp)}
    assert {"w + 1", "a - b"} < sums
    assert {module.source(n) for n in nodes if isinstance(n, ast.Compare)} > {"c != d", "a<=b"}
    handler = next(n for n in nodes if isinstance(n, ast.ExceptHandler) and n.lineno == 13)
    assert [module.source(kind) for kind in handler.type.elts] == ["KeyError", "os.error"]


@pytest.mark.parametrize(
    ("old", "new"),
    [("T: (int, str)", "T: int"), ("T = int", "T = str"), ('t"plain"', 'f"plain"'), ("é", "e")],
)
def test_a_change_inside_newer_syntax_means_something(old, new):
    assert effect(FileChange("a.py", NEWER, NEWER.replace(old, new)))
    assert not effect(FileChange("a.py", NEWER, NEWER.replace("a - b", "(a-b)")))


def test_replies_and_guards_understand_newer_syntax():
    project = Project({"a.py": NEWER.encode()})
    reply = '```python\nasync def get[U](self, a: U) -> U:\n    return t"{eval(a["k"])}"\n```'
    patch = read_edits(reply, project, ["a.py"], (3, 14))
    assert '    @deco(f"{a["x"]}")\n    async def get[U]' in patch.changes[0].after
    assert [(d.kind, d.line) for d in guards(project).inspect(patch).doubts] == [
        ("unsafe_call", 11)
    ]


def test_damaged_text_has_an_error_and_never_crashes_the_parser():
    assert view("type A = int\ndef f[T](a)\n    pass\n").error.lineno == 2
    assert view('x = y f"{a["b"]}"\n').error
    chance = random.Random(1)
    for _ in range(300):
        at = chance.randrange(len(NEWER))
        file = view(NEWER[:at] + NEWER[at + chance.choice((1, 5, 2000)) :])
        assert file.error or file.tree.body or not at


def test_imported_names_are_followed_to_what_they_stand_for():
    file = view("import a.b, c.d as e\nfrom send2trash import send2trash\nfrom . import f as g\n")
    assert file.imports == {"a": "a", "e": "c.d", "send2trash": "send2trash.send2trash", "g": ".f"}


def long_module(count):
    functions = (f"def f{n}(a):\n    return a - {n}\n\n\nC{n} = {n}\n" for n in range(count))
    methods = (f"    def m{n}(self):\n        return self.a - {n}\n\n" for n in range(count))
    return (
        f'"""Long."""\nimport os\nrun = os.system\n{"".join(functions)}class A:\n{"".join(methods)}'
    )


def test_the_checks_of_a_change_agree_in_a_long_module():
    text = long_module(300)
    project = Project({"a.py": text.encode()})
    for old, new in [("n a - 250\n", "n run(a)\n"), ("self.a - 250\n", "run(self.a)\n")]:
        after = text.replace(old, new).replace(" a - 7\n", " (a-7)\n")
        patch = keep_examples(Patch.of([project.change("a.py", after)]))
        assert check_compiles(patch) is None
        assert leanest(patch).changes[0].after == text.replace(old, new)
        assert fingerprint(leanest(patch)) == fingerprint(patch)
        [doubt] = guards(project).inspect(patch).doubts
        assert "os.system" in doubt
        assert "run(" in after.splitlines()[doubt.line - 1]


def test_minimising_never_changes_what_an_edit_means():
    text, chance = long_module(6), random.Random(2)
    extras = ["", "\n", "# c\n", "@d\n", "    @d\n", "    x = 1\n", "class B:\n", "def g():\n"]
    for _ in range(200):
        lines = text.splitlines(keepends=True)
        for at in chance.sample(range(1, len(lines)), 3):
            lines[at : at + chance.randrange(2)] = [chance.choice(extras)]
        if tree := parse(after := "".join(lines)):
            lean = leanest(Patch.of([FileChange("a.py", text, after)]))
            assert ast.dump(parse(lean.changes[0].after if lean else text)) == ast.dump(tree)


def test_kept_lines_are_found_on_both_sides_of_a_change():
    chance = random.Random(3)
    old = [f"{n}\n" for n in range(12)]
    for _ in range(100):
        new = [x for line in old for x in chance.choice(([line], [line], [], ["+\n", line]))]
        change = FileChange("a.txt", "".join(old), "".join(new))
        for line in set(old) & set(new):
            assert moved(change.hunks, old.index(line)) == new.index(line)
            assert change.line_before(new.index(line) + 1) == old.index(line) + 1


@pytest.mark.parametrize(
    ("glob", "inside", "outside"),
    [
        ("*.log", "a/b.log", "a/b.logs"),
        ("build/", "a/build/b.py", "a/rebuild/b.py"),
        ("/data/", "data/a", "a/data/b"),
        ("./docs/api", "docs/api/a", "a/docs/api"),
        ("src/*.py", "src/a/b.py", "lib/a.py"),
        ("**/gen/out", "a/gen/out/b", "a/gen/b"),
        ("a/**/b.py", "a/b.py", "a/cb.py"),
        ("vendor/**", "a/vendor/b", "vendors/b"),
    ],
)
def test_globs(glob, inside, outside):
    assert matches(inside, (glob,))
    assert matches(f"deep/{inside}", (glob,), anywhere=True)
    assert not matches(outside, (glob,))
