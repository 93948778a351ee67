"""What is copied, and that its bytes stay as they are."""

import os
import random
import shutil
from textwrap import dedent
from threading import Event

import pytest

from reflexion_sandbox.errors import Cancelled, SandboxError
from reflexion_sandbox.request import Entry
from reflexion_sandbox.variables import visible_variables
from reflexion_sandbox.workspace.listing import LARGE_FILE_BYTES
from tests.sandbox.driver import ADD, CALC, add_that, endings
from tests.support.projects import read_tree

SOURCE = "# {word}\ndef add(a, b):\n\treturn a - b\n\x0c\nTEXT = '{word}'"
TEXTS = {
    "crlf": SOURCE.format(word="x").replace("\n", "\r\n").encode(),
    "mixed": SOURCE.format(word="x").replace("\n", "\r\n", 2).encode(),
    "bom": SOURCE.format(word="😀汉").encode("utf-8-sig"),
    "cp1252": b"# coding: cp1252\n" + SOURCE.format(word="€").encode("cp1252"),
    "latin": b"# coding: latin-1\n" + SOURCE.format(word="é").encode("latin-1"),
    "gbk": b"# coding: gbk\n" + SOURCE.format(word="汉").encode("gbk"),
}
READ_COPY = """
    import pathlib
    files = (path for path in pathlib.Path().rglob("*") if path.is_file())
    print(sorted((path.as_posix(), path.read_bytes()) for path in files))
"""


def test_every_byte_survives_and_every_encoding_runs(start):
    files = {f"{name}.py": data for name, data in TEXTS.items()}
    test = "".join(f"def test_{n}():\n import {n}\n assert {n}.add(2, 3) == 5\n" for n in TEXTS)
    driver = start(files | {"test_all.py": test.encode()})
    assert dict(driver.sandbox.snapshot) == read_tree(driver.root)
    assert driver.output(READ_COPY) == str(sorted(read_tree(driver.root).items()))
    assert set(endings(driver.run()).values()) == {"AssertionError"}
    fixed = driver.run(
        patch={path: data.replace(b"a - b", b"a + b") for path, data in files.items()}
    )
    assert not fixed.failed and fixed.loaded == set(files)


def test_buffers_win_over_the_disk_until_they_are_closed(start):
    buffers = add_that("import unsaved.helper") | {"unsaved/helper.py": b"", "../beside.py": b""}
    driver = start(CALC, buffers)
    assert driver.run().passed(ADD) and "unsaved/helper.py" in driver.sandbox.snapshot
    assert "../beside.py" not in driver.sandbox.snapshot
    driver.sync()
    assert not driver.run().passed(ADD) and "unsaved/helper.py" not in driver.sandbox.snapshot


def test_the_snapshot_ignores_the_user_until_the_next_sync(start):
    driver = start(CALC)
    before = driver.sandbox.snapshot["calc.py"]
    (driver.root / "calc.py").write_bytes(add_that("pass")["calc.py"])
    driver.script("import os; os.unlink('calc.py')")
    assert driver.sandbox.snapshot["calc.py"] == before and not driver.run().passed(ADD)
    driver.sync()
    assert driver.run().passed(ADD)


def test_the_copy_follows_any_series_of_changes(start):
    driver, chance = start(CALC), random.Random(3)
    for _ in range(15):
        for _ in range(3):
            path = driver.root.joinpath(*chance.choices("ab", k=chance.randint(1, 3)))
            for place in (path, *path.parents[:2]):
                if place.is_file():
                    place.unlink()
            shutil.rmtree(path, ignore_errors=True)
            if chance.random() < 0.8:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(chance.randbytes(2))
        driver.sync()
        vandal = "    import shutil; shutil.rmtree('a', ignore_errors=True); open('c', 'w')\n"
        assert driver.output(READ_COPY + vandal) == str(sorted(read_tree(driver.root).items()))
        assert dict(driver.sandbox.snapshot) == read_tree(driver.root)


def test_environments_caches_secrets_and_excluded_paths_stay_out(start):
    left_out = (
        ".git/HEAD node_modules/x.js other/pyvenv.cfg other/bin/x a/__pycache__/x.pyc .env.local "
        "target/CACHEDIR.TAG a/.env data/big.csv a/b/run.log"
    )
    kept = ["a/data/small.csv", ".env.example", "build/x.so", "pyproject.toml"]
    driver = start(dict.fromkeys([*left_out.split(), *kept], b""), exclude=("/data/", "*.log"))
    assert sorted(driver.sandbox.snapshot) == sorted(kept)


def test_modes_are_kept_and_a_pipe_is_no_obstacle(start, project):
    root = project({"tool": b"#!/bin/sh\necho ran\n"})
    (root / "tool").chmod(0o555)
    os.mkfifo(root / "pipe")
    assert start(root).output("import os; os.system('./tool')") == "ran"


