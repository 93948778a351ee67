"""The benchmark's own bookkeeping, with a script that needs a reflection to succeed."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
TASK = {
    "entry_point": "double",
    "prompt": "def double(x):\n",
    "buggy_solution": "    return x + 2\n",
    "canonical_solution": "    return x * 2\n",
    "test": "def check(double):\n    assert double(5) == 10\n    assert double(0) == 0\n",
}
INSIGHT = "Doubling multiplies, so adding a constant never serves."


def model(prompt):
    if "NEXT:" in prompt:
        return INSIGHT
    body = "x * 2" if INSIGHT in prompt else "x + 3"
    return f"```python\ndef double(x):\n    return {body}\n```"


@pytest.mark.slow
def test_arms_share_a_first_attempt_and_a_second_run_resumes(serve, tmp_path):
    server, tasks, results = serve([model]), tmp_path / "tasks", tmp_path / "results"
    tasks.write_text(json.dumps(TASK | {"task_id": "Python/0"}))
    command = [sys.executable, "-m", "benchmarks.reflexion_gain", tasks, results, "--tuning"]
    command += ["--trials", "2", *server.flags]
    for _ in range(2):
        printed = subprocess.check_output(command, cwd=REPOSITORY, text=True)
    row = json.loads(results.read_text())
    scores = [(arm["fixed"], arm["calls"]) for arm in row["arms"].values()]
    assert scores == [(False, 1), (False, 2), (True, 3)]
    assert len(server.requests) == 4
    assert "Reflexion alone fixed 1, retries alone 0" in printed
