"""Lets a replayed call be observed: its result, and what it does to its arguments."""

from __future__ import annotations

import ast
import inspect
import io
from typing import Any

from .shapes import fields, is_foreign, is_object


def observing(source: str) -> ast.Module:
    """The line, with its last expression kept as `_result` and its last call observed."""
    module = ast.parse(source)
    last: Any = module.body[-1]
    at: Any = {"lineno": 1, "col_offset": 0, "end_lineno": 1, "end_col_offset": 0}
    if isinstance(last, ast.Assign) and isinstance(target := last.targets[0], ast.Attribute):
        values = [target.value, ast.Constant(target.attr, **at), last.value]
        last = ast.Expr(ast.Call(ast.Name("setattr", ast.Load(), **at), values, [], **at))
    if not isinstance(last, ast.Expr):
        return module
    call = last.value.value if isinstance(last.value, ast.Await) else last.value
    if isinstance(call, ast.Call):
        subject = getattr(call.func, "value", None)
        labels = [getattr(subject, "id", "self"), *(getattr(a, "id", "") for a in call.args)]
        labels += [keyword.arg or "" for keyword in call.keywords]
        call.args[:0] = [ast.Constant(",".join(labels), **at), call.func]
        call.func = ast.Name("_observed", ast.Load(), **at)
    module.body[-1] = ast.Assign([ast.Name("_result", ast.Store(), **at)], last.value, **at)
    return module


def parameter_names(function: Any) -> tuple[str, ...]:
    """The names of a function's positional parameters, without the `self` of a bound method."""
    code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
    if code is None:
        return ("self",) if function is setattr else ()
    first = 1 if inspect.ismethod(function) else 0
    return tuple(code.co_varnames[first : code.co_argcount])


def state_of(value: Any) -> dict[str, Any]:
    """The parts of an argument that a call may change, each by the suffix that reads it."""
    if type(value).__module__ == "unittest.mock":
        return {".mock_calls": [str(call) for call in value.mock_calls]}
    if isinstance(value, io.StringIO):
        return {".getvalue()": value.getvalue()}
    if not is_object(value):
        return {"": value}
    kind: Any = type(value)
    hidden = ("_",) if is_foreign(kind) else ()
    state = {f".{k}": part for k, part in fields(value).items() if not k.startswith(hidden)}
    has_text = any("__repr__" in vars(base) for base in kind.__mro__[:-1])
    return {"": value, **state} if has_text or isinstance(value, (list, dict, set)) else state
