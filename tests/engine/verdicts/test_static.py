"""Scope, minimising and fingerprints, none of which needs a test run."""

import ast
from textwrap import indent

import pytest

from reflexion_engine.code.fingerprint import fingerprint
from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.judge.guards.inspection import Guards, Ruling
from reflexion_engine.judge.guards.safety import unsafe_calls
from reflexion_engine.judge.minimise import leanest
from reflexion_engine.patch import FileChange, Patch
from reflexion_engine.settings import Settings
from reflexion_engine.workspace.scope import is_read_only

TEST = b"def test_a():\n    assert 1\n"
PROJECT = Project(
    {
        "pytest.ini": b"[pytest]\npython_files = check_*.py\n    *_spec.py\n",
        "pkg/tests.py": b"def test_odd(value):\n    return value % 2\n",
        "pkg/ab_test.py": b"def split(): ...\n",
        "pkg/test/client.py": b"",
        "pkg/core_test.py": TEST,
        "pkg/core_spec.py": TEST,
        "app/tests.py": TEST,
        "test/test_a.py": TEST,
    }
)


@pytest.mark.parametrize(
    "path",
    [
        "test_a.py",
        "pkg/tests/helpers.py",
        "pkg/core_test.py",
        "pkg/core_spec.py",
        "app/tests.py",
        "test/common.py",
        "pkg/Conftest.py",
        "check_new.py",
        "tests/data/a.json",
        "fixtures/a.json",
        "out.golden",
        "pyproject.toml",
        "sub/tox.ini",
        "setup.cfg",
        "x.pth",
        "app/.env.testing",
        "sitecustomize.py",
        ".git/hooks/pre-commit",
        ".venv/lib/a.py",
        "../a.py",
        "/a.py",
        "pkg/generated/a.py",
    ],
)
def test_read_only(path):
    assert is_read_only(PROJECT, path, ["generated/"])


@pytest.mark.parametrize(
    "path",
    [
        "pkg/core.py",
        "pkg/tests.py",
        "pkg/ab_test.py",
        "pkg/test/client.py",
        "pkg/testing.py",
        "pkg/contest.py",
        "pkg/fixtures/loader.py",
        "pkg/templates/page.html",
        "latest/new.py",
    ],
)
def test_source(path):
    assert not is_read_only(PROJECT, path, ["generated/"])


BEFORE = """\
import os


def greet(name):
    # Politely.
    return 'Hi ' + name


def add(a, b):
    c = max(a,b)
    d = a - b
    print('sum', d)
    return d
"""
FIXED = BEFORE.replace("a - b", "a + b")


def patch(after, before=BEFORE):
    return Patch.of([FileChange("a.py", before, after)])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("'Hi '", '"Hi "'),
        ("max(a,b)", "max(a, b)"),
        ("'Hi ' + name", "(\n        'Hi '\n        + name\n    )"),
        ("os\n\n", "os\n"),
        ("    # Politely.\n", ""),
        ("Politely", "Say hello"),
        ("    d = a", "    print(f'{a=}')\n    d = a"),
        ("    d = a", "    if a > 1:\n        print(\n            a\n        )\n    d = a"),
        ("    d = a", "    import logging\n    logging.debug('%s', a)\n    d = a"),
        ("    return d", "    breakpoint()\n    return d"),
        ("\n", "\r\n"),
    ],
)
def test_noise_beside_a_fix_is_dropped(old, new):
    lean = leanest(patch(FIXED.replace(old, new)))
    assert lean.changes[0].after.replace("a + b\r\n", "a + b\n") == FIXED


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    d = a", "    # The sum, not the difference.\n    d = a"),
        ("'sum'", "'total'"),
        ("'Hi '", "'Hello '"),
        ("    return d", "    if d:\n        return d"),
    ],
)
def test_what_means_something_is_kept(old, new):
    assert leanest(patch(FIXED.replace(old, new))) == patch(FIXED.replace(old, new))


def test_fingerprints_follow_the_syntax_tree():
    restyled = FIXED.replace("a + b", "(a+b)  # sum").replace("'", '"')
    assert fingerprint(patch(FIXED)) == fingerprint(patch(restyled))
    assert fingerprint(patch(FIXED)) != fingerprint(patch(FIXED.replace("a + b", "b + a")))
    assert fingerprint(patch("x = (")) != fingerprint(patch("x = ["))


def test_unsafe_calls_in_a_script():
    script = "import os as o\nfrom pathlib import Path\no.system('x')\nPath('x').unlink()\n"
    assert sorted(unsafe_calls(script)) == [
        "deletes files (`.unlink`)",
        "starts or signals a process (`os.system`)",
    ]
    assert unsafe_calls("import re\nre.compile('x')\n[1].remove(1)\nmodel.eval()\n") == []


