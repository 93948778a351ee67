"""Misspelt names, attributes, keys and keywords."""

import ast
import builtins
import re
from collections.abc import Iterator
from itertools import pairwise

from reflexion_engine.code.syntax import Function, last_name, parameters, stored
from reflexion_engine.mutation.candidate import Edit, Guess
from reflexion_engine.mutation.code.module import Module
from reflexion_engine.mutation.costs import A_LITTLE, INVENTED, LIKELY, NEXT_IN_LINE
from reflexion_engine.repair.rules.clue import Clue, similar, words_of
from reflexion_engine.repair.rules.imports import library_home, top_level_names

_OTHER_LANGUAGES = {
    "null": "None", "nil": "None", "this": "self", "xrange": "range", "unicode": "str",
    "length": "len", "push": "append", "add": "append", "append": "add", "trim": "strip",
    "iteritems": "items", "itervalues": "values", "indexOf": "index", "toUpperCase": "upper",
    "toLowerCase": "lower",
}  # fmt: skip
_BUILTIN_KEYWORDS = (
    "key reverse default start sep end maxsplit encoding errors strict ndigits base flags count"
    " indent sort_keys maxlen repeat default_factory"
)


def misspelt_name(clue: Clue, name: str) -> Iterator[Guess]:
    module = clue.module
    outermost = [clue.function, *module.functions_around(clue.function)] if clue.function else []
    scope = outermost[-1] if outermost else module.tree
    local = [*stored(scope), *(n.arg for n in ast.walk(scope) if isinstance(n, ast.arg))]
    local += [node.name for node in ast.walk(scope) if isinstance(node, Function)]
    uses = [n for n in ast.walk(scope) if isinstance(n, ast.Name) and n.id == name]
    options = similar(name, [*local, *top_level_names(module), *dir(builtins)])
    options += [(LIKELY, _OTHER_LANGUAGES[name])] if name in _OTHER_LANGUAGES else []
    for cost, option in options:
        yield (
            cost + A_LITTLE * (option not in local),
            *(module.rewrite(use, option) for use in uses),
        )
        # The slip may be in the one place that binds the name, not in those that use it.
        others = [n for n in ast.walk(scope) if isinstance(n, ast.Name) and n.id == option]
        if len(others) == 1 and isinstance(others[0].ctx, ast.Store):
            yield cost + _rarity(module, name, option), module.rewrite(others[0], name)


def misspelt_attribute(clue: Clue, owner: str, name: str) -> Iterator[Guess]:
    module = clue.module
    uses = [
        node
        for node in ast.walk(clue.function or module.tree)
        if isinstance(node, ast.Attribute) and node.attr == name
    ]
    on_line = [
        use for use in uses if clue.frame and use.lineno <= clue.frame.line <= (use.end_lineno or 0)
    ]
    owners = {module.source(use.value) for use in on_line}
    uses = [use for use in uses if module.source(use.value) in owners]
    options = similar(name, _members(clue, owner))
    options = options or similar(name, re.findall(r"\.(\w+)", module.text))
    options += [(LIKELY, _OTHER_LANGUAGES[name])] if name in _OTHER_LANGUAGES else []
    # Any name passes in an annotation, so no test can vouch for one there.
    is_unchecked = all(_is_in_annotation(module, use) for use in uses)
    for cost, option in options if uses else ():
        yield INVENTED if is_unchecked else cost, *(module.rename(use, option) for use in uses)


def _is_in_annotation(module: Module, node: ast.AST) -> bool:
    return any(
        inner in (getattr(outer, "annotation", None), getattr(outer, "returns", None))
        for inner, outer in pairwise([node, *module.ancestors(node)])
    )


def misspelt_assignment(clue: Clue, owner: str, name: str) -> Iterator[Guess]:
    """Repairs `self.nmae = name`, where nothing reads the attribute as it is spelt."""
    for module, definition in clue.definitions(owner):
        attributes = [node for node in ast.walk(definition) if isinstance(node, ast.Attribute)]
        for cost, option in similar(name, (node.attr for node in attributes)):
            uses = [node for node in attributes if node.attr == option]
            if all(isinstance(use.ctx, ast.Store) for use in uses):
                edits = (module.rename(use, name) for use in uses)
                yield cost + _rarity(module, name, option), *edits


