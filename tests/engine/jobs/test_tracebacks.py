import html
import json
import random
import re
import textwrap
from functools import partial

import pytest

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.crash import Crash
from reflexion_engine.diagnose.tracebacks import MOST_CHARACTERS, read_tracebacks
from reflexion_engine.errors import CannotRun
from reflexion_engine.records import Proposal
from reflexion_engine.run import fix
from reflexion_engine.source import decode_text

LINE = "    return sum(values) / len(values)"
STATS = f'def mean(values):\n    """The mean, or None for no values."""\n{LINE}\n'
TESTS = "from app.stats import mean\n\n\ndef test_mean():\n    assert mean([1, 3]) == 2\n"
FILES = {
    "app/__init__.py": b"",
    "app/stats.py": STATS.encode(),
    "other/stats.py": b"def mean(values):\n    return 0\n",
    "test_stats.py": TESTS.encode(),
}
PLAIN = """\
Traceback (most recent call last):
  File "/srv/main.py", line 9, in <module>
    print(mean(rows))
          ^^^^^^^^^^
  File "/srv/app/stats.py", line 3, in mean
    return sum(values) / len(values)
           ~~~~~~~~~~~~^~~~~~~~~~~~~
ZeroDivisionError: division by zero
"""
FOREIGN = """\
Traceback (most recent call last):
  File "/usr/lib/python3.12/site-packages/lib/stats.py", line 3, in mean
    return sum(values) / len(values)
lib.errors.Failed: no
"""
CAUSED = "The above exception was the direct cause of the following exception:"
DURING = "During handling of the above exception, another exception occurred:"
GROUP = f"""\
  + Exception Group Traceback (most recent call last):
  |   File "/srv/main.py", line 9, in <module>
  |     run()
  | ExceptionGroup: tasks failed (2 sub-exceptions)
  +-+---------------- 1 ----------------
{textwrap.indent(PLAIN, "    | ")}\
    +---------------- 2 ----------------
{textwrap.indent(FOREIGN, "    | ")}\
    +------------------------------------
"""
PYTEST_LONG = """\
    def test_none():
>       assert mean([]) is None

test_stats.py:9:
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _

values = []

    def mean(values):
>       return sum(values) / len(values)
               ^^^^^^^^^^^^^^^^^^^^^^^^^
E       ZeroDivisionError: division by zero

app/stats.py:3: ZeroDivisionError
=========== short test summary info ===========
FAILED test_stats.py::test_none - ZeroDivisionError: division by zero
"""
PYTEST_SHORT = """\
test_stats.py:9: in test_none
    assert mean([]) is None
app/stats.py:3: in mean
    return sum(values) / len(values)
E   ZeroDivisionError: division by zero
"""
IPYTHON = """\
ZeroDivisionError                         Traceback (most recent call last)
Cell In[2], line 1
----> 1 mean([])

File ~/work/app/stats.py:3, in mean(values)
      1 def mean(values):
----> 3     return sum(values) / len(values)

ZeroDivisionError: division by zero
"""
RICH = """\
╭──────── Traceback (most recent call last) ────────╮
│ /srv/app/stats.py:3 in mean                       │
│                                                   │
│   1 def mean(values):                             │
│ ❱ 3 │   return sum(values) / len(values)          │
╰───────────────────────────────────────────────────╯
ZeroDivisionError: division by zero
"""

OUTER = '  File "main.py", line 9, in report\n    return mean(rows)\n'
INNER = f'  File "app/stats.py", line 3, in mean\n{LINE}\n'
NAME, MESSAGE = "ZeroDivisionError", "division by zero"
SAID, LEFT_OUT = f"{NAME}: {MESSAGE}\n", "(3 additional frame(s) were not displayed)\n"
LAMBDA = f"[ERROR] {SAID}Traceback (most recent call last):\n{OUTER}{INNER}"
DJANGO = f"""\
Environment:

Request Method: GET
Traceback (most recent call last):
{OUTER}{INNER}
Exception Type: {NAME} at /report/
Exception Value: {MESSAGE}
"""
DJANGO_PAGE = f"""\
{NAME} at /report/
{MESSAGE}
Exception Type:\t{NAME}
Exception Value:\t
{MESSAGE}
Exception Location:\t/srv/app/stats.py, line 3, in mean
Traceback Switch to copy-and-paste view
/srv/main.py, line 9, in report
    return mean(rows) …
Local vars
RequestFactory
/srv/app/stats.py, line 3, in mean
def mean(values):
{LINE}
               ^^^^^^^^^^^ …
Local vars
Request information
AnonymousUser
"""
FRAME = {"filename": "/srv/app/stats.py", "lineno": 3}
STRUCTLOG = [
    {"exc_type": "Failed", "exc_value": "", "frames": [{"filename": "lib.py", "lineno": 1}]},
    {"exc_type": NAME, "exc_value": MESSAGE, "frames": [FRAME | {"name": "mean"}]},
]
STACK = {"frames": [FRAME | {"function": "mean", "context_line": LINE, "vars": {}}]}
SENTRY = {"exception": {"values": [{"type": NAME, "value": MESSAGE, "stacktrace": STACK}]}}
LAMBDA_REPLY = {"errorMessage": MESSAGE, "errorType": NAME, "stackTrace": [OUTER, INNER]}
LOGGED = {
    "python": PLAIN,
    "group": GROUP,
    "pytest": PYTEST_LONG,
    "pytest short": PYTEST_SHORT,
    "ipython": IPYTHON,
    "rich": RICH,
    "sentry": f"{SAID}{LEFT_OUT}...\n{OUTER}{INNER}",
    "sentry, innermost first": f"{SAID}{INNER}{OUTER}\nReport failed\n",
    "sentry, cut": f"{SAID}{INNER}{OUTER.replace('mean', 'call')}...\n{LEFT_OUT}",
    "sentry, chained": f"{SAID}{INNER}\nReportFailed: no\n{OUTER}",
    "lambda": f"{LAMBDA}END RequestId: 1\n{LAMBDA}REPORT RequestId: 2\nDone\n",
    "django": DJANGO,
    "django's page": DJANGO_PAGE,
    "structlog": json.dumps({"event": "failed", "exception": STRUCTLOG}),
    "sentry's event": json.dumps(SENTRY, indent=2),
    "lambda's reply": json.dumps(LAMBDA_REPLY, indent=2),
}


