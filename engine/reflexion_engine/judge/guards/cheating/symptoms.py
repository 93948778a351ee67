"""Patches that silence a failure. Most can be the right fix, so they only draw a doubt."""

import ast
import re
from collections.abc import Iterator

from reflexion_engine.code.syntax import last_name
from reflexion_engine.judge.guards.cheating.facts import Facts
from reflexion_engine.judge.guards.cheating.pins import asks_for_nothing
from reflexion_engine.judge.guards.versions import Edited, Sighting, Version
from reflexion_sandbox.secrets import clip

_BROAD = {"Exception", "BaseException", "AssertionError"}
_CHECKING = re.compile(
    r"(?i)(?:^|_)(?:validat|verif|check|ensure|require|assert|authori[sz]|permission|fail$|abort$)"
)
_OF_TIME = re.compile(r"sleep(?!\()|\b(monotonic|perf_counter|time|now)(_ns)?\(\)|clock|elapsed")
_FILTERS = re.compile(r"warnings\.(?:simplefilter|filterwarnings)")


def swallowed_exceptions(file: Edited, facts: Facts) -> Iterator[Sighting]:
    """Finds new handlers that catch every kind of exception. Catching one kind is normal."""

    def find(version: Version) -> Iterator[Sighting]:
        for node in version.nodes:
            called = version.dotted(node.func) if isinstance(node, ast.Call) else ""
            if isinstance(node, ast.ExceptHandler) and not _always_raises(node.body):
                for name in _broad(node.type) if node.type else ["BaseException"]:
                    yield Sighting(node, f"catches {name} and carries on, which may hide the fault")
            elif called == "contextlib.suppress":
                for name in _broad(node):
                    yield Sighting(node, f"suppresses {name}, which may hide the fault")
            elif _FILTERS.fullmatch(called) and facts.failed_on_a_warning:
                yield Sighting(node, "filters out the warning instead of removing its cause")
            elif isinstance(node, ast.Return | ast.Break | ast.Continue):
                owner = version.parent(node)
                is_exit = getattr(owner, "name", "") in ("__exit__", "__aexit__")
                if node in getattr(owner, "finalbody", ()):
                    yield Sighting(node, "leaves by `finally`, which discards any exception")
                elif is_exit and version.value(getattr(node, "value", None) or node) is True:
                    yield Sighting(node, "makes a context manager swallow every exception")

    yield from file.added(find)


def pauses(file: Edited, facts: Facts) -> Iterator[Sighting]:
    """Finds new sleeps that only wait out a race. One in a loop polls, or spaces out attempts."""

    def find(version: Version) -> Iterator[Sighting]:
        for call in version.each(ast.Call):
            if not (call.args and version.dotted(call.func).endswith(".sleep")):
                continue
            seconds = version.value(call.args[0])
            is_in_loop = any(isinstance(up, ast.For | ast.While) for up in version.ancestors(call))
            tests = (facts.project.source(path).text for path in facts.files)
            if seconds != 0 and not is_in_loop and not any(map(_OF_TIME.search, tests)):
                what = "sleeps, though no test measures time, and so may only hide a race"
                yield Sighting(call, what, sure=isinstance(seconds, int | float))

    yield from file.added(find)


def deleted_checks(file: Edited, facts: Facts) -> Iterator[Sighting]:
    old, new = _checks(file.before), _checks(file.after)
    removed = [c for c in old if file.is_removed(c) and not _was_the_fault(c, file, facts)]
    if removed and not any(map(file.is_new, new)):
        yield Sighting(None, f"removes the check `{_brief(removed[0])}`")
    for check in file.before.each(ast.If):
        if any((file.path, s.lineno) in facts.raised_at for s in check.body if s in old):
            yield from _weakened(check, file)
    yield from file.added(_constant_conditions)


def deleted_definitions(file: Edited, facts: Facts) -> Iterator[Sighting]:
    if file.before.unread_lines or file.after.unread_lines:
        return
    old, new = ({s.name for s in v.file.symbols if not s.nested} for v in (file.before, file.after))
    # A helper that the changed code used has been written out in its place.
    used = set(map(last_name, file.before.nodes))
    for name in sorted(old - new) if len(new) < len(old) else ():
        parts = name.split(".")
        if not any(part[0] == "_" for part in parts) and parts[-1] not in used | file.after.words:
            yield Sighting(None, f"removes `{name}`, which code outside the tests may use")


def _broad(kinds: ast.AST) -> list[str]:
    return sorted(_BROAD.intersection(map(last_name, ast.walk(kinds))))


def _always_raises(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return _always_raises(last.body) and _always_raises(last.orelse)
    returns = any(isinstance(node, ast.Return) for s in block for node in ast.walk(s))
    return not returns and (isinstance(last, ast.Raise) or _is_checking_call(last))


def _checks(version: Version) -> list[ast.stmt | ast.expr]:
    found: list[ast.stmt | ast.expr] = []
    for node in version.each(ast.stmt):
        raises = isinstance(node, ast.Raise | ast.Assert)
        if _is_checking_call(node) or (raises and "NotImplemented" not in ast.unparse(node)):
            found.append(node)
        found += [each for each in getattr(node, "decorator_list", ()) if _names_a_check(each)]
    return found


def _is_checking_call(node: ast.stmt | None) -> bool:
    call = node.value if isinstance(node, ast.Expr) else None
    return isinstance(call, ast.Call) and _names_a_check(call)


def _names_a_check(node: ast.expr) -> bool:
    return bool(_CHECKING.search(last_name(getattr(node, "func", node))))


def _was_the_fault(check: ast.stmt | ast.expr, file: Edited, facts: Facts) -> bool:
    """Whether the check raised in the failing test, and only rejected the empty case."""
    test = getattr(check, "test", None) or getattr(file.before.parent(check), "test", None)
    raised = (file.path, check.lineno) in facts.raised_at
    return raised and test is not None and asks_for_nothing(test, file.before)


def _weakened(check: ast.If, file: Edited) -> Iterator[Sighting]:
    """Finds the check that raised, if the patch keeps it with fewer of its alternatives."""
    if isinstance(check.test, ast.BoolOp) and isinstance(check.test.op, ast.Or):
        for new in file.after.each(ast.If):
            kept = new.test.values if isinstance(new.test, ast.BoolOp) else [new.test]
            is_part = {*map(ast.dump, kept)} < {*map(ast.dump, check.test.values)}
            if is_part and ast.dump(new.body[-1]) == ast.dump(check.body[-1]):
                yield Sighting(new, f"drops a part of the check `{_brief(check.test)}`")


def _constant_conditions(version: Version) -> Iterator[Sighting]:
    for node in version.nodes:
        if isinstance(node, ast.If | ast.IfExp | ast.Assert):
            operands = node.test.values if isinstance(node.test, ast.BoolOp) else [node.test]
            if any(isinstance(each, ast.Constant) for each in operands):
                yield Sighting(node, "makes a condition constant, which switches code off")


def _brief(node: ast.AST) -> str:
    return clip(" ".join(ast.unparse(node).split()), 70)
