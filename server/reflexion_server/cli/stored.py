"""`reflexion show` and `reflexion lessons`."""

import json
import sys
from argparse import Namespace

from reflexion_engine.hiding.records import hidden
from reflexion_engine.phrase import count
from reflexion_engine.records import Task
from reflexion_engine.reporting.project_secrets import redactor_for
from reflexion_engine.store import lessons, runs
from reflexion_server.cli.targets import project_root
from reflexion_server.cli.text import say
from reflexion_server.outcome_json import outcome_json
from reflexion_server.report import render_report


def show_command(options: Namespace) -> int:
    root = project_root(options.root)
    redactor = redactor_for(Task(root))  # An earlier release saved runs with their secrets.
    if options.list:
        for run in runs.list_runs(root):
            tests = hidden(", ".join(run.outcome.tests[:2]) or run.outcome.reason, redactor)
            say(f"{run.run_id}  {run.outcome.status:<14}  {tests}", sys.stdout)
        return 0
    run = runs.load(root, options.run)
    outcome, events = hidden((run.outcome, run.events), redactor)
    if options.json:
        print(json.dumps(outcome_json(outcome), indent=2))
    else:
        say(render_report(outcome, events, prompts=options.prompts), sys.stdout)
    return 0


def lessons_command(options: Namespace) -> int:
    root = project_root(options.root)
    if options.action == "clear":
        say(f"Cleared {count(lessons.clear(root), 'lesson')}.", sys.stdout)
        return 0
    stored = hidden(lessons.all_lessons(root), redactor_for(Task(root)))
    for lesson in stored:
        say(f"{lesson.file}  {lesson.function}: {lesson.text}", sys.stdout)
    if not stored:
        say(f"No lessons for {root} yet. One is stored each time that you apply a fix.")
    return 0
