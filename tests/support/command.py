"""The real `reflexion` command."""

import json
import subprocess
import sys

REFLEXION = [sys.executable, "-m", "reflexion_server"]


def reflexion(*arguments, cwd, **options):
    command = [*REFLEXION, *map(str, arguments)]
    options = {"text": True, "timeout": 300, "stdin": subprocess.DEVNULL} | options
    return subprocess.run(command, cwd=cwd, capture_output=True, **options)


def fix_json(root, *arguments, **options):
    """The object that `reflexion fix --json` prints."""
    done = reflexion("fix", "--json", *arguments, cwd=root, **options)
    # Within a line, these words are a note that quotes a doctest.
    assert "Traceback (most recent call last):" not in done.stderr.splitlines(), done.stderr
    return json.loads(done.stdout)
