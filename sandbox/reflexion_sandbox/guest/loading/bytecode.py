"""Compiled code, stored under a hash of its source so that it can never be stale.

Python's own cache trusts size and whole seconds, and is switched off. This one serves the
project, rewritten test modules, and environments that have no `.pyc` files. The folders are
read-only here: the host fills them, with what unpatched runs offer.
"""

from __future__ import annotations

import _imp
import marshal
import os
import sys
from binascii import b2a_base64
from importlib.machinery import SourceFileLoader
from importlib.util import source_hash
from io import FileIO  # Tests mock `open`, and import while it is mocked.
from types import CodeType
from typing import Any, Callable

from ..places import GUEST
from ..wire.jobs import Bytecode


class BytecodeCache:
    def __init__(self, folders: list[str], offer: Callable[[Bytecode], None]) -> None:
        self._all_folders = folders
        self._folders = folders[:1]
        self._offer: Callable[[Bytecode], None] | None = offer

    def begin_job(self, offer: Callable[[Bytecode], None] | None) -> None:
        """Let a job read all cache folders.

        It adds only to the last, which ends with the sandbox.
        """
        self._folders = self._all_folders
        self._offer = offer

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
            with FileIO(path) as file:
                data = file.read()
            kind = f"test {config.getini('enable_assertion_pass_hook')}"
            # The first item only serves to write a `.pyc` file.
            sys.dont_write_bytecode = True
            return None, self._code(kind, str(path), data, lambda: rewrite_test(path, config)[-1])

        if _returns_stamp_and_code(rewrite_test):
            setattr(rewrite, "_rewrite_test", cached)  # noqa: B010

    def _code(self, kind: str, path: str, data: bytes, build: Callable[[], CodeType]) -> Any:
        label = os.fsencode(f"{kind} {sys.flags.optimize} {path.replace(GUEST, '')}")
        name = (source_hash(label) + source_hash(data)).hex()
        for folder in self._folders:
            try:
                with FileIO(f"{folder}/{name}") as file:
                    code = marshal.loads(file.read())
            except (OSError, EOFError, ValueError):
                continue
            # The guest's own folder differs from one sandbox to the next.
            _imp._fix_co_filename(code, path)  # type: ignore[attr-defined, unused-ignore]
            return code
        code = build()
        if self._offer:
            text = b2a_base64(marshal.dumps(code), newline=False).decode()
            self._offer(Bytecode(name, text))
        return code


def _returns_stamp_and_code(function: Any) -> bool:
    """Whether pytest's private function has the known shape. If not, tests are compiled anew."""
    returns = str(getattr(function, "__annotations__", {}).get("return"))
    return returns.count(",") == 1 and "Code" in returns and function.__code__.co_argcount == 2
