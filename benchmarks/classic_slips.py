"""Slips in classic algorithms, as a check that the templates are general.

    python -m benchmarks.classic_slips

In `classic_slips.txt`, `«faulty|right»` marks a slip, and the line after `?` lists the test's
arguments. The programs and slips are model-written.
"""

import re
from pathlib import Path

from benchmarks.humanevalfix import Task, benchmark, command_line
from tests.support.projects import split_files

_SLIP = re.compile(r"«(.*?)\|(.*?)»", re.DOTALL)


def load_tasks():
    text = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8")
    return [_task(name, body.decode()) for name, body in split_files(text).items()]


def _task(name, body):
    program, _, cases = body.rpartition("? ")
    reference = _SLIP.sub(r"\2", program)
    names = {}
    exec(reference, names)
    form = "list({})" if "yield" in reference else "{}"
    check = "def check(function):\n"
    for arguments in cases.strip().split(" ; "):
        call = form.format(f"function({arguments})")
        check += f"    assert {call} == {eval(call, {'function': names[name]})!r}\n"
    return Task(name, name, _SLIP.sub(r"\1", program), reference, check)


if __name__ == "__main__":
    benchmark(load_tasks(), command_line(__doc__).parse_args())
