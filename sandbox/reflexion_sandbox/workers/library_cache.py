"""Where compiled libraries are kept between sandboxes, for environments with no `.pyc` files."""

import os
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from reflexion_sandbox.installation import Installation
from reflexion_sandbox.scratch import remove_tree

_FORMAT = "bytecode-1"
_ENVIRONMENTS_KEPT = 20


def library_cache(cache: Path | None, installation: Installation) -> str | None:
    """The environment's cache folder. Each has its own, so that no project can affect another."""
    if cache is None:
        return None
    executable = os.fsencode(installation.executable)
    folder = cache / _FORMAT / f"{crc32(executable):08x}{crc32(executable[::-1]):08x}"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.utime(folder)
    except OSError:
        return None
    with suppress(OSError):
        for old in sorted(folder.parent.iterdir(), key=os.path.getmtime)[:-_ENVIRONMENTS_KEPT]:
            remove_tree(str(old))
    return os.path.realpath(folder)
