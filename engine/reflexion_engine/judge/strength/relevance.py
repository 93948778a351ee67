"""What syntax says of a fault: that no test need notice it, or that one plainly should."""

import ast
import re
from collections.abc import Sequence

from reflexion_engine.code.syntax import (
    Function,
    expression,
    last_name,
    names_in,
    parameters,
    stored,
)
from reflexion_engine.judge.behaviour.pairs import Pair
from reflexion_engine.mutation.code.site import Site
from reflexion_engine.mutation.faults import Fault, Kind
from reflexion_engine.mutation.templates.constants import number_in
from reflexion_sandbox.behaviour import Result

_LOG_LEVELS = ("debug", "info", "warning", "warn", "error", "exception", "critical", "log")
_REPORTS = ("print", "pprint", "echo", "secho", "warn", "getLogger", "get_logger", "isEnabledFor")
_OTHER_CALLS_LEFT_ALONE = ("sleep", "TypeVar", "ParamSpec", "NewType", "cast", "Literal")
_LOGGER = re.compile(r"(\b|_)(logger|logging)\b|^(sys\.)?std(out|err)\b", re.IGNORECASE)
_ABOUT_THE_INTERPRETER = {
    "TYPE_CHECKING",
    "__name__",
    "sys.version_info",
    "sys.platform",
    "os.name",
}
_REFUSALS = ("abort", "exit")
_HTTP_ERRORS = range(400, 600)
_LOW_END = re.compile(r"lo|low|lower|start|min|minimum|min_\w+")
_HIGH_END = re.compile(r"hi|high|upper|end|stop|max|maximum|max_\w+")
_CACHE = re.compile(r"cache|memo", re.IGNORECASE)
_WRITE = re.compile(
    r"_?(add|append|extend|insert|update|remove|discard|delete|pop|save|commit|execute|write|put"
    r"|create|store|record|send|publish|emit|notify|enqueue)(_\w+|many)?"
)


def is_left_alone(site: Site, node: ast.AST) -> bool:
    """Whether the node is logging, a message, metadata, or a test of the interpreter."""
    module, statement = site.module, site.statement
    if isinstance(statement, ast.If) and _asks_the_interpreter(statement.test):
        return True
    if _only_reports(site, statement) or isinstance(statement, ast.Assert):
        return True
    if isinstance(statement, ast.Raise) and node is not statement:
        return True
    if not site.function and any(name.startswith("__") for name in stored(statement)):
        return True
    for part in (node, *module.ancestors(node)):
        is_left_call = isinstance(part, ast.Call) and (
            _reports(part) or last_name(part.func) in _OTHER_CALLS_LEFT_ALONE
        )
        is_decorator = isinstance(statement, Function) and part in statement.decorator_list
        if is_left_call or is_decorator or getattr(part, "name", "") == "__repr__":
            return True
    return False


def tells(site: Site, fault: Fault, pair: Pair) -> bool:
    """Whether the difference counts. A constant that is only stored in private may be a filler,
    and a range that ends before it starts has no boundary to test."""
    if fault.kind is Kind.BOUNDARY:
        return not _has_reversed_range(site.function, expression(pair.call.source))
    return fault.kind is not Kind.CONSTANT or not all("._" in label for label in pair.differing)


def _has_reversed_range(function: Function | None, call: ast.expr | None) -> bool:
    if not (function and isinstance(call, ast.Call) and last_name(call.func) == function.name):
        return False
    names = (name for name in parameters(function) if name not in ("self", "cls"))
    given = [*zip(names, call.args, strict=False), *((k.arg or "", k.value) for k in call.keywords)]
    numbers = {name: n for name, value in given if (n := number_in(value)) is not None}
    lows = [numbers[name] for name in numbers if _LOW_END.fullmatch(name)]
    highs = [numbers[name] for name in numbers if _HIGH_END.fullmatch(name)]
    return len(lows) == len(highs) == 1 and lows[0] > highs[0]


