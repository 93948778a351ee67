"""Would the tests notice? The faults in some lines that every test passes with."""

import math

from reflexion_engine.judge.strength.mutants import LinesByFile, changed_lines
from reflexion_engine.judge.strength.search import (
    NOTHING_TO_MUTATE,
    Proof,
    Search,
    Strength,
    SurvivingMutant,
)
from reflexion_engine.workspace.environment import Environment
from reflexion_sandbox.errors import Cancelled
from reflexion_sandbox.report import RunReport
from reflexion_sandbox.request import RunRequest

__all__ = ["Proof", "Strength", "SurvivingMutant", "changed_lines", "find_survivors"]

_SHARE_OF_THE_SUITE, _EXTRA_SECONDS = 0.5, 5.0
_SHARE_OF_TIME_LEFT = 0.5


def find_survivors(
    environment: Environment,
    lines: LinesByFile,
    run: RunReport | None = None,
    *,
    seconds: float | None = None,
    most: int | None = None,
    seconds_left: float = math.inf,
) -> Strength:
    """The survivors in these lines of the environment's code. Only `Cancelled` is raised.

    `run` is a run of the suite on that code, best made with `cover`. `seconds` overrides the
    setting. With `most`, the search ends at that many, each on a line of its own.
    """
    seconds = environment.settings.mutation_seconds if seconds is None else seconds
    if seconds == 0:
        return Strength(is_complete=False)
    try:
        if not any(lines.values()):
            return Strength(note=NOTHING_TO_MUTATE)
        run = run or environment.run(RunRequest(cover=tuple(lines), blind=True))
        if not any(map(run.passed, run.results)):
            return Strength(note="No mutant was tried: no test passes.", is_complete=False)
        seconds = seconds or _SHARE_OF_THE_SUITE * run.seconds + _EXTRA_SECONDS
        seconds = min(seconds, _SHARE_OF_TIME_LEFT * seconds_left)
        return Search(environment, lines, run, seconds).run(most)
    except Cancelled:
        raise
    except Exception as error:
        return Strength(note=f"No mutant was tried: {error!r}.", is_complete=False)