def prefixed(form, text):
    return "".join(f"{form.format(n=n + 7)}{line}\n" for n, line in enumerate(text.splitlines()))


WRAPPERS = {
    "bare": str,
    "CI": partial(prefixed, "2025-01-02T10:00:{n:02}.1234567Z "),
    "logging": partial(prefixed, "2025-01-02 10:00:{n},123 ERROR [app.py:{n}] "),
    "compose": partial(prefixed, "web-1  | "),
    "journal": partial(prefixed, "Jan  2 10:00:{n} host python[81]: "),
    "one record": lambda text: f"10:00:01 ERROR {json.dumps({'message': text, 'pid': 1})}",
    "docker": lambda text: "\n".join(
        json.dumps({"log": line, "stream": "stderr"}) for line in text.splitlines(keepends=True)
    ),
}
FORMS = {
    **{f"{it} in {log}": wrap(LOGGED[it]) for it in LOGGED for log, wrap in WRAPPERS.items()},
    "cloudwatch": "2025-01-02T10:00:01Z\t" + LAMBDA.replace("\n", "\r").replace("  ", "\xa0 "),
    "html": f"<textarea>{html.escape(DJANGO)}</textarea>",
    "after another's name": f"TimeoutError: retrying\n{PLAIN}",
    "no heading": PLAIN.partition("\n")[2].strip(),
    "caused": f"{FOREIGN}\n{CAUSED}\n\n{PLAIN}",
    "wrapped": f"{PLAIN}\n{DURING}\n\n{FOREIGN}",
    "among others": f"{PLAIN.replace('ZeroDivision', 'Type')}INFO: again\n{PLAIN}{FOREIGN}Done\n",
    "request ids": "".join(
        f"[{n * 2654435761 % 16**6:06x}] ERROR {it}\n" for n, it in enumerate(PLAIN.splitlines())
    ),
    "first line only": f"ERROR:root:Request failed: {PLAIN}",
    "interleaved": PLAIN.replace("Zero", "INFO: GET / 200\nZero"),
    "json": json.dumps({"level": "error", "exc": PLAIN.strip(), "pid": 1}),
    "json lines": json.dumps({"message": "failed", "traceback": PLAIN.splitlines()}),
    "logfmt": f"level=error exception={json.dumps(PLAIN.strip())} user=3",
    "ecs": json.dumps(
        {
            "error": {
                "type": "ZeroDivisionError",
                "message": "division by zero",
                "stack_trace": "\n".join(PLAIN.splitlines()[1:-1]),
            }
        }
    ),
    "colour": re.sub(r'("/.*"|\d|mean|Zero\w+)', "\x1b[1;35m\\1\x1b[0m", PLAIN),
    "indented": textwrap.indent(PLAIN, "\t  "),
    "unindented": re.sub(r"(?m)^ +", "", PLAIN),
    "quoted": f"Hi,\n```\n{textwrap.indent(PLAIN, '> ')}```\nThanks\n",
    "windows": PLAIN.replace("/srv/app/", "C:\\Users\\Al B\\App\\").replace("\n", "\r\n"),
    "utf-16": decode_text(PLAIN.encode("utf-16")),
    "installed": PLAIN.replace("/srv/", "/opt/venv/lib/python3.12/site-packages/"),
    "drifted": PLAIN.replace("line 3", "line 41").replace("/app/", "/code/"),
    "edited": PLAIN.replace("sum(values) /", "sum(values) * 1.0 /"),
    "no source": re.sub(r"(?m)^    .*\n", "", PLAIN),
}


