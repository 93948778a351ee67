"""One outcome for the projects of a change."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, TypeVar

from reflexion_engine.findings import Finding, Remedy, SetSetting
from reflexion_engine.records import MOST_SURVIVORS, Doubt, Outcome, Status, Verification
from reflexion_server.cli.verify.reach import Project
from reflexion_server.display.wording import some

_Record = TypeVar("_Record", Outcome, Verification)
_WORST_FIRST: tuple[Status, ...] = (
    "cancelled", "rejected", "cannot_run", "inconclusive", "verified", "nothing_to_verify",
)  # fmt: skip


def combined(
    outcomes: Mapping[Project, Outcome], root: Path, passed_over: Sequence[Project] = ()
) -> Outcome:
    """One outcome, with the worst status of all. Files and tests are named from the root."""
    changed = {p: o for p, o in outcomes.items() if o.status != "nothing_to_verify"} or outcomes
    each = [_seen_from(root, project, outcome, changed) for project, outcome in changed.items()]
    if names := [_relative(project.root, root) for project in passed_over]:
        note = f"The tests of {some(names)} were not run. To run them, give --root."
        each[0] = replace(each[0], warnings=(*each[0].warnings, note))
    if len(each) == 1:
        return each[0]
    worst = min(each, key=lambda outcome: _WORST_FIRST.index(outcome.status))
    reasons = (outcome.reason or "" for outcome in each if outcome.status == worst.status)
    # Another project's rejection must not hide that this one was never judged.
    outranked = (outcome for outcome in each if outcome.status != worst.status)
    unjudged = (outcome.reason or "" for outcome in outranked if outcome.status == "cannot_run")
    total = _added_up(worst, each)
    in_turn = zip_longest(*(outcome.survivors for outcome in each))
    return replace(
        total,
        reason=Finding.joined(*dict.fromkeys(reasons)),
        survivors=tuple(islice(filter(None, chain(*in_turn)), MOST_SURVIVORS)),
        survivors_note=" ".join(filter(None, (outcome.survivors_note for outcome in each))),
        unknowns=(*total.unknowns, *(Doubt("unchecked", reason) for reason in unjudged)),
        verification=_added_up(worst.verification, [outcome.verification for outcome in each]),
    )


def _added_up(first: _Record, records: Sequence[_Record]) -> _Record:
    """`first`, with the lists of all the records joined and their counts summed."""
    totals: dict[str, Any] = {}
    for field in fields(first):
        values = [getattr(record, field.name) for record in records]
        if type(values[0]) is tuple:
            totals[field.name] = tuple(dict.fromkeys(item for value in values for item in value))
        elif type(values[0]) is int:
            totals[field.name] = sum(values)
    return replace(first, **totals)


def _seen_from(
    root: Path, project: Project, outcome: Outcome, judged: Mapping[Project, Any]
) -> Outcome:
    if project.root == project.copy_root == root:
        return outcome
    label = "" if project.root == root else f"In {_relative(project.root, root)}:"

    def path(name: str) -> str:
        file, separator, rest = name.partition("::")
        return _relative(project.copy_root / file, root) + separator + rest

    def text(words: str) -> Finding:
        finding = Finding.of(words)
        remedies = (_for_the_project(remedy, project) for remedy in finding.remedies)
        return Finding.of(finding.cause, *remedies).within(label)

    def doubts(found: Sequence[Doubt]) -> tuple[Doubt, ...]:
        return tuple(Doubt(d.kind, text(d.text), d.file and path(d.file), d.line) for d in found)

    # Doubts about another project's files are left to that project's own run.
    others = [p.root for p in judged if not project.root.is_relative_to(p.root)]
    foreign = [
        doubt
        for doubt in outcome.doubts
        if doubt.file and doubt not in outcome.objections
        if any((project.copy_root / doubt.file).is_relative_to(other) for other in others)
    ]
    return replace(
        outcome,
        reason=outcome.reason and text(outcome.reason),
        tests=tuple(map(path, outcome.tests)),
        warnings=tuple(text(warning) for warning in outcome.warnings if warning not in foreign),
        doubts=doubts([doubt for doubt in outcome.doubts if doubt not in foreign]),
        objections=doubts(outcome.objections),
        unknowns=doubts(outcome.unknowns),
        survivors=tuple(replace(each, file=path(each.file)) for each in outcome.survivors),
        survivors_note=outcome.survivors_note and str(text(outcome.survivors_note)),
        verification=_renamed(outcome.verification, path),
    )


def _renamed(verification: Verification, path: Callable[[str], str]) -> Verification:
    values = {field.name: getattr(verification, field.name) for field in fields(verification)}
    lists: dict[str, Any] = {k: tuple(map(path, v)) for k, v in values.items() if type(v) is tuple}
    return replace(verification, **lists)


def _for_the_project(remedy: Remedy, project: Project) -> Remedy:
    """The remedy, aimed at the project's own settings even if more than the project was copied."""
    if not isinstance(remedy, SetSetting) or project.copy_root == project.root:
        return remedy
    value = remedy.value
    if remedy.setting == "known_failures" and isinstance(value, tuple):
        value = tuple(test.removeprefix(f"{project.folder}/") for test in value)
    return SetSetting.of(project.root, remedy.setting, value)


def _relative(path: Path, root: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()
