"""Slips in calls, wrappers and slices."""

import ast
from collections.abc import Iterator
from itertools import combinations

from reflexion_engine.repair.candidate import Guess
from reflexion_engine.repair.code.kinds import Kind
from reflexion_engine.repair.code.module import Located, last_name
from reflexion_engine.repair.code.precedence import CHOICE, operand
from reflexion_engine.repair.code.site import Site, parameters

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
_WRAPPERS: dict[Kind, dict[str, float]] = {
    "number": {"abs({})": 2.9, "int({})": 3.4, "round({})": 3.6, "str({})": 3.8, "float({})": 4.0,
               "round({}, 2)": 3.8, "max({}, 0)": 4.0, "[{}]": 4.6},
    "text": {"{}.lower()": 3.0, "{}.strip()": 3.0, "{}.upper()": 3.5, "int({})": 3.5,
             "len({})": 3.6, "set({})": 3.6, "sorted({})": 3.8, "{}[::-1]": 3.6, "{}[1:]": 3.8,
             "{}[:-1]": 3.8, "{}.split()": 4.0, "float({})": 4.0, "list({})": 4.2, "{}[0]": 4.2,
             "{}[-1]": 4.2, "ord({})": 4.4, "{}.encode()": 4.4},
    "list": {"sorted({})": 3.0, "set({})": 3.3, "list({})": 3.3, "len({})": 3.5, "{}[::-1]": 3.4,
             "{}[1:]": 3.4, "{}[:-1]": 3.6, "sum({})": 3.8, "tuple({})": 3.8, "max({})": 4.0,
             "min({})": 4.0, "{}[0]": 4.0, "{}[-1]": 4.0, '"".join({})': 4.0, "[{}]": 4.6},
    "set": {"sorted({})": 3.0, "list({})": 3.3, "len({})": 3.5, "set({})": 3.8},
    "dict": {"{}.items()": 3.0, "{}.values()": 3.0, "dict({})": 3.3, "len({})": 3.6,
             "sorted({})": 3.8},
    "truth": {},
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
                yield 1.3 if len(members) == 2 else 2.3, site.module.rename(node, sibling)
    functions = {function.name: function for function in site.scope.functions}
    if isinstance(node, ast.Name) and name in functions:
        for other in functions.values():
            if len(parameters(other)) == len(parameters(functions[name])):
                yield 2.8, site.module.rename(node, other.name)


def swapped_arguments(site: Site, node: ast.Call) -> Iterator[Guess]:
    values = [*node.args, *(keyword.value for keyword in node.keywords)]
    if last_name(node.func) not in ("min", "max"):
        for first, second in list(combinations(values, 2))[:10]:
            yield 1.8 if len(values) == 2 else 2.2, *site.module.swap(first, second)
    if isinstance(node.func, ast.Attribute) and len(node.args) == 1:
        yield 3.4, *site.module.swap(node.func.value, node.args[0])


def needless_argument(site: Site, node: ast.Call) -> Iterator[Guess]:
    arguments = _arguments(site, node)
    if len(arguments) == 1 and isinstance(node.func, ast.Attribute):
        yield 2.8, site.module.rewrite(arguments[0], "")
    elif len(arguments) > 1:
        for index in range(len(arguments)):
            starts_range = not index and last_name(node.func) == "range"
            yield 1.5 if starts_range else 2.9, site.module.drop(arguments, index)


def missing_argument(site: Site, node: ast.Call) -> Iterator[Guess]:
    module, name = site.module, last_name(node.func)
    arguments = _arguments(site, node)
    if any(isinstance(argument, ast.GeneratorExp) for argument in arguments):
        return
    at = module.outer_span(arguments[-1])[1] if arguments else module.stop(node) - 1
    comma = ", " * bool(arguments)
    for rank, option in enumerate(_OPTIONS.get(name, ())):
        yield 3.2 if rank else 2.4, module.edit(at, at, comma + option)
    if name == "range" and len(arguments) == 1:
        yield 2.0, module.rewrite(arguments[0], f"1, {module.source(arguments[0])}")
    defined = next((s for s in module.statements if getattr(s, "name", None) == name), None)
    if isinstance(defined, ast.FunctionDef | ast.AsyncFunctionDef):
        wanted = [p for p in parameters(defined) if p not in ("self", "cls")][len(node.args) :]
        for parameter in wanted:
            for variable in site.variables(node):
                by_position = parameter == wanted[0] and not node.keywords
                text = variable if by_position else f"{parameter}={variable}"
                yield 2.2 if variable == parameter else 4.0, module.edit(at, at, comma + text)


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
            cost = 2.7 if len(inner) == 1 else 3.2
            yield cost, site.module.replace(node, site.module.source(part))


def missing_wrapper(site: Site, node: ast.expr) -> Iterator[Guess]:
    module = site.module
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        left, right = node.left, node.comparators[0]
        if site.is_value(left) and not isinstance(right, ast.Constant):
            for form, cost in _wrappers(site.kind(left)).items():
                edits = (module.replace(side, _wrap(site, form, side)) for side in (left, right))
                yield cost + 0.3, *edits
    if not site.is_value(node) or isinstance(node, ast.Constant):
        return
    forms = _wrappers(site.kind(node))
    if site.kind(node) in ("list", "text"):
        for name in site.variables(node, "number")[:4]:
            forms |= {f"{{}}[:{name}]": 4.2, f"{{}}[{name}:]": 4.2, f"{{}}[{name}]": 4.4}
    for function in site.scope.functions[:4]:
        if len(parameters(function)) == 1:
            forms[f"{function.name}({{}})"] = 4.2
    for form, cost in forms.items():
        yield cost, module.replace(node, _wrap(site, form, node))


def wrong_slice(site: Site, node: ast.Subscript) -> Iterator[Guess]:
    module, part = site.module, node.slice
    if not isinstance(part, ast.Slice):
        index = module.source(part)
        if isinstance(node.value, ast.Subscript) and not isinstance(node.value.slice, ast.Slice):
            yield 2.0, *module.swap(node.value.slice, part)
        if site.is_value(node):
            yield from ((3.6, module.rewrite(part, text)) for text in (f"{index}:", f":{index}"))
        return
    lower, upper, step = (
        module.source(x) if x else "" for x in (part.lower, part.upper, part.step)
    )
    bounds = [(2.6, upper, lower), (2.8, "", upper), (2.8, lower, "")]
    for cost, bound in [
        (3.0, "1"),
        (3.0, "-1"),
        *((3.6, v) for v in site.variables(node, "number")),
    ]:
        bounds += [(cost, lower or bound, upper), (cost, lower, upper or bound)]
    for cost, first, last in bounds:
        yield cost, module.rewrite(part, f"{first}:{last}" + f":{step}" * bool(step))
    yield 3.4, module.rewrite(part, f"{lower}:{upper}" + ":-1" * (not step))
    if bool(lower) != bool(upper):
        yield 3.4, module.rewrite(part, lower or upper)


def wrong_iteration(site: Site, node: ast.For | ast.comprehension) -> Iterator[Guess]:
    module, source = site.module, site.module.source(node.iter)
    yield 3.2, module.replace(node.iter, f"reversed({source})")
    if isinstance(node, ast.comprehension):
        for index in range(len(node.ifs)):
            yield 3.8, module.drop([node.iter, *node.ifs], index + 1)


def _arguments(site: Site, node: ast.Call) -> list[Located]:
    arguments: list[Located] = [*node.args, *node.keywords]
    return sorted(arguments, key=site.module.start)


def _wrappers(kind: Kind) -> dict[str, float]:
    if kind != "unknown":
        return dict(_WRAPPERS[kind])
    forms: dict[str, float] = {}
    for likely, extra in (("dict", 1.6), ("list", 0.9), ("text", 0.7), ("number", 0.3)):
        for form, cost in _WRAPPERS[likely].items():  # type: ignore[index]
            forms[form] = min(cost + extra, forms.get(form, 9.0))
    return forms


def _wrap(site: Site, form: str, node: ast.expr) -> str:
    source = site.module.source(node)
    return form.format(operand(source) if form.startswith("{}") else operand(source, CHOICE))
