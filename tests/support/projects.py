"""Projects written as one string, with a `--- path` line before each file."""

import re
import textwrap

PYPROJECT = '[project]\nname = "sample"\nversion = "1"\n'


def split_files(text):
    parts = re.split(r"^--- (.+)\n", textwrap.dedent(text).lstrip("\n"), flags=re.MULTILINE)
    return {path: body.encode() for path, body in zip(parts[1::2], parts[2::2], strict=True)}


def write_project(root, text):
    """`text` is a multi-file string, or a dict from path to bytes."""
    files = split_files(text) if isinstance(text, str) else text
    for path, data in ({"pyproject.toml": PYPROJECT.encode()} | files).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data)
    return root


def read_tree(root):
    """Every file's bytes, to show that a run left the project alone."""
    files = (path for path in root.rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}
