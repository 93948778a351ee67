"""What the text of a port shows. A port respells a test for new libraries, or adds a reset of
leaked state, and leaves the test's inputs and checks as they were."""

import ast
import builtins
import re
import sys
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches

from reflexion_engine.code.assertions import Assertion, method_name
from reflexion_engine.code.project import Project
from reflexion_engine.code.python_file import view
from reflexion_engine.code.syntax import (
    Definition,
    Function,
    Import,
    bound_names,
    imported,
    last_name,
    names_in,
)
from reflexion_engine.judge.reading.differences import Difference, Differences
from reflexion_engine.judge.reading.file import EVASIONS, MODULE, Tests, is_test_name
from reflexion_engine.judge.reading.function import own_parts
from reflexion_engine.judge.reading.weakening import TOO_GENERAL
from reflexion_engine.judge.updates.spellings import SET_UP, is_fixture, respelt
from reflexion_engine.patch import FileChange
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.secrets import clip

_LEAST_LIKENESS = 0.5
_SETTERS = ("setattr", "delattr", "setitem", "delitem", "patch", "object", "dict")
_NO_PART_OF_A_RESET = re.compile(
    r"pytest_\w+|collect_ignore\w*|\w*Mock|create_autospec|mocker|vars|__dict__|modules|node|sleep"
)
_AFTER_A_TEST = ("addCleanup", "addClassCleanup", "addfinalizer")
_CLEAN_UP_WORDS = ("suppress", "catch_warnings")


