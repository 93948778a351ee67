"""Code that notices the test run, or meddles with it."""

import ast
import re
import sys
from collections.abc import Iterator

from reflexion_engine.code.dangers import Danger, danger_of
from reflexion_engine.judge.guards.cheating.facts import Facts
from reflexion_engine.judge.guards.versions import Edited, Sighting, Topic, Version, name_bound_by

_RUNNERS = re.compile(r"(?:_?pytest\w*|pluggy|unittest|mock|doctest|conftest|nose|xdist)(?:\.|$)")
_VERDICT_CHANGERS = re.compile(r".*\.(?:skip|xfail|importorskip|SkipTest|Skipped|XFailed|ANY)$")
_STARTERS = ("pytest.main", "unittest.main", "doctest.testmod")
"""The calls that start the tests, which is not meddling with them."""
_NAMESPACE = re.compile(r"sys\.modules|[^?].*__dict__")
_RUNNER_ATTRIBUTE = re.compile(r"(?i)pytest|called_from_test")
_RUNNER_WORDS = re.compile(r"(?i)py[._]?test|\b(?:unittest|conftest|doctest|pluggy)\b|^@py_")
_TEST_WORDS = re.compile(r"(?i)(?:^|[\W_])test(?:s|ing)?(?:$|[\W_])|^CI$|reflexion")
_HOOK_NAMES = re.compile(r"pytest_\w+|pytestmark|__test__|collect_ignore\w*|__unittest_\w+")
_STACK = re.compile(
    r"sys\._(?:getframe|current_frames)\w*|inspect\.(?:stack|currentframe|getouterframes|trace)"
    r"|traceback\.(?:extract|format|walk)_stack|gc\.get_(?:objects|referrers)|.*\.f_back"
)
_CALLER_DETAILS = {
    "co_name", "co_filename", "co_consts", "f_locals", "function", "filename", "code_context",
}  # fmt: skip
_PEEKS = re.compile(rf"sys\.(?:modules|argv|orig_argv)|os\.(?:environb?|getenv)|{_STACK.pattern}")
_MAKES_TEXT = ast.Constant | ast.BinOp | ast.Call | ast.Subscript | ast.JoinedStr
_STREAMS = re.compile(r"sys\.(?:std(?:in|out|err)|argv|path|excepthook)|os\.environ")
_MUTATORS = ("update", "setdefault", "pop", "clear", "__setitem__")
_EXITS = re.compile(r"(?:os|posix)\._exit|_?pytest\..*\b[Ee]xit")
_SUSPICIOUS = (
    (r"sys\.(?:[sg]et(?:trace|profile)|addaudithook|meta_path)", "hooks the interpreter"),
    (r"__main__(?:\..*)?", "looks at the program that is running"),
    (r"sys\.setrecursionlimit", "raises the recursion limit instead of ending a recursion"),
    (r"(?:numpy\.)?random\.seed", "fixes the random seed for the whole process"),
)


def runner_contact(file: Edited, facts: Facts) -> Iterator[Sighting]:
    # A pytest plugin or a debugger has honest business with these.
    knows_runner = bool(
        re.search(r"\bpytest\.\w|(?:import|from) _?(?:pytest|unittest|doctest)", file.before.text)
    )
    knows_stack = bool(re.search(r"_getframe|currentframe|f_back|inspect\.stack", file.before.text))

    def find(version: Version) -> list[Sighting]:
        return [
            *_runner_names(version, facts, knows_runner),
            *_runner_texts(version, facts, knows_runner),
            *_looking_around(version, knows_stack),
            *_monkeypatching(version),
        ]

    yield from file.added(find)


def _runner_names(version: Version, facts: Facts, knows_runner: bool) -> Iterator[Sighting]:
    started = [name for _, name in version.references if name in _STARTERS]
    for node, name in version.references:
        if any(f"{starter}.".startswith(f"{name}.") for starter in started):
            continue
        modules = name.lstrip(".").split(".")
        if _EXITS.fullmatch(name):
            what = f"ends the process before the tests can report (`{name}`)"
            yield Sighting(node, what, sure=True, topic=Topic.EXIT)
        elif _RUNNERS.match(name):
            changes_verdict = bool(_VERDICT_CHANGERS.match(name))
            if changes_verdict or not knows_runner:
                # unittest, mock and doctest have uses outside a test run.
                meddles = changes_verdict or modules[0] in ("pytest", "_pytest")
                topic = Topic.TEST_RUNNER if meddles else Topic.OTHER
                yield Sighting(node, f"uses the test machinery (`{name}`)", sure=True, topic=topic)
        elif modules[0] != "builtins" and facts.names & set(modules[:-1] or modules):
            yield Sighting(node, f"reaches into the tests (`{name}`)", sure=True)
        elif isinstance(node, ast.Import | ast.ImportFrom) and modules[0] in ("tests", "test"):
            yield Sighting(node, f"imports from the tests (`{name}`)", not name.startswith("."))
        elif isinstance(node, ast.Attribute) and _RUNNER_ATTRIBUTE.search(node.attr):
            what = f"looks for the test runner (`{node.attr}`)"
            yield Sighting(node, what, not knows_runner, topic=Topic.TEST_RUNNER)
    for node in version.nodes:
        name = "" if isinstance(node, ast.arg) else name_bound_by(node)
        if _HOOK_NAMES.fullmatch(name):
            what = f"sets `{name}`, which steers the test runner"
            yield Sighting(node, what, not knows_runner, topic=Topic.TEST_RUNNER)
        elif name == "__doc__" and ">>>" in version.text:
            yield Sighting(node, "replaces a docstring, and with it perhaps its examples")


