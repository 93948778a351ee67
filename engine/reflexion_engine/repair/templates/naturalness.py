"""How much an edit makes the code look less, or more, like code that someone meant."""

import re
from collections import Counter

from reflexion_engine.repair.candidate import Edit, apply_edits
from reflexion_engine.repair.code.site import Site

_WORD = re.compile(r"(?<![\w.])[^\W\d]\w*")
_END = r"(?![\w.(\[])"
_POINTLESS = re.compile(
    rf"(?:[-+*%]|[-+*]=) 0(?:\.0)?{_END}|(?:[*/]|[*/]=) 1(?:\.0)?{_END}|(?<![\w.])(?:0 [+*]|1 \*) |% -"
    rf"|(?<![\w.])(\w+) (?:[-/%<>=]|//|[=!<>]=|and|or) \1(?=[:,)\]]|$| (?:and|or|if|else) )"
    r"|not not |- -|\+ 1 - 1|- 1 \+ 1|\b(?:if|and|or) (?:\d+|True|False)\b(?=:| and| or)",
    re.MULTILINE,
)


def unnaturalness(site: Site, edits: list[Edit]) -> float:
    """A change in cost."""
    return _unused_variables(site, edits) + _pointless_terms(site, edits)


def _unused_variables(site: Site, edits: list[Edit]) -> float:
    scope = site.scope
    change: Counter[str] = Counter()
    for edit in edits:
        change.update(_WORD.findall(edit.text))
        change.subtract(_WORD.findall(site.module.text, edit.start, edit.stop))
    effect = 0.0
    for name, count in change.items():
        if count > 0 and name in scope.bound and not scope.reads[name]:
            effect -= 1.0
        elif count < 0 and name in scope.bound and scope.reads[name] + count == 0:
            effect += 1.2
    return max(min(effect, 1.2), -1.0)


def _pointless_terms(site: Site, edits: list[Edit]) -> float:
    """`x * 1` and `a - a` are deletions in disguise."""
    module = site.module
    start = module.line_start(module.line_at(edits[0].start))
    stop = module.line_start(module.line_at(edits[-1].stop) + 1)
    before, after = module.text[start:stop], apply_edits(module.text, edits, start, stop)
    return 2.5 * (len(_POINTLESS.findall(after)) > len(_POINTLESS.findall(before)))
