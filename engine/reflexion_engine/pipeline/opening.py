"""The stages that open a job. They import little, so that the sandbox starts early."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import get_args

from reflexion_engine.errors import CannotRun
from reflexion_engine.events import Progressed, SandboxReady
from reflexion_engine.findings import Finding, NameModel
from reflexion_engine.models.providers import check_access, endpoint_for
from reflexion_engine.pipeline.job import Job
from reflexion_engine.settings import Role
from reflexion_engine.workspace.environment import Environment


def prepare_models(job: Job) -> None:
    """Fails early on a missing key, and starts loading the client."""
    settings = job.settings
    if settings.uses_model:
        for role in get_args(Role):
            check_access(endpoint_for(settings, role))
        job.session.warm(settings)
    elif not settings.search:
        raise CannotRun("Search is off and no model is named.", NameModel())
    elif job.task.hint.strip():
        job.log.warn(Finding.of("The hint is unused, since only a model reads it.", NameModel()))


@contextmanager
def snapshot(job: Job) -> Iterator[Environment]:
    def on_progress(done: int, total: int) -> None:
        if total:
            job.log.progress(Progressed("tests", done, total))

    job.log.stage("snapshot")
    with job.session.sandbox(job.task, job.settings, job.stop) as sandbox:
        job.log.emit(SandboxReady(sandbox.isolation, str(sandbox.python)))
        job.log.warn(*sandbox.warnings)
        environment = Environment(sandbox, job.settings, job.stop, on_progress=on_progress)
        environment.marks = job.task.marks
        yield environment
