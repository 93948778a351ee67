"""Repairs that the exception names. A new rule is one function and one entry here."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from reflexion_engine.phrase import Phrase
from reflexion_engine.repair.candidate import Candidate, Guess, Nature, Slip
from reflexion_engine.repair.rules import imports, omissions, spelling, syntax
from reflexion_engine.repair.rules.clue import Clue


@dataclass(frozen=True)
class Rule:
    pattern: str
    """Searched for in the failure's text. The groups that match go to `guess`."""
    guess: Callable[..., Iterator[Guess]]
    slip: Slip


def _slip(english: str, chinese: str, nature: Nature = "rule") -> Slip:
    return Slip(Phrase(english, chinese), nature)


_NAME = r"^(?:NameError|UnboundLocalError): .*?'(\w+)'"
_ATTRIBUTE = r"^AttributeError: .*?'([\w.]+)'.* has no attribute '(\w+)'"
_DEFINITION = r"(?:has no attribute|cannot import name) '(\w+)'"
_KEYWORD = r"unexpected keyword argument '(\w+)'|'(\w+)' is an invalid keyword"
_ARGUMENTS = r"(\w+)\(\) (?:takes .* positional argument|got multiple values)"
_IMPORT = r"cannot import name '(\w+)' from .*?'([\w.]+)'"

MISSING_IMPORT = _slip("a missing import", "缺少导入")
_MISSPELT = _slip("a misspelt name", "名称拼写错误")
_SELF = _slip("a missing `self`", "缺少 `self`")
_CALL = _slip("missing or needless call parentheses", "调用括号缺失或多余")

RULES = (
    Rule(_NAME, spelling.misspelt_name, _MISSPELT),
    Rule(_NAME, imports.missing_import, MISSING_IMPORT),
    Rule(_NAME, omissions.missing_self_prefix, _SELF),
    Rule(_NAME, omissions.missing_declaration, _slip("an unbound variable", "变量未绑定")),
    Rule(_ATTRIBUTE, spelling.misspelt_attribute, _MISSPELT),
    Rule(_ATTRIBUTE, spelling.misspelt_assignment, _MISSPELT),
    Rule(_ATTRIBUTE, omissions.missing_self_in_assignment, _SELF),
    Rule(
        _DEFINITION,
        spelling.misspelt_definition,
        _slip("a misspelt name", "名称拼写错误", "rename"),
    ),
    Rule(r"^KeyError: '(.+)'", spelling.misspelt_key, _slip("a misspelt key", "键名拼写错误")),
    Rule(_KEYWORD, spelling.misspelt_keyword, _slip("a misspelt keyword", "关键字参数拼写错误")),
    Rule(_ARGUMENTS, omissions.missing_self_parameter, _SELF),
    Rule(_IMPORT, imports.misspelt_import, _MISSPELT),
    Rule(r"No module named '([\w.]+)'", imports.misspelt_module, _MISSPELT),
    Rule(r"\bNone", omissions.missing_return, _slip("a missing `return`", "缺少 `return`")),
    Rule(
        r"\bNone",
        omissions.result_of_change_in_place,
        _slip("using the result of a method that returns None", "使用了返回 None 的方法的结果"),
    ),
    Rule(r"", omissions.missing_await, _slip("a missing `await`", "缺少 `await`")),
    Rule(r"method|'function'", omissions.missing_call, _CALL),
    Rule(r"object is not callable", omissions.needless_call, _CALL),
    Rule(
        r"^(?:Syntax|Indentation|Tab)Error",
        syntax.broken_syntax,
        _slip("a syntax error", "语法错误"),
    ),
)


def rule_candidates(clue: Clue) -> list[Candidate]:
    """The likeliest first."""
    found: dict[object, Candidate] = {}
    for rule in RULES:
        match = re.search(rule.pattern, clue.text)
        for cost, *edits in rule.guess(clue, *filter(None, match.groups())) if match else ():
            if edits and all(clue.may_change(edit.path) for edit in edits):
                candidate = Candidate(tuple(sorted(set(edits))), (rule.slip,), cost)
                if cost < found.setdefault(candidate.edits, candidate).cost:
                    found[candidate.edits] = candidate
    return sorted(found.values(), key=lambda candidate: candidate.cost)
