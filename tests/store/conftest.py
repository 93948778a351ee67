import contextlib
import signal

import pytest

from reflexion_engine.patch import FileChange, Patch
from reflexion_engine.records import Outcome, Reflection


@pytest.fixture
def fixed():
    """An outcome that changes one function, with a note on what was wrong."""

    def fixed(text, function="mean", path="stats.py"):
        before = f"import math\n\n\ndef {function}(xs):\n    return 0\n"
        patch = Patch((FileChange(path, before, before.replace("0", "1")),))
        return Outcome("fixed", patch=patch, reflections=(Reflection(path, 5, text, "fix"),))

    return fixed


@pytest.fixture
def full_disk():
    """Within the block, the system refuses to grow any file beyond so many bytes."""
    resource = pytest.importorskip("resource")

    @contextlib.contextmanager
    def full_disk(size):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)

    return full_disk
