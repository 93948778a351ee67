"""One file as Python reads it and as the editor shows it.

They differ when the editor sends a BOM, or ignores the file's coding line.
"""

from dataclasses import dataclass, replace

from reflexion_engine.source import SourceText
from reflexion_server.applying.rebase import same_lines

_BOM = "\N{ZERO WIDTH NO-BREAK SPACE}"


@dataclass(frozen=True)
class FileText:
    source: str
    shown: str
    encoding: str = "utf-8"
    misread: bool = False
    """Whether the buffer holds characters that the file's encoding lacks."""
    unsaved: bool = False

    @classmethod
    def of(cls, buffer: str, disk: SourceText | None) -> "FileText":
        source = buffer.removeprefix(_BOM)
        if disk is None:
            return cls(source, buffer, unsaved=bool(source.strip()))
        try:
            source.encode(disk.encoding, "surrogateescape")
        except UnicodeError:
            # However the editor read the file, it has its ASCII right.
            shown_ascii = source.encode("ascii", "ignore").decode()
            unsaved = not same_lines(shown_ascii, disk.encode().decode("ascii", "ignore"))
            return cls(source if unsaved else disk.text, buffer, disk.encoding, True, unsaved)
        return cls(source, buffer, disk.encoding, unsaved=not same_lines(source, disk.text))

    def reloaded(self) -> "FileText":
        """The text after the client has reopened a misread, saved file in its proper encoding."""
        if self.misread and not self.unsaved:
            return replace(self, shown=self.source, misread=False)
        return self

    def show(self, source: str) -> str:
        """What the buffer must hold for the saved file to read as `source`."""
        return _BOM + source if self.shown.startswith(_BOM) else source
