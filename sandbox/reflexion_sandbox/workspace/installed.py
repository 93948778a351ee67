"""Matches packages that were installed from the project, not editably, with their source."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress

from reflexion_sandbox.installation import Distribution, Installation, distributions
from reflexion_sandbox.paths import is_within, relative_to

_NAME = re.compile(r"""^name\s*=\s*["']?([\w.-]+)|\bname\s*=\s*["']([\w.-]+)["']""", re.MULTILINE)


def installed_sources(
    root: str, installation: Installation, files: Collection[str]
) -> dict[str, str]:
    """Each installed top-level package or module, with its path in the project."""
    found = dict(_linked_packages(root, installation))
    own_name = _project_name(root)
    for distribution in distributions(installation.site_folders):
        source = distribution.source and os.path.realpath(distribution.source)
        if distribution.editable:
            continue
        if source and is_within(source, root):
            folder = "" if source == root else f"{relative_to(source, root)}/"
        elif _normal(distribution.name) == own_name:
            folder = ""
        else:
            continue
        site = os.path.dirname(distribution.folder)
        sources = [path for path in files if path.endswith(".py") and path.startswith(folder)]
        for top, inner in _installed_files(distribution).items():
            if match := _source_of(top, inner, sources):
                found[os.path.join(site, top)] = match
    return found


def _linked_packages(root: str, installation: Installation) -> Iterator[tuple[str, str]]:
    """The packages that are links into the project, as `flit install --symlink` leaves them."""
    for site in installation.site_folders:
        with suppress(OSError), os.scandir(site) as entries:
            links = [entry.path for entry in entries if entry.is_symlink()]
            for link in links:
                if is_within(real := os.path.realpath(link), root):
                    yield link, relative_to(real, root)


def _installed_files(distribution: Distribution) -> dict[str, set[str]]:
    tops: dict[str, set[str]] = defaultdict(set)
    for line in _lines(os.path.join(distribution.folder, "RECORD")):
        path = line.rsplit(",", 2)[0].strip('"')
        if path.endswith(".py") and not path.startswith(".."):
            top, _, inner = path.partition("/")
            tops[top].add(inner)
    return tops


def _source_of(top: str, inner: set[str], sources: list[str]) -> str | None:
    """The folder that has most of the package's files: under its own name, if there is one."""
    sources = [path for path in sources if not re.search(r"(^|/)build/(lib|bdist)", path)]
    if inner == {""}:
        same_name = (path for path in sources if path.rpartition("/")[2] == top)
        return min(same_name, key=lambda path: path.count("/"), default=None)
    scores: Counter[str] = Counter()
    for path in sources:
        parts = path.split("/")
        for depth in range(1, len(parts)):
            if "/".join(parts[depth:]) in inner:
                scores["/".join(parts[:depth])] += 1
    named = [folder for folder in scores if folder.rpartition("/")[2] == top]
    renamed = [folder for folder, score in scores.items() if score == len(inner) and score > 1]
    return max(named or renamed, key=lambda f: (scores[f], -f.count("/")), default=None)


def _project_name(root: str) -> str | None:
    for name in ("pyproject.toml", "setup.cfg", "setup.py"):
        text = "".join(_lines(os.path.join(root, name)))
        table = re.search(r"^\[(project|tool\.poetry|metadata)\]", text, re.MULTILINE)
        if table or name == "setup.py":
            matches = _NAME.finditer(text, table.end() if table else 0)
            match = next((m for m in matches if m[1] or not table), None)
            if match:
                return _normal(match[1] or match[2])
    return None


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _lines(path: str) -> Iterator[str]:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            yield from file
    except OSError:
        return
