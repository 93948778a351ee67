"""Copies of test files in which each comparison reports its values. Lines keep their numbers."""

import ast
from collections.abc import Iterable, Iterator

from reflexion_engine.code.assertions import EQUALITY_METHOD, Assertion, assertions
from reflexion_engine.code.syntax import last_name
from reflexion_engine.mutation.code.module import Module, Modules
from reflexion_engine.patch import Patch
from reflexion_sandbox.expectations import PROBE


class Probes:
    """The patch that puts probes into tests, and the site that each probe's number stands for."""

    def __init__(self, modules: Modules, paths: Iterable[str]) -> None:
        self.sites: list[Assertion | ast.For] = []
        self.patch = Patch.of(
            modules.project.change(path, self._probed(modules[path])) for path in paths
        )

    def _probed(self, module: Module) -> str:
        insertions, text = [], module.text
        for site, kind, node in _sites(module.tree):
            opening = f" {PROBE}.{kind}({len(self.sites)}, ("
            # A statement may start with the node, and must keep its indentation.
            opening = opening.lstrip() if kind in ("method", "raises") else opening
            insertions += [(module.start(node), opening), (module.stop(node), "))")]
            self.sites.append(site)
            if kind == "flag":  # `is` cannot be overloaded.
                at = text.index("is", module.stop(node))
                text = f"{text[:at]}=={text[at + 2 :]}"
        for offset, addition in sorted(insertions, reverse=True):
            text = text[:offset] + addition + text[offset:]
        return text


def _sites(tree: ast.Module) -> Iterator[tuple[Assertion | ast.For, str, ast.expr]]:
    """The places to probe, each with the probe's method and the expression that it wraps."""
    for found in assertions(tree):
        if isinstance(found.node, ast.Compare) and found.kind == "Eq":
            yield found, "side", found.node.left
        elif isinstance(found.node, ast.Compare) and found.kind == "Is":
            if ast.unparse(found.node.comparators[0]) in ("True", "False", "None"):
                yield found, "flag", found.node.left
        elif isinstance(found.node, ast.Call) and found.operands:
            name = last_name(found.node.func)
            if EQUALITY_METHOD.fullmatch(name) and len(found.operands) == 2:
                yield found, "method", found.node.func
            elif found.kind == "raises" and found.pattern and not name.endswith("Message"):
                yield found, "raises", found.node.func
    for node in ast.walk(tree):
        if isinstance(node, ast.For):
            yield node, "loop", node.iter