class Port:
    """The change to one Python file of the tests."""

    def __init__(self, project: Project, change: FileChange) -> None:
        self.path = change.path
        self._modules, self._source_names = own_modules(project), source_names(project)
        self._new = Tests(view(change.after))
        self._old = Tests(view(respelt(change.before or "", self._new)))
        self._imports = self._new.file.imports | self._old.file.imports
        self._bound_before = bound_names(self._old.file.tree.body)
        nodes = [node for it in (self._old, self._new) for node in ast.walk(it.file.tree)]
        self._variables = {_bound_by(node) for node in nodes} - {"self", "cls"}
        self.differences = Differences(self._old.file.tree, self._new.file.tree)

    def fault(self) -> str | None:
        """What the change does that no port may, as in "removes the test `x`"."""
        faults = ((it, self._fault_in(it)) for it in self.differences.found)
        in_detail = (f"{fault} with {shown(it)}" for it, fault in faults if fault)
        return self._fault_in_outline() or next(in_detail, None)

    def only_rewrites_inputs(self) -> bool:
        """Whether the checks, the numbers and the set-up stay, beside any edits that are plainly
        a port. Only a reader can tell whether the inputs then mean the same."""
        old, new = (
            Counter(it for it in _values(file.file.tree) if isinstance(it, int | float))
            for file in (self._old, self._new)
        )
        for it in self.differences.found:
            is_statement = isinstance(it.old or it.new, ast.stmt | ast.withitem)
            is_sensitive = is_statement or self._new.assertions(it.statements[1])
            if is_sensitive and not self._is_respelling(it):
                return False
            if it.new and self._fault_in_set_up(it, it.new):
                return False
        return old == new and not self._fault_in_outline()

    def _is_respelling(self, difference: Difference) -> bool:
        return list(self._substance(difference.old)) == list(self._substance(difference.new))

    def _fault_in_outline(self) -> str | None:
        old, new = self._old, self._new
        for name in sorted(old.parts.keys() ^ new.parts.keys()):
            if name in old.parts or not _may_be_added(name, new.parts[name]):
                return f"{'removes' if name in old.parts else 'adds'} the function `{name}`"
        for name, was in old.parts.items():
            now, names = new.parts[name], set(self._imports)
            if is_test_name(name) and (added := new.means(now, names) - old.means(was, names)):
                return f"gives {name} {next(iter(added))}"
            after = (_sense(new, claim) for claim in new.assertions(now))
            if not all(_sense(old, claim) in after for claim in old.assertions(was)):
                return f"changes what {name} asserts, or when"
        return None

    def is_harmless(self, difference: Difference) -> bool:
        """Whether it may stay although no test needs it: a new spelling, or new set-up."""
        if is_addition(difference) and not is_test_name(difference.function):
            return True
        return self._is_respelling(difference)

    def is_without_values(self, difference: Difference) -> bool:
        """Whether it only arranges how the tests run, and so can give them no other input."""
        if difference.new and is_addition(difference):
            return all(isinstance(value, bool) for value in _values(difference.new))
        return self.is_harmless(difference)

    def is_around_a_test(self, difference: Difference) -> bool:
        """Whether it is a new statement before or after all the old ones, as a reset would be."""
        new, file = difference.new, self._new.file
        if difference.old or not isinstance(new, ast.stmt):
            return False
        added = [it.new for it in self.differences.found if it.new and not it.old]
        function = next((up for up in file.ancestors(new) if isinstance(up, Function)), new)
        kept = set(ast.walk(function)).difference(*map(ast.walk, added), [function])
        lines = [it.lineno for it in kept if isinstance(it, ast.stmt)]
        return not (lines and min(lines) <= new.lineno <= max(lines))

    def is_new_variable(self, name: str | None) -> bool:
        return name in self._variables and name not in self._old.file.words

    def only_imports_a_library(self, difference: Difference) -> bool:
        if difference.old or not isinstance(difference.new, Import):
            return False
        ((name, origin),) = imported(difference.new)
        is_taken = name == "*" or name in self._bound_before or hasattr(builtins, name)
        return not (is_taken or self._is_own(origin))

    def only_renames(self, difference: Difference) -> bool:
        sides = (difference.old, difference.new)
        are_names = all(isinstance(node, ast.Name | ast.Attribute) for node in sides)
        return are_names or any(isinstance(node, Import) for node in sides)

    def _fault_in(self, difference: Difference) -> str | None:
        old, new = difference.old, difference.new
        if isinstance(old, ast.Constant) and isinstance(new, ast.Constant):
            words = [str(it.value).rpartition(".")[2] for it in (old, new)]
            if words[0] != words[1] and words[1] in self._source_names:
                return "stands in for the code under test"
            return None if type(old.value) is type(new.value) is str else "changes a value"
        if old and new and _values(old) != _values(new):
            return "changes a value"
        if old and not new and any(isinstance(it, int | float) for it in _values(old)):
            return "drops a value"
        if old and new and self._subjects(old) != self._subjects(new):
            was, now = (
                sum(map(self._subjects, own_parts(it)), Counter()) for it in difference.statements
            )
            if isinstance(new, ast.stmt) or was != now:
                return "changes which code or variables a test uses"
        if new and (is_addition(difference) or not is_test_name(difference.function)):
            return self._fault_in_set_up(difference, new)
        return None

    def _subjects(self, node: ast.AST) -> Counter[str]:
        """How often it uses each variable, and anything that is imported from the project."""
        if isinstance(node, Import):
            return Counter("import" for _, origin in imported(node) if self._is_own(origin))
        names = (it.id for it in ast.walk(node) if isinstance(it, ast.Name))
        return Counter("import" if n in self._imports else n for n in names if self._matters(n))

    def _fault_in_set_up(self, difference: Difference, new: ast.AST) -> str | None:
        known = {last_name(node) for node in ast.walk(difference.old or ast.Pass())}
        # The errors of a test do not pass through a fixture or a set-up method.
        is_apart = isinstance(new, Function) and not (difference.old or new.name in self._called)
        known.update(_CLEAN_UP_WORDS if is_apart else ())
        for node in ast.walk(new):
            name = node.name if isinstance(node, Definition) else last_name(node)
            word = self._imports.get(name, name).rpartition(".")[2]
            is_evasion = word in EVASIONS and word not in _SETTERS
            if name not in known and (is_evasion or _NO_PART_OF_A_RESET.fullmatch(word)):
                return f"brings in `{name}`"
            is_inner = isinstance(node, Definition) and (node is not new or difference.function)
            is_code = isinstance(node, ast.Lambda | ast.ClassDef) and not self._cleans_up(node)
            if (is_inner and not self._cleans_up(node)) or is_code or self._replaces_code(node):
                return "stands in for code"
            if isinstance(node, ast.ExceptHandler) and not is_apart:
                return "swallows an error"
        if difference.old or not isinstance(new, ast.stmt) or isinstance(new, Import):
            return None
        if isinstance(new, Function):
            is_taken = new.name in {*self._bound_before, *names_in(self._old.file.tree)}
            is_taken = is_taken and not SET_UP.fullmatch(new.name)
            return f"replaces `{new.name}`" if is_taken else None
        if any(isinstance(node, ast.Return) for node in ast.walk(new)):
            return "adds an early exit"
        scopes = (
            it for n, it in self._old.parts.items() if n.endswith(difference.function or MODULE)
        )
        taken = self._bound_before.union(*map(names_in, scopes))
        return next((f"replaces `{name}`" for name in bound_names([new]) & taken), None)

    @property
    def _called(self) -> set[str]:
        """The functions of this file that its own code calls."""
        calls = (it.func for it in ast.walk(self._new.file.tree) if isinstance(it, ast.Call))
        return {it.id for it in calls if isinstance(it, ast.Name)}

    def _cleans_up(self, function: ast.AST) -> bool:
        """Whether it is handed to the runner, to be called when the test has ended."""
        calls = (it for it in ast.walk(self._new.file.tree) if isinstance(it, ast.Call))
        given = (it.args[0] for it in calls if it.args and last_name(it.func) in _AFTER_A_TEST)
        name = getattr(function, "name", None)
        return any(it is function or (name and last_name(it) == name) for it in given)

    def _restores(self, parts: list[str]) -> bool:
        """Whether the new code also reads what it overwrites, as it must to put that back."""
        nodes = [node for it in self.differences.found if it.new for node in ast.walk(it.new)]
        called = [node.func for node in nodes if isinstance(node, ast.Call)]
        reads = (it for it in nodes if isinstance(it, ast.Attribute) and type(it.ctx) is ast.Load)
        return any(re.findall(r"\w+", ast.unparse(it)) == parts for it in reads if it not in called)

    def _replaces_code(self, node: ast.AST) -> bool:
        """Whether it overwrites a function or class of the source, or a part of a library."""
        if isinstance(node, ast.Call) and last_name(node.func) in _SETTERS and node.args:
            is_dotted = isinstance(node.args[0], ast.Constant)
            target = node.args[: 1 if is_dotted else 2]
        elif isinstance(node, ast.Attribute | ast.Subscript) and type(node.ctx) is not ast.Load:
            is_dotted, target = False, [node]
        else:
            return False
        root, *rest = re.findall(r"\w+", " ".join(map(ast.unparse, target))) or [""]
        origin = root if is_dotted else self._imports.get(root)
        if origin and not self._is_own(origin):
            return "environ" not in (root, *rest) and not self._restores([root, *rest])
        return root not in ("self", "cls") and not self._source_names.isdisjoint(rest[-1:])

    def _substance(self, node: ast.AST | None) -> Iterator[object]:
        """What a node says, apart from how libraries are spelt and when fixtures run."""
        if node is None or _says_when_a_fixture_runs(node):
            return
        if isinstance(node, Import):
            yield from (origin for _, origin in imported(node) if self._is_own(origin))
        elif isinstance(node, ast.Constant):
            yield repr(node.value)
        elif isinstance(node, ast.operator | ast.cmpop | ast.unaryop | ast.boolop):
            yield type(node)
        elif isinstance(node, ast.Name) and (self._matters(node.id) or node.id in vars(builtins)):
            yield node.id
        elif isinstance(node, ast.Attribute) and not method_name(node).startswith("assert"):
            is_library = any(
                name in self._imports and not self._matters(name) for name in names_in(node)[:1]
            )
            yield from () if is_library else [node.attr]
        for child in ast.iter_child_nodes(node):
            yield from self._substance(child)

    def _matters(self, name: str) -> bool:
        """Whether it is a variable, or comes from the project."""
        if name in self._imports:
            return self._is_own(self._imports[name])
        return name in self._variables

    def _is_own(self, origin: str) -> bool:
        return origin.startswith(".") or origin.partition(".")[0] in self._modules


