"""What reflection is worth: one attempt, plain retries and Reflexion, on HumanEvalFix.

    python -m benchmarks.reflexion_gain TASKS.jsonl RESULTS.jsonl --model smollm2-1.7b

The model is any litellm name, or one that `tests.support.ollama` has prepared. Each task's result
is appended to RESULTS, so the same command resumes, and `--summary` reads what there is so far.

All arms have the same limits on tokens and trials, with rules and search off. The first attempt
is asked for once and replayed to the other arms, which pay for its tokens too. So the arms differ
only in what follows a failure, and a task that is fixed at once is not run again.
"""

import argparse
import ast
import contextlib
import json
import math
import queue
import random
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from benchmarks.humanevalfix import TEST, load_tasks, write_task
from reflexion_engine.errors import LimitReached
from reflexion_engine.events import AttemptJudged, ModelReplied
from reflexion_engine.models.base import Completion
from reflexion_engine.models.clients import Clients
from reflexion_engine.records import Rejected, Task, Usage
from reflexion_engine.run import fix
from reflexion_engine.session import Session
from reflexion_engine.settings import Settings
from tests.support import ollama

ARMS = ("one attempt", "plain retries", "Reflexion")
TUNING_TASKS = 12
SETUP = (
    "model",
    "seed",
    "tuning",
    "longest",
    "trials",
    "tokens",
    "reply_tokens",
    "temperature",
    "hint",
    "docstring_as_hint",
    "prompts_dir",
)
"""The options that must not change within one results file."""


@dataclass(frozen=True)
class ArmResult:
    fixed: bool
    verdicts: list[str]
    calls: int
    tokens: int
    seconds: float
    reason: str | None
    replies: list[str]


class ReplayingClient(Clients):
    """Plays back `replay` before asking the real model, and keeps what it hears."""

    def begin(self, replay):
        self.replay, self.heard, self.finished = list(replay), [], False

    def complete(self, request, check):
        if self.finished:
            raise LimitReached("The last attempt has been judged.")
        answer = self.replay.pop(0) if self.replay else super().complete(request, check)
        if isinstance(answer, Completion):
            self.heard.append(answer)
        return answer


class BenchSession(Session):
    def __init__(self):
        super().__init__()
        self.model_client = ReplayingClient()

    def client(self):
        return self.model_client


def run_arm(task, settings, session, replay=()):
    client, verdicts, calls = session.client(), [], []
    client.begin(replay)

    def watch(event):
        if isinstance(event, ModelReplied) and not client.finished:
            calls.append(event)
        elif isinstance(event, AttemptJudged):
            verdict = event.attempt.verdict
            verdicts.append(verdict.fault if isinstance(verdict, Rejected) else "verified")
            # A note on the last attempt serves a user, but cannot change the score.
            client.finished = len(verdicts) >= settings.max_trials

    started = time.monotonic()
    outcome = fix(task, settings, emit=watch, cancel=threading.Event(), session=session)
    if outcome.status not in ("fixed", "gave_up"):
        raise SystemExit(f"{task.root.name}: {outcome.status}: {outcome.reason}")
    usage, seconds = (
        sum((call.usage for call in calls), Usage()),
        round(time.monotonic() - started, 1),
    )
    fixed = outcome.status == "fixed"
    return ArmResult(
        fixed,
        verdicts,
        usage.calls,
        usage.tokens,
        seconds,
        outcome.reason,
        [call.reply for call in calls],
    )


def run_task(task, settings, session):
    once = run_arm(task, replace(settings, max_trials=1, reflect=False), session)
    if once.fixed:
        return once, replace(once, seconds=0), replace(once, seconds=0)
    first = session.client().heard
    retries = run_arm(task, replace(settings, reflect=False), session, first)
    return once, retries, run_arm(task, settings, session, first)


def without_docstring(task):
    """The task with its function's docstring taken out, and that docstring.

    A small model copies the docstring into every reply, which doubles the time on a CPU.
    """
    functions = (node for node in ast.parse(task.buggy).body if isinstance(node, ast.FunctionDef))
    function = next(node for node in functions if node.name == task.entry_point)
    if (docstring := ast.get_docstring(function)) is None:
        return task, ""
    lines = task.buggy.splitlines(keepends=True)
    del lines[function.body[0].lineno - 1 : function.body[0].end_lineno]
    return replace(task, buggy="".join(lines)), docstring


def split(tasks, seed, tuning):
    """In the seed's order. The tuning tasks are never measured under the same seed."""
    shuffled = random.Random(seed).sample(tasks, len(tasks))
    return shuffled[:TUNING_TASKS] if tuning else shuffled[TUNING_TASKS:]


