"""Slips in calls, wrappers and slices."""

import ast
from collections.abc import Iterator
from itertools import combinations

from reflexion_engine.code.syntax import Located, last_name, names_in
from reflexion_engine.mutation.candidate import Guess
from reflexion_engine.mutation.code.kinds import Kind, are_alike
from reflexion_engine.mutation.code.precedence import CHOICE, operand
from reflexion_engine.mutation.code.site import Site
from reflexion_engine.mutation.costs import (
    COMMON,
    EVERYDAY,
    FAMILIAR,
    OCCASIONAL,
    UNUSUAL,
)

_SIBLING_FUNCTIONS = (
    "min max", "any all", "sum len", "int float round", "sorted reversed list set",
    "list tuple", "ord chr", "str repr int", "bin hex oct", "floor ceil", "sin cos", "map filter",
    "bisect_left bisect_right", "permutations combinations product", "int float str bool list",
)  # fmt: skip
_SIBLING_METHODS = (
    "lower upper", "lower upper swapcase title capitalize", "islower isupper", "floor ceil",
    "isdigit isalpha isalnum isspace islower isupper", "startswith endswith", "append extend",
    "strip lstrip rstrip", "split rsplit", "find rfind", "index rindex find count", "sin cos",
    "partition rpartition", "ljust rjust center", "keys values items", "pop popleft", "min max",
    "append appendleft", "append add remove", "add update discard", "sort reverse", "any all",
    "union intersection difference symmetric_difference", "issubset issuperset", "copy deepcopy",
    "match search fullmatch", "get pop setdefault", "bisect_left bisect_right", "encode decode",
    "removeprefix removesuffix", "lstrip removeprefix", "rstrip removesuffix", "log log2 log10",
    "permutations combinations product", "nsmallest nlargest", "mean median", "seconds days",
)  # fmt: skip
# For each kind of value, the conversions that are most often forgotten.
_WRAPPERS: dict[Kind, tuple[str, ...]] = {
    "number": ("abs({})",),
    "text": ("{}.lower()", "{}.strip()", "set({})"),
    "list": ("sorted({})", "set({})"),
    "unknown": ("{}.lower()", "{}.strip()"),
}


def sibling_function(site: Site, node: ast.Name | ast.Attribute) -> Iterator[Guess]:
    name = last_name(node)
    if isinstance(node, ast.Name) and name in site.scope.bound:
        return
    for family in _SIBLING_FUNCTIONS if isinstance(node, ast.Name) else _SIBLING_METHODS:
        if name in (members := family.split()):
            for sibling in members:
                yield EVERYDAY if len(members) == 2 else FAMILIAR, site.module.rename(node, sibling)


def missing_call(site: Site, node: ast.Name | ast.Attribute) -> Iterator[Guess]:
    """A function of this file that is tested for truth, where its result was meant."""
    functions = (it.node for it in site.module.file.symbols if not it.is_class)
    plain = {function.name for function in functions if not function.decorator_list}
    is_negated = isinstance(getattr(site.parent(node), "op", None), ast.Not)
    if last_name(node) in plain and (site.is_condition(node) or is_negated):
        yield COMMON, site.module.rewrite(node, f"{site.module.source(node)}()")


def swapped_arguments(site: Site, node: ast.Call) -> Iterator[Guess]:
    values = [*node.args, *(keyword.value for keyword in node.keywords)]
    if last_name(node.func) not in ("min", "max"):
        for first, second in list(combinations(values, 2))[:10]:
            if are_alike(site.kind(first), site.kind(second)):
                yield COMMON if len(values) == 2 else FAMILIAR, *site.module.swap(first, second)


def needless_argument(site: Site, node: ast.Call) -> Iterator[Guess]:
    """An option that is not wanted, or the start of a range."""
    arguments = _arguments(site, node)
    if len(arguments) > 1 and last_name(node.func) == "range":
        yield COMMON, site.module.drop(arguments, 0)
    for index, argument in enumerate(arguments):
        is_last_literal = argument is arguments[-1] and isinstance(argument, ast.Constant)
        if isinstance(argument, ast.keyword) or is_last_literal:
            if len(arguments) > 1:
                yield OCCASIONAL, site.module.drop(arguments, index)
            elif isinstance(node.func, ast.Attribute):
                yield OCCASIONAL, site.module.rewrite(argument, "")


def needless_wrapper(site: Site, node: ast.Call | ast.Subscript) -> Iterator[Guess]:
    inner: list[ast.expr] = []
    match node:
        case ast.Call(func=function, args=arguments):
            inner = arguments[:2] if isinstance(function, ast.Name) else arguments[:1]
            inner = inner + ([function.value] if isinstance(function, ast.Attribute) else [])
        case ast.Subscript(value, ast.Slice()):
            inner = [value]
    if site.is_value(node):
        for part in filter(names_in, inner):
            cost = OCCASIONAL if len(inner) == 1 else UNUSUAL
            yield cost, site.module.replace(node, site.module.source(part))


def missing_wrapper(site: Site, node: ast.expr) -> Iterator[Guess]:
    """A forgotten conversion of a value, or of both sides of a comparison."""
    is_equality = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.NotEq)
    parts = [node.left, *node.comparators] if isinstance(node, ast.Compare) else [node]
    if len(parts) > 1 and not is_equality:
        return
    if all(_may_lack_conversion(site, part) for part in parts):
        for form in _WRAPPERS.get(site.kind(parts[0]), ()):
            yield UNUSUAL, *(site.module.replace(part, _wrap(site, form, part)) for part in parts)


def _may_lack_conversion(site: Site, node: ast.expr) -> bool:
    if not site.is_value(node) or not names_in(node) or isinstance(node, ast.List | ast.Tuple):
        return False
    is_owner = isinstance(site.parent(node), ast.Attribute | ast.Subscript)
    return site.kind(node) != "unknown" or not (is_owner or isinstance(node, ast.Call))


def wrong_slice(site: Site, node: ast.Slice) -> Iterator[Guess]:
    """A slice of the wrong end."""
    if (bound := node.lower or node.upper) and not (node.lower and node.upper) and not node.step:
        text = site.module.source(bound)
        yield OCCASIONAL, site.module.rewrite(node, f":{text}" if node.lower else f"{text}:")


def _arguments(site: Site, node: ast.Call) -> list[Located]:
    arguments: list[Located] = [*node.args, *node.keywords]
    return sorted(arguments, key=site.module.start)


def _wrap(site: Site, form: str, node: ast.expr) -> str:
    source = site.module.source(node)
    return form.format(operand(source) if form.startswith("{}") else operand(source, CHOICE))
