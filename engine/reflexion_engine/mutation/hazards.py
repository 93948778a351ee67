"""Calls that delete, write files or start processes, whose arguments no candidate may change."""

import ast
import re

from reflexion_engine.code.dangers import Danger, danger_of
from reflexion_engine.code.python_file import PythonFile
from reflexion_engine.code.syntax import last_name, names_in, stored
from reflexion_engine.mutation.candidate import Candidate, Edit, apply_edits
from reflexion_engine.mutation.code.module import Module, Modules

# Blind runs have no network, and evaluated code is no worse than the candidate itself.
_HAZARDS = (Danger.PROCESS, Danger.DELETES, Danger.WRITES, Danger.POSSIBLE)
_WRITES_CONTENT = frozenset(["write", "writelines", "writerow", "writerows", "dump", "save"])
_CALLED = re.compile(r"(?<![\w.])[\w.]++(?=\s*\()")


class Hazards:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._files: dict[str, _FileHazards] = {}

    def allow(self, candidate: Candidate) -> bool:
        for path in {edit.path for edit in candidate.edits}:
            module = self._modules[path]
            edits = [edit for edit in candidate.edits if edit.path == path]
            if not module.tree.body:
                if not _allow_in_broken_file(module, edits):
                    return False
                continue
            if path not in self._files:
                self._files[path] = _FileHazards(module)
            if any(self._files[path].forbids(edit) for edit in edits):
                return False
        return True


class _FileHazards:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._wrappers: set[str] = set()
        """The file's own functions that hand one of their variables to such a call."""
        self._inputs: set[tuple[int, int, str]] = set()
        """The span of a function, and a variable of it that such a call depends on."""
        self.spans: set[tuple[int, int]] = set()
        calls = [node for node in ast.walk(module.tree) if isinstance(node, ast.Call)]
        known = -1
        while known < len(self._wrappers):
            known = len(self._wrappers)
            for call in calls:
                if self._chooses_target(call):
                    self._protect(call)
                    self._protect_sources(call)
                elif last_name(call.func) in _WRITES_CONTENT or _prints_to_file(call):
                    self._protect(call)

    def forbids(self, edit: Edit) -> bool:
        if any(edit.start < stop and start < edit.stop for start, stop in self.spans):
            return True
        ahead = edit.text + self._module.text[edit.stop : edit.stop + 4]
        for start, stop, name in self._inputs:
            assigns = rf"(?:^\s*|[\r\n]\s*){name}(?: *[-+*/]*=(?!=)|\.\w+\(.*\)[\r\n])"
            if start <= edit.start <= stop and re.search(assigns, ahead):
                return True
        if any(self._module.text[start:stop] in edit.text for start, stop in self.spans):
            return True
        called = _CALLED.findall(edit.text)
        if self._module.text.startswith("(", edit.stop):
            before = re.search(r"[\w.]*$", self._module.text[max(edit.start - 40, 0) : edit.start])
            called.append((before[0] if before else "") + edit.text)
        return any(self._is_hazard(name) for name in called)

    def _is_hazard(self, dotted: str) -> bool:
        first, dot, rest = dotted.partition(".")
        full = self._module.file.imports.get(first, first if dot else f"?.{first}") + dot + rest
        return full.rpartition(".")[2] in self._wrappers or danger_of(full) in _HAZARDS

    def _chooses_target(self, call: ast.Call) -> bool:
        name = last_name(call.func)
        if name == "replace" and len(call.args) == 1 and not call.keywords:
            return True  # Path.replace; a string's takes two arguments.
        if name == "open":
            is_method = isinstance(call.func, ast.Attribute) and len(call.args) == 1
            modes = [k.value for k in call.keywords if k.arg == "mode"]
            for mode in modes or (call.args if is_method else call.args[1:2]):
                if not isinstance(mode, ast.Constant) or re.search("[wax+]", str(mode.value)):
                    return True
        return bool(name) and self._is_hazard(self._module.source(call.func))

    def _protect(self, call: ast.Call) -> None:
        self.spans.add((self._module.start(call), self._module.stop(call)))

    def _protect_sources(self, call: ast.Call) -> None:
        """Protects the statements that compute what a call deletes, writes or runs."""
        module = self._module
        function = next(iter(module.functions_around(call)), None)
        inside = ast.walk(function) if function else ()
        statements = [n for n in [*inside, *module.tree.body] if isinstance(n, ast.stmt)]
        names = set(names_in(call))
        for statement in sorted(statements, key=lambda node: -node.lineno) * 2:
            header: ast.stmt | ast.expr = statement
            if isinstance(statement, ast.For):
                header, assigned = statement.iter, stored(statement.target)
            elif isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign):
                assigned = stored(statement)
            elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
                assigned = [n for n in names_in(statement.value.func)[:1] if n != "self"]
            else:
                continue
            if names.intersection(assigned):
                names.update(names_in(header))
                self.spans.add((module.start(header), module.stop(header)))
        if function:
            self._inputs.update((*module.line_span(function), name) for name in names)
        if function and not function.name.startswith("__"):
            taken = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
            if names & taken - {"self", "cls"}:
                self._wrappers.add(function.name)


def _allow_in_broken_file(module: Module, edits: list[Edit]) -> bool:
    """Whether edits to a file with a syntax error are safe, judged on the repaired text."""
    text = apply_edits(module.text, edits)
    spans = _FileHazards(Module(module.path, PythonFile(text))).spans
    edit = edits[0]
    closes = edit.start == edit.stop and not edit.text.strip(")]}")
    return closes or not any(start < edit.start < stop for start, stop in spans)


def _prints_to_file(call: ast.Call) -> bool:
    return last_name(call.func) == "print" and any(k.arg == "file" for k in call.keywords)
