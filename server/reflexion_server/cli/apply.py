"""`--apply`: writes a patch once its proof is true of the files as they are now."""

from collections.abc import Callable
from dataclasses import replace

from reflexion_engine.errors import CannotRun
from reflexion_engine.records import Outcome, Task
from reflexion_engine.settings import Settings
from reflexion_server.applying.files import apply_patch, check_patch
from reflexion_server.applying.proof import MOST_PROOFS, NotYet, Proof, Spoiled
from reflexion_server.applying.state import ProjectState
from reflexion_server.display.wording import some

Prove = Callable[[Task, list[str]], Outcome]
"""Runs the engine on a task, because these files have changed."""


def apply_proved(proof: Proof, task: Task, settings: Settings, prove: Prove) -> Outcome:
    """Write the patch, proved again if files have changed.

    The outcome stays `fixed` or `partial` only if the patch was written.
    """
    try:
        for proofs in range(MOST_PROOFS + 1):
            check_patch(task.root, proof.outcome.patch)
            now = ProjectState.read(task, settings)
            if not (changed := proof.changes(task, now)):
                apply_patch(task.root, proof.outcome.patch)
                return proof.outcome
            if proofs < MOST_PROOFS:
                second = proof.task_to_renew(task)
                again = prove(second, changed)
                if again.status == "cancelled":
                    return replace(proof.withdrawn("Cancelled."), status="cancelled")
                proof = proof.renewed(second, now, again)
        reason = f"{some(changed)} kept changing, so nothing was applied. Run it again."
    except Spoiled as error:
        return proof.withdrawn(f"{some(changed)} changed during the run. {error}")
    except NotYet as error:
        reason = f"{error} Nothing was applied. Mend that, then run this again."
    except CannotRun as error:
        reason = str(error)
    return replace(proof.outcome, status="cannot_run", reason=reason)