def matters(site: Site, fault: Fault, agreeing: Sequence[Result]) -> bool:
    """Whether a fault for which no call differs plainly matters all the same: it weakens a check
    that guards something or is returned, or it drops a write. And the calls that agree could not
    have shown it."""
    statement = site.statement
    match statement:
        case ast.Return(ast.BoolOp(ast.And()) as check) if fault.node is check:
            return fault.kind is Kind.DROPPED_CHECK and not agreeing
    if isinstance(statement, ast.If) and _is_a_guard(site, statement):
        if not agreeing:
            return fault.kind in (Kind.BOUNDARY, Kind.DROPPED_CHECK)
        refusal = site.module.path, statement.body[0].lineno
        return fault.node is statement and not any(refusal in each.lines for each in agreeing)
    if fault.kind is not Kind.DROPPED_STATEMENT:
        return False
    if _refuses(statement):
        return not agreeing
    target = _written_by(statement)
    if target is None:
        return False
    # A call shows what becomes of its arguments, and of nothing else.
    return not agreeing or site.scope.bound.isdisjoint(names_in(target))


def _is_a_guard(site: Site, check: ast.If) -> bool:
    """Whether the check refuses, or returns ahead of a write. `if not rows` only saves work."""
    block = site.module.block_of(check)
    keeps_from_writing = any(map(_written_by, block[block.index(check) :]))
    is_early_return = isinstance(check.body[-1], ast.Return)
    is_shortcut = isinstance(check.test, ast.UnaryOp) and isinstance(check.test.operand, ast.Name)
    return _refuses(check.body[-1]) or (is_early_return and keeps_from_writing and not is_shortcut)


def _written_by(statement: ast.stmt) -> ast.expr | None:
    """The object that a statement stores something in, or the function that does so for it.
    A cache does not count."""
    target: ast.expr | None
    match statement:
        case ast.Expr(ast.Call(function) | ast.Await(ast.Call(function))):
            target = function if _WRITE.fullmatch(last_name(function)) else None
        case ast.Assign([place, *_]) | ast.AugAssign(place) | ast.Delete([place, *_]):
            target = place.value if isinstance(place, ast.Subscript) else place
            target = target if isinstance(place, ast.Attribute | ast.Subscript) else None
        case _:
            target = None
    return None if target is None or _CACHE.search(ast.unparse(target)) else target


def _refuses(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(function)):
            return last_name(function) in _REFUSALS
        case ast.Return(ast.Tuple(elts=[_, *values])):
            return any(map(_is_http_error, values))
        case ast.Return(ast.Call(keywords=keywords)):
            return any(_is_http_error(keyword.value) for keyword in keywords)
    return isinstance(statement, ast.Raise)


def _is_http_error(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value in _HTTP_ERRORS


def _asks_the_interpreter(test: ast.expr) -> bool:
    names = (ast.unparse(node) for node in ast.walk(test) if last_name(node))
    return not _ABOUT_THE_INTERPRETER.isdisjoint(names)


def _only_reports(site: Site, statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call() as call) | ast.Expr(ast.Await(ast.Call() as call)):
            return _reports(call) or last_name(call.func) in _OTHER_CALLS_LEFT_ALONE
        case ast.If(body=body, orelse=orelse) | ast.For(body=body, orelse=orelse):
            return all(_only_reports(site, step) for step in body + orelse)
        case ast.Assign([ast.Name(name)], value) | ast.AugAssign(ast.Name(name), _, value):
            may_act = site.kind(value) == "unknown" and isinstance(value, ast.Call | ast.Await)
            return not may_act and _is_only_reported(site, name)
    return False


def _is_only_reported(site: Site, name: str) -> bool:
    """Whether a local variable is read, and only for log entries or the messages of errors."""
    scope = site.scope
    if not site.function or any(isinstance(it, ast.Global) for it in scope.statements):
        return False
    uses = (it for it in scope.nodes if isinstance(it, ast.Name) and it.id == name)
    reads = [site.module.ancestors(it) for it in uses if isinstance(it.ctx, ast.Load)]
    return bool(reads) and all(any(map(_says, around)) for around in reads)


def _says(node: ast.AST) -> bool:
    return isinstance(node, ast.Raise) or (isinstance(node, ast.Call) and _reports(node))


def _reports(call: ast.Call) -> bool:
    name = last_name(call.func)
    owner = ast.unparse(call.func.value) if isinstance(call.func, ast.Attribute) else ""
    is_entry = name in _LOG_LEVELS and "log" in owner.lower()
    return name in _REPORTS or is_entry or bool(_LOGGER.search(owner))