def summary(rows):
    lines = [f"{'arm':<15}{'fixed':>9}{'attempts':>10}{'calls':>7}{'tokens':>8}   (means)"]
    for arm in ARMS:
        results = [ArmResult(**row["arms"][arm]) for row in rows]
        fixed = f"{sum(result.fixed for result in results)}/{len(rows)}"
        totals = zip(*((len(r.verdicts), r.calls, r.tokens) for r in results), strict=True)
        attempts, calls, tokens = (sum(column) / len(rows) for column in totals)
        lines.append(f"{arm:<15}{fixed:>9}{attempts:>10.1f}{calls:>7.1f}{tokens:>8.0f}")
    pairs = [tuple(row["arms"][arm]["fixed"] for arm in ARMS[1:]) for row in rows]
    wins, losses = pairs.count((False, True)), pairs.count((True, False))
    tail = sum(math.comb(wins + losses, k) for k in range(min(wins, losses) + 1))
    chance = min(2 * tail / 2 ** (wins + losses), 1)
    minutes = sum(result["seconds"] for row in rows for result in row["arms"].values()) / 60
    lines.append(
        f"Reflexion alone fixed {wins}, retries alone {losses} (sign test, p = {chance:.2f}). "
        f"{minutes:.0f} min in all."
    )
    lines.append(
        ", ".join(
            f"{name} {value}" for name, value in rows[0]["setup"].items() if value not in (None, "")
        )
    )
    return "\n".join(lines)


def read_rows(path):
    rows = []
    for line in path.read_text().splitlines() if path.exists() else ():
        with contextlib.suppress(ValueError):  # An interrupted run may leave half a line.
            rows.append(json.loads(line))
    return rows


def measure(options):
    setup = {name: getattr(options, name) for name in SETUP}
    rows = read_rows(options.results)
    if any(row["setup"] != setup for row in rows):
        raise SystemExit(f"{options.results} was made with {rows[0]['setup']}. Name a new file.")
    done = {row["task"] for row in rows}
    tasks = split(load_tasks(options.tasks), options.seed, options.tuning)
    longest = options.longest or math.inf
    chosen = [task for task in tasks if len(task.buggy + task.check) <= longest][: options.count]
    with contextlib.ExitStack() as stack:
        model = {"model": options.model, "api_base": options.api_base}
        if options.model in ollama.MODELS:
            ollama.prepare(options.model)
            model = stack.enter_context(ollama.serving(options.model))
        settings = Settings(
            **model,
            search=False,
            cache=False,
            timeout=3600,
            max_trials=options.trials,
            max_tokens=options.tokens,
            max_reply_tokens=options.reply_tokens,
            temperature=options.temperature,
            context_window=options.window,
            prompts_dir=options.prompts_dir,
        )
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sessions = queue.SimpleQueue()
        for _ in range(options.jobs):
            session = stack.enter_context(contextlib.closing(BenchSession()))
            stack.callback(session.client().close)
            sessions.put(session)

        def measure_task(task):
            task, told = without_docstring(task) if options.docstring_as_hint else (task, "")
            root = write_task(task, folder / task.id.replace("/", "-"))
            request = Task(root, (TEST,), hint=f"{options.hint} {told}".strip())
            session = sessions.get()
            try:
                arms = dict(zip(ARMS, run_task(request, settings, session), strict=True))
            finally:
                sessions.put(session)
            row = {"task": task.id, "setup": setup}
            row["arms"] = {arm: asdict(result) for arm, result in arms.items()}
            with options.results.open("a") as results:
                results.write(f"\n{json.dumps(row)}")
            told = (f"{a}: {' '.join(r.verdicts)} ({r.seconds:.0f} s)" for a, r in arms.items())
            print(task.id, *told, sep=" | ", flush=True)

        with ThreadPoolExecutor(options.jobs) as pool:
            list(pool.map(measure_task, [task for task in chosen if task.id not in done]))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tasks", type=Path, help="HumanEvalFix's Python tasks, as JSON lines")
    parser.add_argument("results", type=Path, help="the file that results are appended to")
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--api-base")
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tuning", action="store_true", help="use the tasks kept for tuning")
    parser.add_argument("--longest", type=int, help="only tasks of at most so many characters")
    parser.add_argument("--hint", default="", help="given to every arm, such as to be brief")
    parser.add_argument("--docstring-as-hint", action="store_true", help="for a slow model")
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--tokens", type=int, default=8000, help="for each arm on each task")
    parser.add_argument("--reply-tokens", type=int, default=400)
    parser.add_argument("--temperature", type=float, default=0.2)
    parser.add_argument("--prompts-dir", help="templates to try in place of the built-in")
    parser.add_argument("--window", type=int, help="the model's context window, in tokens")
    parser.add_argument("--jobs", type=int, default=1, help="tasks at once, for a batching server")
    parser.add_argument("--summary", action="store_true", help="run nothing")
    options = parser.parse_args(arguments)
    if not options.summary:
        measure(options)
    rows = read_rows(options.results)
    print(summary(rows) if rows else "No results yet.")


if __name__ == "__main__":
    main()
