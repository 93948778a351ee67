"""Compiled code, stored under a hash of its source so that it can never be stale.

Python's own cache trusts size and whole seconds, and is switched off. This one serves the
project, rewritten test modules, and environments that have no `.pyc` files. The folder is
read-only here: the host fills it, with what unpatched runs offer.
"""

from __future__ import annotations

import marshal
import os
import sys
from binascii import b2a_base64
from importlib.machinery import SourceFileLoader
from importlib.util import source_hash
from types import CodeType
from typing import Any, Callable

from .wire import Message


class BytecodeCache:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.offer: Callable[[Message], None] | None = None

    def serve_imports(self) -> None:
        compile_source: Any = SourceFileLoader.source_to_code

        def source_to_code(loader: Any, data: Any, path: Any, *more: Any, **options: Any) -> Any:
            def build() -> Any:
                return compile_source(loader, data, path, *more, **options)

            if type(loader) is not SourceFileLoader or options or not isinstance(data, bytes):
                return build()
            return self._code("module", os.fspath(path), data, build)

        setattr(SourceFileLoader, "source_to_code", source_to_code)  # noqa: B010

    def serve_pytest(self) -> None:
        from _pytest.assertion import rewrite

        rewrite_test: Any = getattr(rewrite, "_rewrite_test", None)

        def cached(path: Any, config: Any) -> Any:
            with open(path, "rb") as file:
                data = file.read()
            kind = f"test {config.getini('enable_assertion_pass_hook')}"
            # The first item only serves to write a `.pyc` file.
            sys.dont_write_bytecode = True
            return None, self._code(kind, str(path), data, lambda: rewrite_test(path, config)[-1])

        if _returns_stamp_and_code(rewrite_test):
            setattr(rewrite, "_rewrite_test", cached)  # noqa: B010

    def _code(self, kind: str, path: str, data: bytes, build: Callable[[], CodeType]) -> Any:
        label = os.fsencode(f"{kind} {sys.flags.optimize} {path}")
        name = (source_hash(label) + source_hash(data)).hex()
        try:
            with open(os.path.join(self._folder, name), "rb") as file:
                return marshal.loads(file.read())
        except (OSError, EOFError, ValueError):
            code = build()
        if self.offer:
            text = b2a_base64(marshal.dumps(code), newline=False).decode()
            self.offer({"kind": "bytecode", "name": name, "code": text})
        return code


def _returns_stamp_and_code(function: Any) -> bool:
    """The function is private to pytest. If it changes shape, tests are just compiled anew."""
    returns = str(getattr(function, "__annotations__", {}).get("return"))
    return returns.count(",") == 1 and "Code" in returns and function.__code__.co_argcount == 2
