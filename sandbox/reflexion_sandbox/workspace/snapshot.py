"""The project's bytes as of the last sync, out of reach of both the user and the tests."""

import os
from collections.abc import Iterator, Mapping
from threading import Lock

KEPT_FILE_BYTES = 1 << 20


class Snapshot(Mapping[str, bytes]):
    """The project's files by path.

    Their contents are appended to one file, which costs far less than a second tree. Data files
    above `KEPT_FILE_BYTES` are read from the project instead.
    """

    def __init__(self, root: str, pack: str) -> None:
        self._root = root
        self._pack = open(pack, "a+b")  # noqa: SIM115
        self.version = 0
        """A number that rises with every change that the snapshot can see."""
        self._end = 0
        self._spans: dict[str, tuple[int, int] | None] = {}
        self._lock = Lock()

    def __getitem__(self, path: str) -> bytes:
        span = self._spans[path]
        if span is None:
            try:
                with open(os.path.join(self._root, path), "rb") as file:
                    return file.read()
            except OSError:
                return b""
        with self._lock:
            self._pack.seek(span[0])
            data = self._pack.read(span[1])
            self._pack.seek(0, os.SEEK_END)
            return data

    def __contains__(self, path: object) -> bool:
        return path in self._spans

    def __iter__(self) -> Iterator[str]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)

    def keep(self, path: str, data: bytes) -> None:
        with self._lock:
            self._pack.write(data)
            self._spans[path] = (self._end, len(data))
            self._end += len(data)
            self.version += 1

    def refer(self, path: str) -> None:
        self._spans[path] = None
        self.version += 1

    def places(self) -> dict[str, tuple[int, int]]:
        """Where each kept file lies in the pack. New content gets a new place."""
        return {path: span for path, span in self._spans.items() if span}

    def is_kept(self, path: str) -> bool:
        return self._spans.get(path) is not None

    def drop(self, path: str) -> None:
        if path in self._spans:
            self.version += 1
            del self._spans[path]

    def close(self) -> None:
        self._pack.close()
