"""`reflexion verify`: in a terminal, before a commit, in CI and as an agent's stop hook."""

import json
import sys
from argparse import Namespace
from pathlib import Path

from reflexion_engine.errors import CannotRun, finding_of
from reflexion_engine.records import Outcome, Status, Task
from reflexion_engine.source import decode_text
from reflexion_engine.store import stops
from reflexion_server.cli.targets import node_id, project_root
from reflexion_server.cli.text import say
from reflexion_server.cli.verify import github, hook, pre_commit
from reflexion_server.cli.verify.agent_hosts import Answer, Stop, tell
from reflexion_server.cli.verify.judging import verify_projects
from reflexion_server.display.verdict import as_text
from reflexion_server.outcome_json import outcome_json

EXIT_STATUS: dict[Status, int] = {
    "verified": 0,
    "rejected": 1,
    "cannot_run": 2,
    "nothing_to_verify": 3,
    "inconclusive": 4,
    "cancelled": 130,
}


def verify_command(options: Namespace) -> int:
    pre_commit.leave_its_environment()
    if options.hook:
        return _as_a_hook(options)
    try:
        root = project_root(options.root, options.tests)
        outcome = verify_projects(options, [_task(options, root)])
    except CannotRun as error:
        root, outcome = Path(), Outcome("cannot_run", error.finding)
    status = _report(outcome, root, options.json)
    return 0 if outcome.status == "nothing_to_verify" and options.allow_empty else status


def refuse(reason: str, words: list[str]) -> int:
    """Report a command line that cannot be parsed, in the form that it asked for."""
    if "--hook" in words:
        return _as_a_hook(None, reason)
    return _report(Outcome("cannot_run", reason), Path(), "--json" in words)


def _as_a_hook(options: Namespace | None, refusal: str = "") -> int:
    """Print the hook's one JSON object. The status is 0, since hosts take any other for a block."""
    try:
        stop = Stop.read()
        answer = {} if stop.leaves_no_work else _answer(stop, options, refusal)
    except Exception as error:
        answer = tell(f"Not verified. {finding_of(error)}")
    print(json.dumps(answer))
    return 0


def _answer(stop: Stop, options: Namespace | None, refusal: str) -> Answer:
    changes = [Task(root) for root in stop.roots()]
    try:
        if options is None:
            raise CannotRun(refusal)
        if options.root:
            changes = [Task(project_root(options.root))]
        changes = [_task(options, change.root) for change in changes]
    except CannotRun as error:
        outcome = Outcome("cannot_run", error.finding)
        return hook.answer(stop, outcome, changes, stops.recall(changes[0].root))
    memory = stops.recall(changes[0].root)
    outcome = verify_projects(options, changes, stop.host.seconds)
    return hook.answer(stop, outcome, changes, memory)


def _task(options: Namespace, root: Path) -> Task:
    if options.staged and options.patch:
        raise CannotRun("--staged and --patch each name a change. Give only one of them.")
    tests = tuple(_node_id(test, root) for test in options.tests)
    return Task(root, tests, base=options.base, diff=_diff(options.patch), staged=options.staged)


def _node_id(test: str, root: Path) -> str:
    """A typed test as a node id. Its file need not exist, since the change may add or delete it."""
    file = test.partition("::")[0]
    return node_id(test, root) if Path(file).exists() or (root / file).exists() else test


def _diff(file: str | None) -> bytes | None:
    if file is None:
        return None
    try:
        data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        text = decode_text(data, "surrogateescape")
    except OSError as error:
        raise CannotRun(f"Cannot read {file}: {error.strerror}. Check --patch.") from error
    except UnicodeError as error:
        raise CannotRun(f"{file} is damaged. Write it again with `git diff --output`.") from error
    # PowerShell ends every line of a command's output with CRLF, the diff's headers included.
    if text.partition("\n")[0].endswith("\r"):
        text = text.replace("\r\n", "\n")
    return text.encode("utf-8", "surrogateescape")


def _report(outcome: Outcome, root: Path, as_json: bool) -> int:
    # GitHub reads commands from both streams, so the text can leave stdout to the JSON.
    stream = sys.stderr if as_json or outcome.status == "cannot_run" else sys.stdout
    if as_json:
        print(json.dumps(outcome_json(outcome), indent=2))
    if not github.is_running():
        say(as_text(outcome), stream)
        return EXIT_STATUS[outcome.status]
    for text in (github.inert(as_text(outcome)), *github.annotations(outcome, root)):
        say(text, stream)
    try:
        github.write_summary(outcome)
    except OSError as error:
        say(f"reflexion: the step summary was not written: {error}")
    return EXIT_STATUS[outcome.status]