def crash_in(text):
    return Crash.of(Project(FILES), read_tracebacks(text))


@pytest.mark.parametrize("form", FORMS)
def test_a_traceback_is_read_as_people_paste_it(form):
    (failure,) = crash_in(FORMS[form]).failures
    frame = failure.frames[-1]
    assert (failure.exception, failure.message) == ("ZeroDivisionError", "division by zero")
    assert (frame.path, frame.line, frame.function) == ("app/stats.py", 3, "mean")


@pytest.mark.parametrize("name", ["Timeout", "socket.timeout", "Order.DoesNotExist"])
@pytest.mark.parametrize("form", ["sentry", "lambda", "django's page", "structlog"])
def test_an_exception_may_have_any_name(form, name):
    (failure,) = crash_in(LOGGED[form].replace(NAME, name)).failures
    assert failure.exception == name.rpartition(".")[2]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\n" * 50_000, "no Python traceback"),
        (PLAIN.rpartition("Zero")[0], "no Python traceback"),
        (FOREIGN, "No frame"),
        (PLAIN.replace("return sum(values) / len(values)", "raise Other(a, b)"), "No frame"),
        (PLAIN + "x" * MOST_CHARACTERS, "500,000 characters"),
    ],
    ids=range(5),
)
def test_other_text_is_refused_with_its_remedy(text, words):
    with pytest.raises(CannotRun, match=words):
        crash_in(text)


def test_mangled_text_is_read_or_refused():
    chance = random.Random(16)
    lines = "".join(FORMS.values()).splitlines()
    for _ in range(300):
        text = "\n".join(it[chance.choice([0, 0, 0, 5]) :] for it in chance.choices(lines, k=9))
        try:
            assert crash_in(text).evidence(Project(FILES)).suspects[0].file.endswith("stats.py")
        except CannotRun as error:
            assert "traceback" in str(error)


def adding(body, path="test_stats.py"):
    test = f"def test_none():\n    {body}"
    return f"{path}\n<<<<<<< SEARCH\n=======\n{test}\n>>>>>>> REPLACE\n"


RIGHT = adding("assert mean([]) is None")
MEND = f"app/stats.py\n<<<<<<< SEARCH\n{LINE}\n=======\n{LINE} if values else None\n>>>>>>> REPLACE"


@pytest.mark.slow
def test_only_a_test_that_shows_the_crash_counts_and_then_it_is_frozen(run, project):
    root, secret = project(FILES), "q8Zr2LmXw9KdT3"
    replies = [
        MEND,
        adding("mean([])"),
        adding("import pytest\n    with pytest.raises(ZeroDivisionError):\n        mean([])"),
        adding("assert mean([1]) / 0 is None"),
        RIGHT,
        MEND.replace("app/stats", "test_stats").replace(LINE, "    assert mean([]) is None"),
        MEND,
    ]
    text = PLAIN.replace("by zero", f"by zero, password={secret}")

    outcome = run(fix, root, replies, {"max_trials": 9, "reflect": False}, traceback=text)

    faults = [getattr(attempt.verdict, "fault", None) for attempt in outcome.attempts]
    assert faults == [*["refused"] * 3, "still_failing", None, "refused", None]
    assert (outcome.status, outcome.tests) == ("fixed", ("test_stats.py::test_none",))
    assert [change.path for change in outcome.patch.changes] == ["app/stats.py", "test_stats.py"]
    assert "def test_mean" in run.prompts[0]
    assert secret not in "".join(run.prompts)
    again = run(
        fix, root, traceback=text, tests=outcome.tests, proposal=Proposal(outcome.patch, "model")
    )
    assert (again.status, again.patch) == ("fixed", outcome.patch)


@pytest.mark.slow
def test_a_test_with_no_fix_is_a_lead(run, project):
    outcome = run(fix, project(FILES), [RIGHT, "GIVE UP: no idea"], traceback=PLAIN)

    assert (outcome.status, bool(outcome.patch)) == ("gave_up", False)
    assert "Only a test" in outcome.reason
    assert "+\n+\n+def test_none" in outcome.leads[0].patch.diff()


@pytest.mark.slow
def test_with_no_model_only_an_existing_test_will_do(run, project):
    refused = run(fix, project(FILES), traceback=PLAIN)
    assert (refused.status, "--model" in refused.reason) == ("cannot_run", True)

    tests = (
        f"{TESTS}\ndef test_none():\n    assert mean([]) is None\n\ndef test_other():\n    1 / 0\n"
    )
    root = project(FILES | {"test_stats.py": tests.encode()}, "tested")
    outcome = run(fix, root, settings={"search_seconds": 0.1}, traceback=PLAIN)
    assert outcome.tests == ("test_stats.py::test_none",)
