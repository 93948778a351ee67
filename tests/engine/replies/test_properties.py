"""Seeded random files and edits, through patches, `git apply` and the reply parser."""

import random
import subprocess

import pytest

from reflexion_engine.agent.replies.reading import read_edits
from reflexion_engine.agent.replies.scanning import prose
from reflexion_engine.code.project import Project
from reflexion_engine.patch import Patch, line_hunks
from reflexion_engine.records import Rejected
from reflexion_engine.source import SourceText, split_lines
from tests.support.programs import need
from tests.support.replies import FILES, mangled_reply

ENCODINGS = [
    ("utf-8", "", "é😀中"),
    ("utf-8-sig", "", "é中"),
    ("cp1252", "# coding: cp1252", "é€"),
    ("latin-1", "# -*- coding: latin-1 -*-", "é\x85"),
    ("gbk", "# coding=gbk", "中文"),
]
NAMES = ["a.py", "b/c.py", "with space/é.py", "a/a.py", 'quo"te.py']


class Sample:
    """A valid file in some encoding and mix of line endings, whose lines are all different."""

    def __init__(self, seed):
        self.random = choose = random.Random(seed)
        self.encoding, coding, letters = choose.choice(ENCODINGS)
        endings = choose.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
        self.lines = [coding or "# start"]
        for number in range(choose.randint(1, 30)):
            filler = choose.choice(["", "", "  ", "\t# tab", "  # \x0c", "  # -- ++"])
            self.lines.append(f"v{number} = '{choose.choice(letters)}'{filler}")
        self.endings = [choose.choice(endings) for _ in self.lines]
        self.endings[-1] = choose.choice([self.endings[-1], ""])

    def data(self):
        return "".join(map(str.__add__, self.lines, self.endings)).encode(self.encoding)

    def random_patch(self, path):
        project = Project({path: self.data()})
        lines = list(project.lines(path))
        for number in range(self.random.randint(1, 4)):
            start = self.random.randrange(1, len(lines) + 1)
            if not lines[start - 1].endswith("\n"):
                lines[start - 1] += "\n"
            new = [f"w{number}{n} = 0\n" for n in range(self.random.randint(0, 3))]
            lines[start : start + self.random.randint(0, 2)] = new
        return project, Patch.of([project.change(path, "".join(lines))])


def test_any_bytes_survive_decoding():
    choose = random.Random(0)
    heads = [b"", b"\xef\xbb\xbf", b"# coding: gbk\n", b"# coding: utf-16\n", b"# coding: hex\n"]
    for _ in range(1000):
        data = choose.choice(heads) + choose.randbytes(choose.randint(0, 20))
        source = SourceText.decode(data)
        assert source.encode() == data
        assert "".join(split_lines(source.text)) == source.text


def test_hunks_turn_the_old_lines_into_the_new():
    choose = random.Random(1)
    for _ in range(500):
        old, new = (choose.choices("abc", k=choose.randint(0, 12)) for _ in range(2))
        lines = list(old)
        for hunk in reversed(list(line_hunks(old, new))):
            lines[hunk.start : hunk.stop] = hunk.lines
        assert lines == new


def test_git_applies_every_diff(tmp_path):
    changes = []
    for seed in range(300):
        path = f"{seed}{NAMES[seed % len(NAMES)]}"
        project, patch = Sample(seed).random_patch(path)
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(project.files[path])
        changes += patch.changes
    new_files = {"0/__init__.py": "", "1 x/__init__.py": "", "2/new.py": "x = 1", "3/n.py": "x\r\n"}
    changes += [Project({}).change(path, text) for path, text in new_files.items()]
    patch = Patch.of(changes)
    command = [need("git"), "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn"]
    subprocess.run(command, input=patch.diff_bytes(), cwd=tmp_path, check=True)
    assert {path: (tmp_path / path).read_bytes() for path in patch.files()} == patch.files()


def test_our_own_diff_reads_back():
    for seed in range(300):
        path = NAMES[seed % len(NAMES)]
        project, patch = Sample(seed).random_patch(path)
        if patch:
            again = read_edits(patch.diff(), project, [])
            assert not isinstance(again, Rejected), (seed, again)
            wanted, got = (p.changes[0].after.replace("\r\n", "\n") for p in (patch, again))
            assert got == wanted, seed


@pytest.mark.parametrize("form", ["block", "diff", "loose block"])
def test_every_byte_outside_an_edit_stays(form):
    for seed in range(300):
        sample = Sample(seed)
        project = Project({"a.py": sample.data()})
        index = sample.random.randrange(1, len(sample.lines))
        above, old = sample.lines[index - 1 : index + 1]
        new = sample.lines[index] = f"changed = {seed}"
        if form == "loose block":
            above, old, new = (f"  {line.rstrip()}" for line in (above, old, new))
        reply = f"<<<<<<< SEARCH\n{above}\n{old}\n=======\n{above}\n{new}\n>>>>>>> REPLACE"
        if form == "diff":
            reply = f"@@ -{seed},7 +1 @@\n {above}\n-{old}\n+{new}"
        assert read_edits(f"a.py\n{reply}", project, []).files() == {"a.py": sample.data()}, seed


@pytest.mark.slow
def test_any_reply_gives_a_sound_patch_or_a_reason():
    for seed in range(1000):
        reply = mangled_reply(random.Random(seed))
        prose(reply)
        result = read_edits(reply, Project(FILES), ["src/pkg/calc.py"])
        if isinstance(result, Rejected):
            assert result.reason, seed
            continue
        for path, data in result.files().items():
            assert ".." not in path.split("/") and not path.startswith("/"), seed
            if path.endswith(".py") and path != "broken.py":
                compile(data, path, "exec")
