"""A read-only view of the snapshot, with each file decoded and parsed once."""

import ast
from collections.abc import Mapping
from functools import cached_property

from reflexion_engine.code.python_file import PythonFile, Symbol, find_symbols, view
from reflexion_engine.patch import FileChange
from reflexion_engine.source import SourceText


class Project:
    """The files of one version of the project."""

    def __init__(self, files: Mapping[str, bytes], oracle: Mapping[str, str] | None = None) -> None:
        self.files = files
        self.oracle = dict(oracle or {})
        """Files that a run has shown to judge the source, each with what it is."""
        self._sources: dict[str, SourceText] = {}
        self._views: dict[str, PythonFile] = {}
        self._symbols: dict[str, tuple[Symbol, ...]] = {}

    @cached_property
    def python_files(self) -> tuple[str, ...]:
        return tuple(sorted(path for path in self.files if path.endswith(".py")))

    def source(self, path: str) -> SourceText:
        """A file's text, which is empty if the file does not exist."""
        if path not in self._sources:
            self._sources[path] = SourceText.decode(self.files.get(path, b""))
        return self._sources[path]

    def view(self, path: str) -> PythonFile:
        if path not in self._views:
            self._views[path] = view(self.source(path).text)
        return self._views[path]

    def lines(self, path: str) -> list[str]:
        return self.view(path).lines

    def tree(self, path: str) -> ast.Module | None:
        file = self.view(path)
        return file.tree if path.endswith(".py") and not file.error else None

    def symbols(self, path: str) -> tuple[Symbol, ...]:
        """A file's definitions in source order, so an outer one precedes those inside it."""
        if path not in self._symbols:
            tree = self.tree(path)
            self._symbols[path] = tuple(find_symbols(path, tree)) if tree else ()
        return self._symbols[path]

    def function_at(self, path: str, line: int) -> Symbol | None:
        """The outermost function or method around a line."""
        around = (s for s in self.symbols(path) if s.start <= line <= s.end and not s.is_class)
        return next(around, None)

    def text_of(self, symbol: Symbol) -> str:
        return "".join(self.lines(symbol.path)[symbol.start - 1 : symbol.end])

    def change(self, path: str, after: str) -> FileChange:
        source = self.source(path)
        self.view(path)  # Holding it lets every check of the change share one parse.
        return FileChange(path, source.text if path in self.files else None, after, source.encoding)
