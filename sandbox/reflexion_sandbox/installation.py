"""What an interpreter consists of, learnt without running any of the project's code.

Starting Python runs the environment's `.pth` files and `sitecustomize`, and the executable in a
project's folder could be anything. So environments are read, and only a Python from outside the
project is asked, with `-I -S`.
"""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from glob import escape, glob

from reflexion_sandbox.paths import is_within

_QUESTION = """
import json, site, sys
print(json.dumps([sys.executable, sys.prefix, sys.version_info[:2],
                  [site.getusersitepackages()] + site.getsitepackages()]))
"""


@dataclass(frozen=True)
class Installation:
    executable: str
    version: tuple[int, int]
    prefixes: tuple[str, ...]
    """The environment's folder, and that of the Python that it was made from."""
    site_folders: tuple[str, ...]
    extra_folders: tuple[str, ...]
    """The folders that `.pth` files, editable installs and PYTHONPATH add."""
    pytest_version: str | None

    def stamp(self) -> tuple[int, ...]:
        """A value that changes when a package is installed or removed."""
        return tuple(os.stat(f).st_mtime_ns for f in self.site_folders if os.path.isdir(f))


@dataclass(frozen=True)
class Distribution:
    name: str
    folder: str
    """Its `.dist-info`."""
    source: str | None
    """The local folder that it was installed from."""
    editable: bool


def inspect_installation(executable: str, root: str) -> Installation | None:
    """The installation of this executable, or None if it is not a working Python."""
    if not os.path.isfile(executable) or not os.access(executable, os.X_OK):
        return None
    prefix = _prefix_of(executable)
    settings = _settings(os.path.join(prefix, "pyvenv.cfg"))
    if not settings and not is_within(os.path.realpath(executable), root):
        answer = _ask(executable, root)
        if answer is None:
            return None
        if answer[0] != executable:  # A shim, such as pyenv's.
            executable, prefix = answer[0], _prefix_of(answer[0])
            settings = _settings(os.path.join(prefix, "pyvenv.cfg"))
        if not settings:
            return _installation(executable, answer[2], [answer[1]], answer[3])
    sites = _site_folders(prefix)
    version = _version(settings, sites, prefix)
    if version is None:
        return None
    bases = [_prefix_of(os.path.realpath(executable))]
    if "home" in settings:
        bases.append(_prefix_of(os.path.join(settings["home"], "python")))
    bases = [base for base in bases if _has_standard_library(base)]
    if settings.get("include-system-site-packages", "").lower() == "true":
        base = os.path.realpath(executable)
        answer = None if is_within(base, root) else _ask(base, root)
        sites += answer[3] if answer else [s for folder in bases for s in _site_folders(folder)]
    return _installation(executable, version, [prefix, *bases], sites)


def distributions(site_folders: tuple[str, ...]) -> Iterator[Distribution]:
    for site in site_folders:
        for name in _names(site):
            if name.endswith(".dist-info"):
                folder = os.path.join(site, name)
                yield Distribution(name.partition("-")[0], folder, *_origin(folder))


def _installation(
    executable: str, version: tuple[int, int], prefixes: list[str], sites: list[str]
) -> Installation:
    site_folders = tuple(dict.fromkeys(site for site in sites if os.path.isdir(site)))
    extra = [folder for site in site_folders for folder in _path_file_entries(site)]
    extra += [d.source for d in distributions(site_folders) if d.editable and d.source]
    extra += [p for p in os.environ.get("PYTHONPATH", "").split(os.pathsep) if os.path.isabs(p)]
    extra_folders = tuple(dict.fromkeys(folder for folder in extra if os.path.exists(folder)))
    pytest = _pytest_version((*site_folders, *extra_folders))
    unique = tuple(dict.fromkeys(prefixes))
    return Installation(executable, version, unique, site_folders, extra_folders, pytest)


def _ask(executable: str, root: str) -> tuple[str, str, tuple[int, int], list[str]] | None:
    try:
        done = subprocess.run(
            [executable, "-I", "-S", "-c", _QUESTION],
            cwd=root,  # Version managers choose by the current folder.
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
        )
        real, prefix, (major, minor), sites = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.TimeoutExpired, ValueError, IndexError, TypeError):
        return None
    return real, prefix, (major, minor), sites


def _prefix_of(executable: str) -> str:
    folder = os.path.dirname(executable)
    return os.path.dirname(folder) if os.path.basename(folder) in ("bin", "Scripts") else folder


def _has_standard_library(prefix: str) -> bool:
    return any(glob(f"{escape(prefix)}/{place}/os.py") for place in ("lib*/py*", "Lib"))


def _site_folders(prefix: str) -> list[str]:
    places = ("lib/py*/site-packages", "lib64/py*/site-packages", "Lib/site-packages")
    found = [folder for place in places for folder in sorted(glob(f"{escape(prefix)}/{place}"))]
    return list({os.path.realpath(folder): folder for folder in reversed(found)}.values())[::-1]


def _version(settings: dict[str, str], sites: list[str], prefix: str) -> tuple[int, int] | None:
    texts = [
        settings.get("version_info") or settings.get("version") or "",
        *(os.path.basename(os.path.dirname(os.path.realpath(site))) for site in sites),
        *(n for n in _names(os.path.join(prefix, "conda-meta")) if re.match(r"python-\d", n)),
    ]
    match = next(filter(None, (re.search(r"(\d)\.(\d+)", text) for text in texts)), None)
    return (int(match[1]), int(match[2])) if match else None


def _pytest_version(folders: tuple[str, ...]) -> str | None:
    for folder in folders:
        for name in _names(folder):
            if match := re.fullmatch(r"pytest-(\d[^-]*).*\.(dist|egg)-info", name):
                return match[1]
    has_package = any(os.path.isdir(os.path.join(folder, "_pytest")) for folder in folders)
    return "unknown" if has_package else None


def _path_file_entries(site: str) -> Iterator[str]:
    for name in _names(site):
        if name.endswith(".pth"):
            for line in _lines(os.path.join(site, name)):
                if line and not line.startswith(("#", "import ", "import\t")):
                    yield os.path.normpath(os.path.join(site, line))


def _origin(folder: str) -> tuple[str | None, bool]:
    try:
        origin = json.loads("".join(_lines(os.path.join(folder, "direct_url.json"))))
        url, editable = origin["url"], bool(origin["dir_info"].get("editable"))
    except (ValueError, KeyError, TypeError, AttributeError):
        return None, False
    from urllib.parse import unquote, urlparse

    path = unquote(urlparse(url).path)
    return os.path.normpath(path.lstrip("/") if os.name == "nt" else path), editable


def _settings(path: str) -> dict[str, str]:
    pairs = (line.partition("=") for line in _lines(path))
    return {key.strip().lower(): value.strip() for key, equals, value in pairs if equals}


def _lines(path: str) -> list[str]:
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            return [line.rstrip() for line in file]
    except OSError:
        return []


def _names(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