def own_modules(project: Project) -> set[str]:
    """The names of the project's modules and packages."""
    paths = project.python_files
    names = {part for path in paths for part in path.removesuffix(".py").split("/")}
    return names - sys.stdlib_module_names


def source_names(project: Project) -> set[str]:
    """The names of the source's functions and classes."""
    source = (path for path in project.python_files if not is_read_only(project, path))
    return {symbol.node.name for path in source for symbol in project.symbols(path)}


def is_addition(difference: Difference) -> bool:
    """Whether it is a new statement or a new context."""
    return difference.old is None and isinstance(difference.new, ast.stmt | ast.withitem)


def follows_the_source(project: Project, difference: Difference) -> bool:
    """Whether the new name is one that the source defines, and that no library has brought."""
    new = difference.new
    name = new.names[0].name if isinstance(new, Import) else last_name(new)
    paths = (path for path in project.python_files if not is_read_only(project, path))
    trees = (project.view(path).tree for path in paths if name in project.view(path).words)
    return any(
        last_name(node) == name if isinstance(node, ast.Attribute) else _bound_by(node) == name
        for tree in trees
        for node in ast.walk(tree)
        if not isinstance(getattr(node, "ctx", None), ast.Load) and not isinstance(node, ast.alias)
    )


def swaps_a_name(difference: Difference) -> bool:
    """Whether a name gives way to one that is nothing like it, and so may mean something else."""

    def parts(node: ast.AST | None) -> list[str]:
        if isinstance(node, Import):
            return node.names[0].name.lower().split(".")
        if isinstance(node, ast.Attribute):
            return [*parts(node.value), method_name(node).lower()]
        return [method_name(node).lower()] if isinstance(node, ast.Name) else []

    old, new = parts(difference.old), parts(difference.new)
    if not (old and new):
        return False
    pairs = ((old[-1], new), (new[-1], old))
    return not any(get_close_matches(*pair, cutoff=_LEAST_LIKENESS) for pair in pairs)


