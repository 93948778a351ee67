"""Makes the OpenAI client's packages import each name at its first use, inside the worker.

litellm needs a small part of that client, whose packages only re-export some thousand generated
modules. Loading them all is a quarter of the worker's start. Any other package loads as usual.
"""

import ast
import importlib
import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_GENERATED = ("openai.types", "openai.resources")


def install() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(_GENERATED) else None
        if spec and spec.submodule_search_locations and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        exports = _exports(ast.parse(self.get_data(self.path)))
        if exports is None:
            super().exec_module(module)
            return

        def load(name: str) -> object:
            if name in exports:
                source, original = exports[name]
                value = getattr(importlib.import_module(source, module.__name__), original)
                return vars(module).setdefault(name, value)
            if PathFinder.find_spec(name, module.__path__):
                return importlib.import_module(f".{name}", module.__name__)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        vars(module).update(__getattr__=load, __all__=list(exports))


def _exports(tree: ast.Module) -> dict[str, tuple[str, str]] | None:
    """Each name's module and its name there, or None if the package does more than re-export."""
    exports: dict[str, tuple[str, str]] = {}
    for statement in tree.body:
        match statement:
            case ast.ImportFrom("__future__") | ast.Assign([ast.Name("__all__")]):
                pass
            case ast.ImportFrom(str(source), names, level) if names[0].name != "*":
                exports |= {n.asname or n.name: ("." * level + source, n.name) for n in names}
            case _:
                return None
    return exports
