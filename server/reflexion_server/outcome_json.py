"""The JSON form of an outcome, which other programs are written against."""

from dataclasses import asdict
from typing import Any

from reflexion_engine.records import Attempt, ChangedCall, Doubt, Lead, Outcome, Rejected


def outcome_json(outcome: Outcome) -> dict[str, Any]:
    verification = outcome.verification
    return {
        "status": outcome.status,
        "reason": outcome.reason and str(outcome.reason),
        "tests": list(outcome.tests),
        "diff": outcome.patch.diff(),
        "origin": outcome.origin,
        "remaining": list(outcome.remaining),
        "warnings": list(map(str, outcome.warnings)),
        "isolation": outcome.isolation,
        "verification": {
            "checked": verification.checked,
            "total": verification.total,
            "already_failing": list(verification.already_failing),
            "may_be_broken": list(verification.may_be_broken),
            "flaky": list(verification.flaky),
            "newly_passing": list(verification.newly_passing),
            "unchecked": list(verification.unchecked),
            "regressions": list(verification.regressions),
            "silenced": list(verification.silenced),
            "new_tests": list(verification.new_tests),
        },
        "doubts": [doubt_json(doubt) for doubt in outcome.doubts],
        "objections": [doubt_json(objection) for objection in outcome.objections],
        "unknowns": [doubt_json(unknown) for unknown in outcome.unknowns],
        "behaviour": [_row_json(row) for row in outcome.behaviour],
        "behaviour_note": outcome.behaviour_note or None,
        "survivors": [asdict(survivor) for survivor in outcome.survivors],
        "survivors_note": outcome.survivors_note or None,
        "causes": [
            {**asdict(cause), "text": str(cause.text), "tests": list(cause.tests)}
            for cause in outcome.causes
        ],
        "expectations": [asdict(each) for each in outcome.expectations],
        "leads": [_lead_json(lead) for lead in outcome.leads],
        "suspects": [
            {"file": suspect.file, "function": suspect.function, "line": suspect.line}
            for suspect in outcome.suspects
        ],
        "reflections": [asdict(reflection) for reflection in outcome.reflections],
        "usage": asdict(outcome.usage),
        "attempts": [_attempt_json(attempt) for attempt in outcome.attempts],
        "run_id": outcome.run_id or None,
    }


def doubt_json(doubt: Doubt) -> dict[str, Any]:
    return {"kind": doubt.kind, "text": str(doubt), "file": doubt.file, "line": doubt.line}


def _row_json(row: ChangedCall) -> dict[str, Any]:
    return {"call": row.call, "before": row.before, "after": row.after, "tested": row.tested}


def _lead_json(lead: Lead) -> dict[str, Any]:
    return {
        "diff": lead.patch.diff(),
        "origin": lead.origin,
        "doubts": [doubt_json(doubt) for doubt in lead.doubts],
        "behaviour": [_row_json(row) for row in lead.behaviour],
    }


def _attempt_json(attempt: Attempt) -> dict[str, Any]:
    verdict = attempt.verdict
    return {
        "number": attempt.number,
        "origin": attempt.origin,
        "result": verdict.fault if isinstance(verdict, Rejected) else "verified",
        "reason": str(verdict.reason) if isinstance(verdict, Rejected) else None,
        "usage": asdict(attempt.usage),
    }