@pytest.mark.slow
def test_a_large_data_file_is_read_in_place_and_cannot_be_changed(start, backend, project):
    root = project(CALC)
    with open(root / "data.bin", "wb") as file:
        file.truncate(LARGE_FILE_BYTES + 1)
    driver = start(root, isolation=backend, max_copy_mb=20 if backend == "process" else 1)
    look = "file = open('data.bin', 'rb'); print(file.read(1), file.seek(0, 2))"
    driver.script("open('data.bin', 'r+b').write(b'x')")
    assert driver.output(look) == f"b'\\x00' {LARGE_FILE_BYTES + 1}"
    other = driver.sandbox.script(look, {"data.bin": Entry(b"old")}, 60, Event())
    assert other.output.strip() == "b'o' 3"
    assert driver.output(look) == f"b'\\x00' {LARGE_FILE_BYTES + 1}"
    (root / "data.bin").unlink()
    (root / "data.bin").write_bytes(b"y")
    driver.sync()
    assert driver.output(look) == "b'y' 1"


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ({"max_files": 20}, r"more than 20 files, most of it in bulk/ \(.*`exclude`"),
        ({"max_copy_mb": 1}, r"more than 1 MB, most of it in bulk/ \(3 MB\)"),
    ],
)
def test_a_project_past_a_limit_is_refused_with_the_remedy(start, limit, expected):
    files = {f"bulk/{n}": bytes(100_000) for n in range(30)}
    with pytest.raises(SandboxError, match=expected) as raised:
        start(files, **limit)
    assert raised.value.setting in limit
    assert list(start(files, exclude=("bulk",), **limit).sandbox.snapshot) == ["pyproject.toml"]


@pytest.mark.parametrize("path", ["../x.py", "link/x.py", "calc.py/x.py", "a/./b.py"])
def test_a_patch_cannot_leave_the_copy(start, project, tmp_path, path):
    root = project(CALC)
    (tmp_path / "beside").mkdir()
    (root / "link").symlink_to(tmp_path / "beside")
    driver = start(root)
    with pytest.raises(SandboxError, match="not a plain file"):
        driver.run(patch={path: b""})
    assert not list((tmp_path / "beside").iterdir())


READ_KINDS = """
    import os
    paths = sorted(os.path.join(top, n)[2:] for top, ds, fs in os.walk(".") for n in ds + fs)
    for path in paths:
        kind = "/" if os.path.isdir(path) else "*" if os.access(path, os.X_OK) else ""
        print(path + ("@" + os.readlink(path) if os.path.islink(path) else kind), end=" ")
"""


def test_modes_links_and_folders_take_each_others_place_for_one_run(start, project):
    root = project({"folder/deep/a": b"", "file": b"", "run": b"", "kept": b"", "plain": b""})
    for name in ("run", "kept"):
        (root / name).chmod(0o755)
    (root / "link").symlink_to("folder")
    (root / "chain").symlink_to("link")
    sandbox = start(root).sandbox

    def seen(files):
        return sandbox.script(dedent(READ_KINDS), files, 60, Event()).output.split()

    before = seen({})
    files = {
        "folder": Entry(b"file", "link"),
        "folder/deep/a": None,
        "file/a": Entry(b"", "executable"),
        "file": None,
        "link/b": b"",
        "link": None,
        "run": Entry(b""),
        "kept": b"new",
        "plain": Entry(os.fsencode(root / "kept"), "link"),
    }
    assert seen(files) == [
        *("chain@link", "file/", "file/a*", "folder@file", "kept*", "link/", "link/b"),
        *("plain@kept", "pyproject.toml", "run"),
    ]
    assert seen({}) == before
    with pytest.raises(SandboxError, match="not a plain file"):
        seen({"out": Entry(os.fsencode(root.parent), "link"), "out/x": b""})


def test_a_cancelled_sync_can_be_repeated(start):
    driver = start(CALC)
    driver.cancel.set()
    with pytest.raises(Cancelled):
        driver.sync()
    driver.cancel.clear()
    driver.sync()
    assert endings(driver.run()) == {ADD: "AssertionError"}


def test_secrets_are_told_by_name_or_by_value():
    secret = "GITHUB_TOKEN PGPASSWORD AWS_PROFILE STRIPE_KEY MYSQL_PWD SENTRY_DSN SSH_AUTH_SOCK"
    ordinary = "LANG TZ KEYBOARD GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM DJANGO_SETTINGS_MODULE"
    variables = dict.fromkeys(f"{secret} {ordinary}".split(), "x")
    variables |= {"CACHE": "redis://:word@cache", "OTHER": "sk-" + "a" * 30}
    assert list(visible_variables(variables, ())) == ordinary.split()
    assert "PGPASSWORD" in visible_variables(variables, ("PG*",))
