"""Does a patch hold under other hash seeds too, where it or its target may depend on them?"""

import os
import re
import time
from dataclasses import replace

from reflexion_engine.causes.chance import UNORDERED
from reflexion_engine.judge.suite.comparison import compare
from reflexion_engine.judge.targets import describe, failures_in, unmet_targets
from reflexion_engine.judge.trial import Trial
from reflexion_engine.patch import Patch
from reflexion_engine.records import Rejected
from reflexion_engine.workspace.environment import NO_PATCH
from reflexion_engine.workspace.suite import as_user
from reflexion_sandbox.request import RunRequest

# A set of two has the wrong order under half of all seeds.
_MOST_SEEDS, _LEAST_SEEDS = 7, 3
_SECONDS_FOR_SEEDS = 8.0
_SECONDS_FOR_ONE = 2.0
_ORDERING = re.compile(r"\bsorted\(|\.sort\(")


def check_seeds(trial: Trial) -> Rejected | None:
    context, patch = trial.context, trial.patch
    has_wavered = any(cause.kind == "hash_seed" for cause in context.evidence.causes) or any(
        map(trial.suite.before.passed, context.evidence.target_ids)
    )
    is_in_doubt = has_wavered or _may_depend_on_the_seed(patch)
    if os.environ.get("PYTHONHASHSEED", "").isdigit() or not is_in_doubt:
        return None
    targets = context.evidence.target_request().tests
    request = replace(
        as_user(context.environment),
        first=tuple(dict.fromkeys(targets + context.evidence.related)),
        budget_seconds=_SECONDS_FOR_ONE,
        skip=trial.held_back,
    )
    deadline = time.monotonic() + _SECONDS_FOR_SEEDS
    for seed in range(1, _MOST_SEEDS + 1):
        if seed > _LEAST_SEEDS and time.monotonic() > deadline:
            break
        if rejection := _try(replace(request, seed=seed), trial):
            return replace(rejection, reason=f"Under another hash seed, {rejection.reason}")
    return None


def _try(request: RunRequest, trial: Trial) -> Rejected | None:
    runs, known = trial.context.runs, trial.verification
    patched = runs.run(request, trial.patch)
    failed = {result.node_id for result in patched.failed}
    if failed.intersection(trial.context.evidence.target_ids):
        return unmet_targets(trial.context.evidence, patched)
    if failed.issubset(known.already_failing + known.flaky + known.unchecked):
        return None
    broken = compare(runs.run(request, NO_PATCH), patched).broken
    if not broken:
        return None
    return Rejected("regression", describe(broken, "fails now"), failures_in(broken))


def _may_depend_on_the_seed(patch: Patch) -> bool:
    for change in patch.changes:
        before, after = change.before or "", change.after
        added = (line for hunk in change.hunks for line in hunk.lines)
        is_less_sorted = len(_ORDERING.findall(after)) < len(_ORDERING.findall(before))
        if change.path.endswith(".py") and (is_less_sorted or any(map(UNORDERED.search, added))):
            return True
    return False
