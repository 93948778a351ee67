"""Repairs of small projects: whole runs in the real sandbox, and candidates without one."""

import threading
from dataclasses import replace
from textwrap import dedent

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.mutation.code.hints import Hints
from reflexion_engine.mutation.code.module import Modules
from reflexion_engine.mutation.hazards import Hazards
from reflexion_engine.mutation.templates import candidates_at
from reflexion_engine.records import Task
from reflexion_engine.repair.search.sites import Sites
from reflexion_engine.run import fix
from reflexion_engine.settings import Settings

NO_HINTS = Hints()


def repair(root, *tests, cancel=None, emit=lambda event: None, **settings):
    settings = Settings(**{"cache": False, "search_seconds": 120.0} | settings)
    return fix(Task(root, tests), settings, emit=emit, cancel=cancel or threading.Event())


def changed_lines(outcome):
    assert outcome.status == "fixed", (outcome.reason, outcome.reflections)
    lines = outcome.patch.diff().splitlines()
    return [line for line in lines if line[:1] in "+-" and line[:3] not in ("+++", "---")]


def added(outcome):
    return [line[1:].strip() for line in changed_lines(outcome) if line[0] == "+"]


def program(code, *assertions, path="subject"):
    """A project of one module, and one test that holds the assertions."""
    body = "".join(f"    assert {assertion}\n" for assertion in assertions)
    test = f"from {path} import *\n\n\ndef test_it():\n{body}"
    return {f"{path}.py": dedent(code).lstrip("\n").encode(), "test_it.py": test.encode()}


def candidates(text, hints=NO_HINTS):
    """Every text that one template makes of this one, with the template's candidate."""
    modules = Modules(Project({"sample.py": text.encode()}))
    scores = {("sample.py", line): 1.0 for line in range(1, text.count("\n") + 2)}
    sites, hazards = Sites(modules, Evidence((), line_scores=scores)), Hazards(modules)
    found = {}
    for _, site in sites:
        for candidate in candidates_at(replace(site, hints=hints)):
            if hazards.allow(candidate) and (patch := candidate.patch(modules.project)):
                known = found.setdefault(patch.changes[0].after, candidate)
                if candidate.cost < known.cost:
                    found[patch.changes[0].after] = candidate
    return found