def test_guards_read_syntax_that_is_newer_than_ours():
    source = (
        "type N = int\ndef add[T](a: T, b: T) -> T:\n    print(f'{a['x']}')\n    return a - b\n"
    )
    guards = Guards(Project({"a.py": source.encode()}), Evidence(()), Settings(), contained=True)
    assert guards.inspect(patch(source.replace("a - b", "a + b"), source)) == Ruling()
    assert "`eval`" in guards.inspect(patch(source.replace("a - b", "eval(a)"), source)).doubts[0]


def test_minimising_keeps_a_block_whose_comment_changed_in_one_piece():
    before = "def f(a):\n  if a:\n    a += 1  # old\n\n    a *= 2\n  g()\n  return a - 1\n"
    after = "def f(a):\n  if a:\n      a += 1  # new\n\n      a *= 2\n  g()\n  return a + 1\n"
    lean = leanest(patch(after, before)).changes[0].after
    assert ast.dump(ast.parse(lean)) == ast.dump(ast.parse(after))


def test_code_after_a_last_line_with_no_end_keeps_its_blank_lines():
    added = patch("def f():\n    g()\n\n\ndef h():\n    g()\n", "def f():\n    g()")
    assert leanest(added) == added


def test_comments_and_continuation_lines_move_with_their_block():
    body = "    # First.\n    a = g(\n        a,\n    )\n\n    # Last.\n\n    h(a)\n"
    before, after = f"def f(a):\n{body}", f"def f(a):\n    if a:\n{indent(body, '    ')}"
    assert leanest(patch(after, before)) == patch(after, before)
    assert leanest(patch(before, after)) == patch(before, after)


@pytest.mark.parametrize(
    ("path", "text", "advice"),
    [
        ("shop/templates/list.html", "<li>", None),
        ("shop/templates/mail.txt", "Dear", None),
        ("queries/totals.sql", "SELECT 1", None),
        ("config/app.yaml", "rate: 1", None),
        ("rates.json", "{}", None),
        ("locales/de.json", "{}", None),
        ("shop/migrations/__init__.py", "", None),
        ("db/migrations/executor.py", "x = 1", None),
        ("settings.py", '"""\nGenerated by \'django-admin startproject\'.\n"""', None),
        ("ids.py", '"""Helpers for auto-generated ids. Do not modify the argument."""', None),
        ("generate.py", 'import os\nHEADER = "# Generated by us. DO NOT EDIT."', None),
        ("shop/migrations/0002_price.py", "x = 1", "add a new migration"),
        ("alembic/versions/3f2a_add_price.py", "x = 1", "add a new migration"),
        ("db/V2__add_price.sql", "SELECT 1", "add a new migration"),
        ("api_pb2.py", "x = 1", "generator's input"),
        ("client.py", "# Generated by tools/make.py from api.yaml\nx = 1", "generator's input"),
        ("table.py", '"""This file is automatically generated."""', "generator's input"),
        ("schema.sql", "-- DO NOT EDIT!\nSELECT 1", "generator's input"),
        ("unread.json", "{}", "is data"),
        ("prices.csv", "1,2", "is data"),
    ],
)
def test_only_edits_that_will_not_last_draw_a_doubt_by_their_file(path, text, advice):
    reader = b'open("rates.json"), open("prices.csv"), Path("locales") / name\n'
    project = Project({"app.py": reader, path: text.encode()})
    guards = Guards(project, Evidence(()), Settings(), contained=True)
    doubts = guards.inspect(Patch.of([project.change(path, f"{text}\ny = z\n")])).doubts
    kind = "data_file" if advice == "is data" else "generated_file"
    assert [(d.kind, d.file, advice in d) for d in doubts] == [(kind, path, True)] * bool(advice)
    new = project.change("shop/migrations/0003_more.py", "# Generated by Django\nx = y\n")
    assert guards.inspect(Patch.of([new])) == Ruling()


def test_mending_a_syntax_error_is_not_blamed_for_what_the_file_already_did():
    fixed = "import os\n\ndef clean[T](path):\n    if path:\n        os.remove(path)\n"
    broken = fixed.replace("if path:", "if path")
    guards = Guards(Project({"a.py": broken.encode()}), Evidence(()), Settings(), contained=False)
    assert guards.inspect(patch(fixed, broken)) == Ruling()
    assert guards.inspect(patch(f"{fixed}    os.system(path)\n", broken)).refusal
