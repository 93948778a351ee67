"""Text from tests and models as Markdown that makes no link, image or HTML."""

import re
from collections.abc import Iterable, Sequence

from reflexion_engine.records import ChangedCall

# A code span, which is inert as it is, or else a character that could start some markup.
_MARKUP = re.compile(r"(?<!`)(`[^`]+`)(?!`)|[\\`*<>~$\[\]]|&(?=#?\w+;)|(?<!\w)_+|_+(?!\w)|:(?=//)")


def prose(text: str) -> str:
    line = _MARKUP.sub(
        lambda found: found[1] or "".join(f"\\{c}" for c in found[0]), " ".join(text.split())
    )
    return re.sub(r"^(?=[-+#|])|^\d+(?=[.)]( |$))", r"\g<0>\\", line)


def code(text: str) -> str:
    line = " ".join(text.splitlines())
    ticks, pad = _more_ticks(line, 1), " " if "`" in line else ""
    return f"{ticks}{pad}{line}{pad}{ticks}" if line else ""


def fenced(text: str, language: str = "text") -> str:
    fence, body = _more_ticks(text, 3), text.rstrip("\r\n")
    return f"{fence}{language}\n{body}\n{fence}" if body else ""


def _more_ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table of cells that are Markdown already. A bar is escaped, even inside a code span."""
    body = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {' | '.join(heads)} |", "|---" * len(heads) + "|", *body]) if body else ""


def calls_table(rows: Iterable[ChangedCall]) -> str:
    """The calls whose results a change alters."""
    cells = ((*map(code, (r.call, r.before, r.after)), "yes" if r.tested else "no") for r in rows)
    return table(("Call", "Before", "After", "Tested"), cells)