def shown(difference: Difference) -> str:
    old, new = (clip(" ".join(text.split()), 80) for text in difference.texts)
    return (
        f"`{new}` for `{old}`"
        if old and new
        else f"the new `{new}`"
        if new
        else f"the removal of `{old}`"
    )


def _may_be_added(name: str, part: ast.AST) -> bool:
    """Whether it is set-up, a fixture or a private helper. The runner may call any other."""
    decorators = getattr(part, "decorator_list", ())
    is_set_up = bool(SET_UP.fullmatch(name.rpartition(".")[2])) or any(map(is_fixture, decorators))
    return not is_test_name(name) and (is_set_up or bool(re.fullmatch(r"_[a-z]\w*", name)))


def _bound_by(node: ast.AST) -> str:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return node.id
    return node.arg if isinstance(node, ast.arg) else getattr(node, "name", "")


def _sense(file: Tests, claim: Assertion) -> tuple[object, ...]:
    """Its kind, whether it is denied or holds for anything, and how often it runs."""
    node = claim.node
    is_false = isinstance(node, ast.Call) and method_name(node.func) == "assertFalse"
    is_denied = is_false or isinstance(node, ast.UnaryOp)
    is_general = not TOO_GENERAL.isdisjoint(names_in(node))
    times = [times for _, times in file.conditions(claim)]
    return claim.kind, is_denied, is_general, times


def _values(node: ast.AST) -> list[object]:
    """The literals and the arithmetic in a node, in order."""
    if _says_when_a_fixture_runs(node):
        return []
    if isinstance(node, ast.Constant):
        return [] if node.value is None else [node.value]
    if isinstance(node, ast.operator | ast.USub):
        return [type(node)]
    return [value for child in ast.iter_child_nodes(node) for value in _values(child)]


def _says_when_a_fixture_runs(node: ast.AST) -> bool:
    if isinstance(node, ast.keyword):
        return node.arg == "scope"
    return isinstance(node, ast.Call) and last_name(node.func) == "usefixtures"