def misspelt_definition(clue: Clue, name: str) -> Iterator[Guess]:
    """Repairs the name of a function or class that nothing else calls by that name."""
    owners = "|".join(re.escape(word) for word in words_of(clue.failure.message))
    defined = []
    for path in clue.project.python_files:
        if re.search(rf"(?:^|/)(?:{owners})(?:/__init__)?\.py$", path):
            defined += [(clue.modules[path], s.node) for s in clue.project.symbols(path)]
    for module in clue.files_with(rf"^\s*class\s+(?:{owners})\b"):
        defined += [(module, symbol.node) for symbol in clue.project.symbols(module.path)]
    for cost, option in similar(name, (node.name for _, node in defined)):
        mentions = [len(re.findall(rf"\b{option}\b", m.text)) for m in clue.files_with(option)]
        for module, node in defined if sum(mentions) == 1 else ():
            if node.name == option:
                at = module.text.index(option, module.text.index(" ", module.start(node)))
                yield cost + A_LITTLE, module.edit(at, at + len(option), name)


def misspelt_key(clue: Clue, key: str) -> Iterator[Guess]:
    seen = " ".join(clue.frame.values.values()) if clue.frame else ""
    places = [(clue.module, clue.function or clue.module.tree), *clue.suspect_functions]
    known = re.findall(r"""["']([\w -]+)["']""", f"{seen} {clue.module.text}")
    for module, scope in dict.fromkeys(places):
        texts = [n for n in ast.walk(scope) if isinstance(n, ast.Constant) and type(n.value) is str]
        for cost, option in similar(key, known):
            yield cost, *_retyped(module, texts, key, option)
        for cost, option in similar(key, (str(node.value) for node in texts)):
            yield cost + A_LITTLE, *_retyped(module, texts, option, key)


def misspelt_keyword(clue: Clue, keyword: str) -> Iterator[Guess]:
    module = clue.module
    for node in ast.walk(clue.function or module.tree):
        if isinstance(node, ast.keyword) and node.arg == keyword:
            call = module.parents[node]
            known = words_of(_BUILTIN_KEYWORDS) + re.findall(r"Did you mean '(\w+)", clue.text)
            callee = last_name(call.func) if isinstance(call, ast.Call) else ""
            for _, definition in clue.definitions(callee) if callee else ():
                known += _accepted_keywords(definition)
            options = similar(keyword, known) or similar(keyword, words_of(module.text))
            for cost, option in options:
                start = module.start(node)
                yield cost, module.edit(start, start + len(keyword), option)


def _rarity(module: Module, spelling: str, other: str) -> float:
    """A cost that favours whichever of two spellings the file uses more."""
    words = words_of(module.text)
    return NEXT_IN_LINE * (-1 if words.count(spelling) > words.count(other) else 1)


def _retyped(module: Module, texts: list[ast.Constant], old: str, new: str) -> Iterator[Edit]:
    for node in texts:
        if node.value == old and module.source(node)[1:-1] == old:
            yield module.edit(module.start(node) + 1, module.stop(node) - 1, new)


def _accepted_keywords(definition: Function | ast.ClassDef) -> list[str]:
    if isinstance(definition, Function):
        return parameters(definition)
    return stored(definition) + [n.arg for n in ast.walk(definition) if isinstance(n, ast.arg)]


def _members(clue: Clue, owner: str, depth: int = 3) -> list[str]:
    """The attributes of a class or module, known by its name alone."""
    if "module '" in clue.text:
        return clue.members_of(owner)
    owner = owner.rpartition(".")[2]
    members = []
    for _, definition in clue.definitions(owner):
        members += stored(definition)
        for node in ast.walk(definition):
            if isinstance(node, Function):
                members.append(node.name)
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                members.append(node.attr)
        for base in getattr(definition, "bases", ()) if depth else ():
            members += _members(clue, last_name(base) or "object", depth - 1)
    if members or hasattr(builtins, owner):
        return members or dir(getattr(builtins, owner))
    home = library_home(owner)
    return clue.members_of(f"{home}:{owner}") if home else []
