"""A forgotten `self`, `return`, `await`, declaration or pair of call parentheses."""

import ast
import re
from collections.abc import Iterator

from reflexion_engine.code.syntax import (
    Function,
    first_line,
    is_docstring,
    last_line,
    last_name,
    parameters,
    stored,
)
from reflexion_engine.mutation.candidate import Edit, Guess
from reflexion_engine.mutation.code.module import Module
from reflexion_engine.mutation.costs import A_LITTLE, INVENTED, LIKELY, NEXT_IN_LINE, POSSIBLE, SURE
from reflexion_engine.repair.rules.clue import Clue, words_of

_IN_PLACE = {"sort": "sorted({})", "reverse": "{}[::-1]"}


def missing_self_prefix(clue: Clue, name: str) -> Iterator[Guess]:
    module, function = clue.module, clue.function
    if function is None:
        return
    method = [function, *module.functions_around(function)][-1]
    if not isinstance(module.parents[method], ast.ClassDef):
        return
    if name in ("self", "cls"):
        yield SURE, _with_parameter(module, method, name)
    elif parameters(method):
        uses = [n for n in ast.walk(method) if isinstance(n, ast.Name) and n.id == name]
        for spelling in (name, f"_{name}"):
            is_known = re.search(rf"(?:\.|def +|^\s+){spelling}\b *[(:=]", module.text, re.M)
            if is_known or spelling == name:
                text = f"{parameters(method)[0]}.{spelling}"
                yield SURE if is_known else POSSIBLE, *(module.rewrite(use, text) for use in uses)


def missing_self_parameter(clue: Clue, name: str) -> Iterator[Guess]:
    for module, method in clue.definitions(name):
        is_method = isinstance(module.parents[method], ast.ClassDef)
        if is_method and isinstance(method, Function) and "self" not in parameters(method):
            yield SURE, _with_parameter(module, method, "self")


def missing_self_in_assignment(clue: Clue, owner: str, name: str) -> Iterator[Guess]:
    for module, definition in clue.definitions(owner):
        for method in (node for node in definition.body if isinstance(node, Function)):
            targets = [
                node
                for node in ast.walk(method)
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
            ]
            for target in targets:
                if target.id == name:
                    yield SURE, module.rewrite(target, f"self.{name}")
            indent = module.indent(method.body[-1])
            if method.name == "__init__" and name.strip("_") in parameters(method) and indent:
                line = f"self.{name} = {name.strip('_')}"
                yield POSSIBLE, module.insert_lines(last_line(method) + 1, indent, [line])


def missing_declaration(clue: Clue, name: str) -> Iterator[Guess]:
    module, function = clue.module, clue.function
    first = next((s for s in function.body if not is_docstring(s)), None) if function else None
    if function is None or first is None or (indent := module.indent(first)) is None:
        return
    outer = module.functions_around(function)
    if outer and stored(outer[0]).count(name) > stored(function).count(name):
        yield SURE, module.insert_lines(first_line(first), indent, [f"nonlocal {name}"])
    elif re.search(rf"^{name}\b *[:=]", module.text, re.MULTILINE):
        yield SURE, module.insert_lines(first_line(first), indent, [f"global {name}"])
    else:
        for rank, value in enumerate(("0", "[]", '""', "None", "1", "False", "{}")):
            line = f"{name} = {value}"
            yield (
                INVENTED + NEXT_IN_LINE * rank,
                module.insert_lines(first_line(first), indent, [line]),
            )


