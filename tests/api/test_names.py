"""The names that docs/api.md promises."""

import importlib
import re
from pathlib import Path

from reflexion_engine.records import Doubt

PAGE = (Path(__file__).parents[2] / "docs/api.md").read_text()
RELEASED = {
    "reflexion_engine.run": "fix update_tests add_tests verify run_tests",
    "reflexion_engine.session": "Session Session.close",
    "reflexion_engine.records": "Task Outcome Doubt Lead Verification",
    "reflexion_engine.settings": "Settings",
    "reflexion_engine.patch": "Patch Patch.diff",
    "reflexion_engine.events": "Event",
    "reflexion_engine.errors": "CannotRun",
    "reflexion_sandbox.sandbox": "Sandbox Sandbox.sync Sandbox.run Sandbox.script Sandbox.close",
    "reflexion_sandbox.request": "SandboxOptions RunRequest",
    "reflexion_sandbox.report": "RunReport TestResult",
    "reflexion_server.config": "load_settings",
    "reflexion_server.outcome_json": "outcome_json",
    "reflexion_server.report": "render_report",
}


def listed():
    rows = re.findall(r"(?m)^\| `(reflexion_[\w.]+)` \| ([^|]+) \|", PAGE)
    return {module: re.findall(r"`([\w.]+)`", names) for module, names in rows}


def test_every_released_name_is_still_listed():
    for module, names in RELEASED.items():
        assert set(names.split()) <= set(listed()[module])


def test_every_listed_name_imports():
    for module, names in listed().items():
        for name in names:
            found = importlib.import_module(module)
            for part in name.split("."):
                found = getattr(found, part)
            assert found, name


def test_a_doubt_is_its_own_text():
    doubt = Doubt("other", "Look again.", "a.py", 3)
    assert (doubt, doubt.kind, doubt.file, doubt.line) == ("Look again.", "other", "a.py", 3)
