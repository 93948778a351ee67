"""The checks that read a patch, and run no test."""

import json

from reflexion_engine.judge.compiling import check_compiles, not_compiling, unsure_to_compile
from reflexion_engine.judge.trial import Trial
from reflexion_engine.records import Rejected
from reflexion_engine.workspace.scope import why_not_a_plain_file

_COMPILE = """\
import json
try:
    compile(open({path!r}, "rb").read(), {path!r}, "exec", dont_inherit=True)
except (SyntaxError, ValueError) as error:
    print("\\n" + json.dumps([getattr(error, "lineno", 0) or 0, getattr(error, "msg", "")]))
    raise SystemExit(3)
"""


def check_scope(trial: Trial) -> Rejected | None:
    """Does it touch only what the job's policy allows?"""
    environment, evidence = trial.context.environment, trial.context.evidence
    for change in trial.patch.changes:
        if objection := trial.policy.edits.objection(environment, evidence, change):
            return Rejected("refused", objection)
        if kind := why_not_a_plain_file(environment.project, change.path, environment.sandbox.root):
            return Rejected("refused", f"{change.path} is {kind}, so it is read-only.")
    return None


def check_syntax(trial: Trial) -> Rejected | None:
    """Does it compile in the project's Python?"""
    environment, patch = trial.context.environment, trial.patch
    if rejection := check_compiles(patch, environment.sandbox.python_version):
        return rejection
    for change in unsure_to_compile(patch):
        done = environment.script(_COMPILE.format(path=change.path), patch)
        if done.exit_code == 3:
            return not_compiling(change, *json.loads(done.output.splitlines()[-1]))
    return None


def check_guards(trial: Trial) -> Rejected | None:
    """Does it cheat, or add an unsafe call?"""
    ruling = trial.context.guards.inspect(trial.patch)
    trial.doubts += ruling.doubts
    return ruling.refusal
