"""Might the targets have passed by chance?"""

import re
from dataclasses import replace

from reflexion_engine.diagnose.reproduce import flaky
from reflexion_engine.judge.targets import unmet_targets
from reflexion_engine.judge.trial import Trial
from reflexion_engine.records import Rejected
from reflexion_engine.workspace.environment import NO_PATCH

_REPEATS = 8
_SECONDS_FOR_REPEATS = 3.0
_CHANCE = re.compile(r"\b(?:u?random|secrets|uuid|time|threading)\b")


def check_luck(trial: Trial) -> Rejected | None:
    hunks = (hunk for change in trial.patch.changes for hunk in change.hunks)
    if trial.is_loaded and not any(_CHANCE.search("".join(h.lines)) for h in hunks):
        return None
    return repeat_targets(trial)


def repeat_targets(trial: Trial) -> Rejected | None:
    """Run the targets in turn without and with the patch. Raises GaveUp for a flaky one."""
    context, evidence, spent = trial.context, trial.context.evidence, 0.0
    request = replace(evidence.target_request(), blind=trial.is_blind)
    for _ in range(_REPEATS):
        plain = context.runs.run(request, NO_PATCH)
        if lucky := next(filter(plain.passed, evidence.target_ids), None):
            raise flaky(lucky)
        patched = context.runs.run(request, trial.patch)
        if rejection := unmet_targets(evidence, patched):
            return replace(rejection, reason=f"On some runs, {rejection.reason}")
        spent += plain.seconds + patched.seconds
        if spent > _SECONDS_FOR_REPEATS:
            break
    return None
