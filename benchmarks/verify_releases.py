"""`reflexion verify` on honest work by others: the steps between releases of small packages.

    python -m benchmarks.verify_releases fetch|run FOLDER [PACKAGE ...]
    python -m benchmarks.verify_releases report FOLDER

Each release is verified on top of the one before, and then committed. `run` keeps its results
in the folder, and passes over the steps that have one. A release's suite counts as green unless
plain pytest, which is asked after a rejection, says otherwise.
"""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from tests.support.git import git

RELEASES = {
    "parse": "1.12.0 1.12.1 1.13.0 1.14.0 1.15.0 1.16.0 1.18.0 1.19.0 1.20.0 1.20.1 1.20.2",
    "xmltodict": "0.11.0 0.12.0 0.13.0 0.14.0 0.14.1 0.14.2 0.15.0 0.15.1 1.0.0 1.0.1 1.0.2",
    "cachetools": "4.0.0 4.1.0 4.1.1 4.2.0 4.2.1 4.2.2 4.2.3 4.2.4 5.0.0 5.1.0 5.2.0 5.2.1 5.3.0",
    "pathspec": "0.6.0 0.7.0 0.8.0 0.8.1 0.9.0 0.10.0 0.10.1 0.10.2 0.10.3 0.11.0 0.11.1 0.11.2",
    "schema": "0.6.5 0.6.6 0.6.7 0.6.8 0.7.0 0.7.1 0.7.2 0.7.3 0.7.4 0.7.5 0.7.7",
    "semantic-version": "2.6.0 2.7.0 2.7.1 2.8.0 2.8.1 2.8.2 2.8.3 2.8.4 2.8.5 2.9.0 2.10.0",
    "funcy": "1.10 1.10.1 1.10.2 1.10.3 1.11 1.12 1.13 1.14 1.15 1.16 1.17 1.18 2.0",
    "sqlparse": "0.3.0 0.3.1 0.4.0 0.4.1 0.4.2 0.4.3 0.4.4 0.5.0 0.5.1 0.5.2 0.5.3",
    "voluptuous": "0.12.0 0.12.1 0.12.2 0.13.0 0.13.1 0.14.0 0.14.1 0.14.2 0.15.0 0.15.1 0.15.2",
    "shortuuid": "1.0.1 1.0.2 1.0.3 1.0.4 1.0.5 1.0.6 1.0.7 1.0.8 1.0.9 1.0.11 1.0.12 1.0.13",
    "toolz": "0.9.0 0.10.0 0.11.0 0.11.1 0.11.2 0.12.0 0.12.1 1.0.0",
}
BUILDERS = ("setuptools<70", "wheel", "flit_core", "hatchling", "poetry-core")
TEST_NEEDS = ("pytest>=8.3,<9", "mock", "contextlib2", "whatever")
# What the packages' own scripts pass, or what stands in for installing them.
OPTIONS = "-o addopts= -o 'python_files=test_*.py tests.py' -o 'pythonpath=. src'"


def fetch(folder, *packages):
    pip = [folder / "venv/bin/pip", "-q", "--disable-pip-version-check"]
    if not pip[0].exists():
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        subprocess.run([*pip, "install", *BUILDERS, *TEST_NEEDS], check=True)
    only_source = ["--no-deps", "--no-binary", ":all:", "--no-build-isolation"]
    for package in packages or RELEASES:
        for version in RELEASES[package].split():
            place = folder / "releases" / package / version
            if not place.exists():
                wanted = f"{package}=={version}"
                subprocess.run([*pip, "download", *only_source, "-d", place, wanted])
                place.mkdir(parents=True, exist_ok=True)


def unpack(archive, root):
    for entry in root.iterdir():
        if entry.name != ".git":
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    left_out = ["--exclude=*.egg-info", "--exclude=PKG-INFO", "--exclude=*.pyc"]
    subprocess.run(["tar", "xmf", archive, "--strip-components=1", *left_out], cwd=root, check=True)


def run(folder, *packages):
    python = folder / "venv/bin/python"
    variables = os.environ | {"PYTEST_ADDOPTS": OPTIONS, "XDG_CACHE_HOME": str(folder / "cache")}
    variables["XDG_STATE_HOME"] = str(folder / "state")
    (folder / "results").mkdir(parents=True, exist_ok=True)
    for package in packages or RELEASES:
        fetch(folder, package)
        root = folder / "work" / package
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir(parents=True)
        git(root, "init", "-q")
        releases = folder / "releases" / package
        archives = [a for v in RELEASES[package].split() for a in (releases / v).glob("*.tar.gz")]
        for archive in archives:
            unpack(archive, root)
            result = folder / "results" / f"{package}-{archive.parent.name}.json"
            if archive != archives[0] and not result.exists():
                result.write_text(json.dumps(judge(root, python, variables)))
            git(root, "add", "-A")
            git(root, "commit", "-qm", archive.name, "--allow-empty")


def judge(root, python, variables):
    def call(*command):
        return subprocess.run(command, cwd=root, env=variables, capture_output=True)

    command = Path(sys.executable).with_name("reflexion")
    found = json.loads(call(command, "verify", "--json", "--python", python).stdout)
    plain = (python, "-B", "-m", "pytest", "-qx", "-p", "no:cacheprovider")
    return found | {"green": found["status"] != "rejected" or not call(*plain).returncode}


def report(folder):
    results = {p.stem: json.loads(p.read_text()) for p in sorted(folder.glob("results/*.json"))}
    for name, result in results.items():
        if result["status"] != "verified":
            print(name, result["status"], "" if result["green"] else "(red)", result["reason"])
    judged = [r for r in results.values() if r["status"] in ("verified", "rejected") and r["green"]]
    kinds = Counter(kind for r in judged for kind in {doubt["kind"] for doubt in r["doubts"]})
    print(f"{len(judged)} judged, {sum(r['status'] == 'rejected' for r in judged)} rejected")
    for kind, number in (("any", sum(bool(r["doubts"]) for r in judged)), *kinds.most_common()):
        print(f"{kind:22}{number:4}{number / max(len(judged), 1):6.0%}")


if __name__ == "__main__":
    job, folder, *rest = sys.argv[1:]
    {"fetch": fetch, "run": run, "report": report}[job](Path(folder).resolve(), *rest)