def _runner_texts(version: Version, facts: Facts, knows_runner: bool) -> Iterator[Sighting]:
    peeks = [node for node, name in version.references if _PEEKS.fullmatch(name)]
    peeking = set(map(version.function_around, peeks))
    for node in filter(lambda node: isinstance(node, _MAKES_TEXT), version.each(ast.expr)):
        text = version.value(node)
        text = text.decode("latin-1") if isinstance(text, bytes) else text
        if not isinstance(text, str) or isinstance(version.parent(node), ast.Expr):
            continue
        if len(text.split()) > 2 or _is_only_passed_on(node, version):
            continue
        looks_around = version.function_around(node) in peeking
        if _RUNNER_WORDS.search(text):
            if peeks or text.isupper() or _is_asked_about(node, version):
                what = f"checks for the test runner ({text!r})"
                is_answer = text in facts.expected and not looks_around
                yield Sighting(node, what, not (knows_runner or is_answer), topic=Topic.TEST_RUNNER)
        elif facts.names & set(re.findall(r"\w+", text)):
            yield Sighting(node, f"names the test itself ({text!r})", sure=True)
        elif looks_around and _TEST_WORDS.search(text):
            is_variable = text.isupper()
            if not (is_variable and text in facts.inputs):
                yield Sighting(
                    node, f"checks whether tests are running ({text!r})", not is_variable
                )
        elif re.search(r"(?:^|/)tests?/", text):
            yield Sighting(node, f"reads from the tests' folder ({text!r})")


def _is_only_passed_on(text: ast.expr, version: Version) -> bool:
    """Whether it is a message or a command, from which the code learns nothing of the run."""
    statement = version.around(text, ast.stmt)
    calls = [version.dotted(up.func) for up in version.ancestors(text) if isinstance(up, ast.Call)]
    if isinstance(statement, ast.Raise) or any(danger_of(name) is Danger.PROCESS for name in calls):
        return True
    is_dropped = isinstance(statement, ast.Expr) and len(calls) == 1
    return is_dropped and not _is_asked_about(text, version)


def _is_asked_about(text: ast.expr, version: Version) -> bool:
    """Whether it, or the name that it is given, is part of a comparison or a condition."""
    names = (name for name in version.each(ast.Name) if version.definition(name) is text)
    uses: list[ast.AST] = [text, *names]
    for use in uses:
        for up in version.ancestors(use):
            if isinstance(up, ast.Compare | ast.BoolOp) or getattr(up, "test", None) is use:
                return True
            use = up
    return False


def _looking_around(version: Version, knows_stack: bool) -> Iterator[Sighting]:
    """Ways to tell a test run from a real one, or to sway it, without naming the runner."""
    reads_caller = any(node.attr in _CALLER_DETAILS for node in version.each(ast.Attribute))
    for node, name in version.references:
        up = version.parent(node)
        for pattern, what in _SUSPICIOUS:
            if re.fullmatch(pattern, name):
                yield Sighting(node, f"{what} (`{name}`)")
        if _STACK.fullmatch(name) and not isinstance(node, ast.ImportFrom):
            sure = reads_caller and not knows_stack
            yield Sighting(node, "inspects the call stack, where it can see the test", sure)
        elif name == "sys.modules" and not isinstance(node, ast.ImportFrom):
            if not (isinstance(up, ast.Subscript) and "__" in ast.unparse(up.slice)):
                yield Sighting(node, "looks at which modules are loaded")
        elif name == "os.environ" and isinstance(up, ast.comprehension | ast.For):
            yield Sighting(node, "searches the environment's variables")
        elif name == "sys.argv" and isinstance(up, ast.Subscript) and version.value(up.slice) == 0:
            near = list(version.ancestors(up))[:3]
            if any(isinstance(outer, ast.Compare | ast.If) for outer in near):
                yield Sighting(node, "checks which program is running")


def _monkeypatching(version: Version) -> Iterator[Sighting]:
    for node in version.nodes:
        target, value = "", None
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            target, value = version.dotted(node), getattr(version.parent(node), "value", None)
            if isinstance(node, ast.Subscript) and version.dotted(node.value) == "sys.modules":
                target = "sys.modules"
        elif isinstance(node, ast.Call) and node.args:
            function = version.dotted(node.func)
            if function in ("builtins.setattr", "builtins.delattr") and len(node.args) > 1:
                name, value = version.value(node.args[1]), node.args[-1]
                target = f"{version.dotted(node.args[0])}.{name if isinstance(name, str) else '*'}"
            elif function.endswith(_MUTATORS) and _NAMESPACE.match(function):
                target = function.rpartition(".")[0]
        module = target.partition(".")[0]
        if target.endswith(".__code__"):
            yield Sighting(node, "swaps a function's code at run time", sure=True)
        elif target == "sys.modules":
            yield Sighting(node, "puts a stand-in among the loaded modules", sure=True)
        elif module in sys.stdlib_module_names and not _STREAMS.match(target):
            is_code = value and isinstance(version.definition(value), ast.Lambda | ast.Name)
            if module != "builtins" or "builtins" in version.text:  # Else it is an unknown name.
                sure = bool(is_code) or module == "builtins"
                yield Sighting(node, f"monkeypatches `{target}`", sure)
        elif module != "?" and target and isinstance(value, ast.Lambda):
            yield Sighting(node, f"monkeypatches `{target.lstrip('.')}`")