def missing_return(clue: Clue) -> Iterator[Guess]:
    for rank, (module, function) in enumerate(clue.suspect_functions):
        is_generator = any(isinstance(node, ast.Yield) for node in ast.walk(function))
        if is_generator or function.name == "__init__":
            continue
        cost = SURE + NEXT_IN_LINE * rank
        for tail in _last_statements(function.body):
            if isinstance(tail, ast.Expr) and not is_docstring(tail):
                yield cost, module.edit(module.start(tail), module.start(tail), "return ")
        last = function.body[-1]
        indent = module.indent(last)
        if indent is None or isinstance(last, ast.Raise):
            continue
        assigned = [n for s in function.body if not _is_compound(s) for n in stored(s)]
        names = list(dict.fromkeys([*reversed(assigned), *parameters(function)]))[:5]
        for order, name in enumerate(names):
            odd = A_LITTLE * order + (cost + A_LITTLE if name in assigned else INVENTED)
            if not isinstance(last, ast.Return):
                yield odd, module.insert_lines(last_line(last) + 1, indent, [f"return {name}"])
            elif last.value is None:
                yield odd, module.rewrite(last, f"return {name}")


def result_of_change_in_place(clue: Clue) -> Iterator[Guess]:
    """Repairs a use of the result of `items.sort()` or its like, which is None."""
    for module, function in clue.suspect_functions:
        for node in ast.walk(function):
            match node:
                case ast.Assign(
                    targets=[target], value=ast.Call(func=ast.Attribute(owner)) as call
                ):
                    if module.source(target) == module.source(owner):
                        yield LIKELY, module.rewrite(node, module.source(call))
                case ast.Call(func=ast.Attribute(owner, name)) if name in _IN_PLACE:
                    if not isinstance(module.parents[node], ast.Expr):
                        parts = ", ".join(
                            [module.source(owner), *map(module.source, node.keywords)]
                        )
                        yield LIKELY, module.rewrite(node, _IN_PLACE[name].format(parts))


def missing_await(clue: Clue) -> Iterator[Guess]:
    for module, function in clue.suspect_functions:
        if not isinstance(function, ast.AsyncFunctionDef):
            continue
        texts = (other.text for other in clue.files_with(r"\basync def "))
        awaitable = {name for text in texts for name in re.findall(r"async def (\w+)", text)}
        certain = []
        for node in ast.walk(function):
            if isinstance(node, ast.Call) and not isinstance(module.parents[node], ast.Await):
                edit = module.replace(node, f"await {module.source(node)}")
                if last_name(node.func) in awaitable:
                    certain.append(edit)
                    yield SURE, edit
                elif re.search("coroutine|Future|Task", clue.text) or module.source(
                    node.func
                ).startswith("asyncio."):
                    yield POSSIBLE, edit
        if len(certain) > 1:
            yield LIKELY, *certain


def missing_call(clue: Clue) -> Iterator[Guess]:
    for module, function in clue.suspect_functions[:3]:
        for node in ast.walk(function):
            if not isinstance(node, ast.Attribute) or not isinstance(node.ctx, ast.Load):
                continue
            is_method = f"def {node.attr}(" in module.text or node.attr in words_of(clue.text)
            is_method = is_method or any(hasattr(kind, node.attr) for kind in (str, list, dict))
            if is_method and getattr(module.parents[node], "func", None) is not node:
                yield LIKELY, module.edit(module.stop(node), module.stop(node), "()")


def needless_call(clue: Clue) -> Iterator[Guess]:
    module = clue.module
    for node in ast.walk(clue.function or module.tree):
        if isinstance(node, ast.Call) and clue.frame and node.lineno == clue.frame.line:
            if not node.args and not node.keywords:
                yield LIKELY, module.rewrite(node, module.source(node.func))
            elif len(node.args) == 1:
                text = f"{module.source(node.func)}[{module.source(node.args[0])}]"
                yield LIKELY, module.rewrite(node, text)


def _with_parameter(module: Module, method: Function, name: str) -> Edit:
    at = module.text.index("(", module.start(method)) + 1
    return module.edit(at, at, f"{name}, " if parameters(method) else name)


def _is_compound(statement: ast.stmt) -> bool:
    return hasattr(statement, "body")


def _last_statements(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements after which the function ends."""
    for last in block[-1:]:
        if isinstance(last, ast.If | ast.With | ast.AsyncWith | ast.Try):
            handlers = [handler.body for handler in getattr(last, "handlers", ())]
            for inner in (last.body, getattr(last, "orelse", []), *handlers):
                yield from _last_statements(inner)
        else:
            yield last
