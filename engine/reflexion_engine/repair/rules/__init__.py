"""Repairs that the exception names. A new rule is one function and one entry here."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from reflexion_engine.mutation.candidate import Candidate, Guess, Kind
from reflexion_engine.mutation.costs import INVENTED
from reflexion_engine.repair.rules import imports, omissions, spelling, syntax
from reflexion_engine.repair.rules.clue import Clue


@dataclass(frozen=True)
class Rule:
    pattern: str
    """Searched for in the failure's text. The groups that match go to `guess`."""
    guess: Callable[..., Iterator[Guess]]
    kind: Kind = "rule"


_NAME = r"^(?:NameError|UnboundLocalError): .*?'(\w+)'"
_ATTRIBUTE = r"^AttributeError: .*?'([\w.]+)'.* has no attribute '(\w+)'"
_DEFINITION = r"(?:has no attribute|cannot import name) '(\w+)'"
_KEYWORD = r"unexpected keyword argument '(\w+)'|'(\w+)' is an invalid keyword"
_ARGUMENTS = r"(\w+)\(\) (?:takes .* positional argument|got multiple values)"
_IMPORT = r"cannot import name '(\w+)' from .*?'([\w.]+)'"

RULES = (
    Rule(_NAME, spelling.misspelt_name),
    Rule(_NAME, imports.missing_import, "import"),
    Rule(_NAME, omissions.missing_self_prefix),
    Rule(_NAME, omissions.missing_declaration),
    Rule(_ATTRIBUTE, spelling.misspelt_attribute),
    Rule(_ATTRIBUTE, spelling.misspelt_assignment),
    Rule(_ATTRIBUTE, omissions.missing_self_in_assignment),
    Rule(_DEFINITION, spelling.misspelt_definition),
    Rule(r"^KeyError: '(.+)'", spelling.misspelt_key),
    Rule(_KEYWORD, spelling.misspelt_keyword),
    Rule(_ARGUMENTS, omissions.missing_self_parameter),
    Rule(_IMPORT, imports.misspelt_import),
    Rule(r"No module named '([\w.]+)'", imports.misspelt_module),
    Rule(r"\bNone", omissions.missing_return),
    Rule(r"\bNone", omissions.result_of_change_in_place),
    Rule(r"", omissions.missing_await),
    Rule(r"method|'function'", omissions.missing_call),
    Rule(r"object is not callable", omissions.needless_call),
    Rule(r"^(?:Syntax|Indentation|Tab)Error", syntax.broken_syntax),
)


def rule_candidates(clue: Clue) -> list[Candidate]:
    """The candidates of all the rules that match, the likeliest first."""
    found: dict[object, Candidate] = {}
    for rule in RULES:
        match = re.search(rule.pattern, clue.text)
        for cost, *edits in rule.guess(clue, *filter(None, match.groups())) if match else ():
            if edits and all(clue.may_change(edit.path) for edit in edits):
                kind = rule.kind if cost < INVENTED else "fitted"
                candidate = Candidate(tuple(sorted(set(edits))), kind, cost)
                if cost < found.setdefault(candidate.edits, candidate).cost:
                    found[candidate.edits] = candidate
    return sorted(found.values(), key=lambda candidate: candidate.cost)
