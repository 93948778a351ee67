"""Slips in calls, wrappers and slices."""

import ast
from collections.abc import Iterator
from itertools import combinations

from reflexion_engine.code.syntax import Located, last_name, parameters
from reflexion_engine.mutation.candidate import Guess
from reflexion_engine.mutation.code.kinds import Kind
from reflexion_engine.mutation.code.precedence import CHOICE, operand
from reflexion_engine.mutation.code.site import Site
from reflexion_engine.mutation.costs import (
    A_LITTLE,
    COMMON,
    EVERYDAY,
    FAMILIAR,
    OCCASIONAL,
    RARE,
    UNUSUAL,
)

_SIBLING_FUNCTIONS = (
    "min max", "any all", "sum len max min", "int float round abs", "sorted reversed list set",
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
# For each kind of value: the conversions that are most often forgotten, then rarer ones.
_WRAPPERS: dict[Kind, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "number": (("abs({})",), ("int({})", "round({})", "round({}, 2)", "str({})", "float({})")),
    "text": (
        ("{}.lower()", "{}.strip()"),
        ("{}.upper()", "int({})", "float({})", "len({})", "set({})", "sorted({})", "{}[::-1]",
         "{}.split()", "{}.encode()"),
    ),
    "list": (
        ("sorted({})",),
        ("set({})", "list({})", "tuple({})", "len({})", "sum({})", "{}[::-1]"),
    ),
    "set": (("sorted({})",), ("list({})", "len({})")),
    "dict": (("{}.items()", "{}.values()"), ("dict({})", "len({})", "sorted({})")),
}  # fmt: skip
_OPTIONS = {
    "sorted": ("reverse=True", "key=len", "key=abs", "key=str.lower"),
    "sort": ("reverse=True", "key=len", "key=abs", "key=str.lower"),
    "max": ("key=len", "key=abs", "default=0", "default=None"),
    "min": ("key=len", "key=abs", "default=0", "default=None"),
    "enumerate": ("1",),
    "pop": ("0",),
    "round": ("2", "1"),
    "get": ("0", '""', "[]"),
    "split": ("1", '","', '" "'),
    "range": ("2", "-1"),
    "int": ("2",),
}


def sibling_function(site: Site, node: ast.Name | ast.Attribute) -> Iterator[Guess]:
    name = last_name(node)
    if isinstance(node, ast.Name) and name in site.scope.bound:
        return
    for family in _SIBLING_FUNCTIONS if isinstance(node, ast.Name) else _SIBLING_METHODS:
        if name in (members := family.split()):
            for sibling in members:
                yield EVERYDAY if len(members) == 2 else FAMILIAR, site.module.rename(node, sibling)
    functions = {function.name: function for function in site.scope.functions}
    if isinstance(node, ast.Name) and name in functions:
        for other in functions.values():
            if len(parameters(other)) == len(parameters(functions[name])):
                yield OCCASIONAL, site.module.rename(node, other.name)


def swapped_arguments(site: Site, node: ast.Call) -> Iterator[Guess]:
    values = [*node.args, *(keyword.value for keyword in node.keywords)]
    if last_name(node.func) not in ("min", "max"):
        for first, second in list(combinations(values, 2))[:10]:
            yield COMMON if len(values) == 2 else FAMILIAR, *site.module.swap(first, second)
    if isinstance(node.func, ast.Attribute) and len(node.args) == 1:
        yield UNUSUAL, *site.module.swap(node.func.value, node.args[0])


def needless_argument(site: Site, node: ast.Call) -> Iterator[Guess]:
    arguments = _arguments(site, node)
    if len(arguments) == 1 and isinstance(node.func, ast.Attribute):
        yield OCCASIONAL, site.module.rewrite(arguments[0], "")
    elif len(arguments) > 1:
        for index in range(len(arguments)):
            starts_range = not index and last_name(node.func) == "range"
            yield COMMON if starts_range else OCCASIONAL, site.module.drop(arguments, index)


def missing_argument(site: Site, node: ast.Call) -> Iterator[Guess]:
    module, name = site.module, last_name(node.func)
    arguments = _arguments(site, node)
    if any(isinstance(argument, ast.GeneratorExp) for argument in arguments):
        return
    at = module.outer_span(arguments[-1])[1] if arguments else module.stop(node) - 1
    comma = ", " * bool(arguments)
    for rank, option in enumerate(_OPTIONS.get(name, ())):
        yield UNUSUAL if rank else FAMILIAR, module.edit(at, at, comma + option)
    if name == "range" and len(arguments) == 1:
        yield FAMILIAR, module.rewrite(arguments[0], f"1, {module.source(arguments[0])}")
    defined = next((s.node for s in module.file.symbols if s.node.name == name), None)
    if isinstance(defined, ast.FunctionDef | ast.AsyncFunctionDef):
        wanted = [p for p in parameters(defined) if p not in ("self", "cls")][len(node.args) :]
        for parameter in wanted:
            for variable in site.variables(node):
                by_position = parameter == wanted[0] and not node.keywords
                text = variable if by_position else f"{parameter}={variable}"
                yield FAMILIAR if variable == parameter else RARE, module.edit(at, at, comma + text)


def needless_wrapper(site: Site, node: ast.Call | ast.Subscript | ast.List) -> Iterator[Guess]:
    inner: list[ast.expr] = []
    match node:
        case ast.Call(func=function, args=arguments):
            inner = arguments[:2] if isinstance(function, ast.Name) else arguments[:1]
            inner = inner + ([function.value] if isinstance(function, ast.Attribute) else [])
        case ast.Subscript(value=value) | ast.List(elts=[value]):
            inner = [value]
    if site.is_value(node):
        for part in inner:
            cost = OCCASIONAL if len(inner) == 1 else UNUSUAL
            yield cost, site.module.replace(node, site.module.source(part))


def missing_wrapper(site: Site, node: ast.expr) -> Iterator[Guess]:
    module = site.module
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        left, right = node.left, node.comparators[0]
        if site.is_value(left) and not isinstance(right, ast.Constant):
            for form, cost in _wrappers(site.kind(left)).items():
                edits = (module.replace(side, _wrap(site, form, side)) for side in (left, right))
                yield cost + A_LITTLE, *edits
    if not site.is_value(node) or isinstance(node, ast.Constant):
        return
    forms = _wrappers(site.kind(node))
    if site.kind(node) in ("list", "text"):
        # A slice can drop whatever a test dislikes, so it takes many checks to believe one.
        bounds = ["1:", ":-1", *(f":{name}" for name in site.variables(node, "number")[:2])]
        forms |= {f"{{}}[{bound}]": RARE + A_LITTLE for bound in bounds}
    for function in site.scope.functions[:4]:
        if len(parameters(function)) == 1:
            forms[f"{function.name}({{}})"] = RARE
    for form, cost in forms.items():
        yield cost, module.replace(node, _wrap(site, form, node))


def wrong_slice(site: Site, node: ast.Subscript) -> Iterator[Guess]:
    module, part = site.module, node.slice
    if not isinstance(part, ast.Slice):
        index = module.source(part)
        if isinstance(node.value, ast.Subscript) and not isinstance(node.value.slice, ast.Slice):
            yield FAMILIAR, *module.swap(node.value.slice, part)
        if site.is_value(node):
            yield from (
                (UNUSUAL, module.rewrite(part, text)) for text in (f"{index}:", f":{index}")
            )
        return
    lower, upper, step = (
        module.source(x) if x else "" for x in (part.lower, part.upper, part.step)
    )
    bounds = [(OCCASIONAL, upper, lower), (OCCASIONAL, "", upper), (OCCASIONAL, lower, "")]
    for cost, bound in [
        (OCCASIONAL, "1"),
        (OCCASIONAL, "-1"),
        *((UNUSUAL, v) for v in site.variables(node, "number")),
    ]:
        bounds += [(cost, lower or bound, upper), (cost, lower, upper or bound)]
    for cost, first, last in bounds:
        yield cost, module.rewrite(part, f"{first}:{last}" + f":{step}" * bool(step))
    yield UNUSUAL, module.rewrite(part, f"{lower}:{upper}" + ":-1" * (not step))
    if bool(lower) != bool(upper):
        yield UNUSUAL, module.rewrite(part, lower or upper)


def _arguments(site: Site, node: ast.Call) -> list[Located]:
    arguments: list[Located] = [*node.args, *node.keywords]
    return sorted(arguments, key=site.module.start)


def _wrappers(kind: Kind) -> dict[str, float]:
    forms: dict[str, float] = {}
    for fitting in _WRAPPERS if kind == "unknown" else _WRAPPERS.keys() & {kind}:
        for grade, listed in zip((OCCASIONAL, UNUSUAL), _WRAPPERS[fitting], strict=True):
            for form in listed:
                cost = grade + A_LITTLE * (kind == "unknown")
                forms[form] = min(cost, forms.get(form, cost))
    return forms


def _wrap(site: Site, form: str, node: ast.expr) -> str:
    source = site.module.source(node)
    return form.format(operand(source) if form.startswith("{}") else operand(source, CHOICE))
