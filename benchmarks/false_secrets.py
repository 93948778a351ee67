"""Lists what the secret detector hides in installed packages, which hold next to no real secrets.

python -m benchmarks.false_secrets [PACKAGE ...]
"""

import sys
import time
from importlib.util import find_spec
from pathlib import Path

from reflexion_sandbox.secrets import find_secrets

PACKAGES = ("_pytest", "aiohttp", "click", "httpx", "jinja2", "pydantic", "requests", "rich")
PACKAGES += ("urllib3", "yaml", "pygments", "email", "http", "logging", "asyncio")


def main(packages):
    lines = hits = 0
    started = time.process_time()
    for package in packages:
        for path in sorted(Path(find_spec(package).origin).parent.rglob("*.py")):
            text = path.read_text(errors="replace")
            lines += text.count("\n")
            for sign, start, end in find_secrets(text):
                hits += 1
                print(f"{package}/{path.name}: {text[sign:start][-60:]!r} {text[start:end][:60]!r}")
    print(f"{hits} hidden in {lines:,} lines, {time.process_time() - started:.1f} s of CPU")


if __name__ == "__main__":
    main(sys.argv[1:] or PACKAGES)
