"""Guards on updated tests: new expected values that may record a fault, or this machine."""

import ast
import getpass
import platform
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher

from reflexion_engine.code.python_file import view
from reflexion_engine.patch import Patch
from reflexion_engine.records import Doubt, Expectation

_EMPTY = ("[]", "{}", "()", "''", "None")
_TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|-?\d[\w.]*|\w+|\S""")
_ASKS_THE_MACHINE = re.compile(
    r"\b(?:gethostname|getfqdn|uname|node\(|getuser|getlogin|getpwuid|whoami|hostname['\"]"
    r"|USER|USERNAME|LOGNAME|HOSTNAME|COMPUTERNAME)"
)


def update_doubts(expectations: Sequence[Expectation]) -> list[Doubt]:
    """Code that fails in silence gives nothing, or one value for every input."""
    replaced: defaultdict[str, dict[str, Expectation]] = defaultdict(dict)
    for expectation in expectations:
        for old, new in _changed_values(expectation):
            replaced[new].setdefault(old, expectation)
    for new, olds in replaced.items():
        first = next(iter(olds.values()))
        if len(olds) > 1:
            what = f"{len(olds)} different expected values all became {new}"
        elif new in _EMPTY and min(olds) not in _EMPTY:
            what = f"The expected {min(olds)} became {new}"
        else:
            continue
        text = f"{what}. Check that the code does not fail in silence."
        return [Doubt("unexplained", text, first.file, first.line)]
    return []


def _changed_values(expectation: Expectation) -> Iterator[tuple[str, str]]:
    """Each old value with its new one. Where whole lines were rewritten, the values within them."""
    old, new = (_value(text) for text in (expectation.old, expectation.new))
    if old and new:
        yield from [(old, new)] if old != new else []
        return
    olds, news = (
        [token for token in _TOKEN.findall(text) if token[0] != "#"]
        for text in (expectation.old, expectation.new)
    )
    changes = SequenceMatcher(None, olds, news, autojunk=False).get_opcodes()
    for action, old_start, old_stop, new_start, new_stop in changes:
        old, new = " ".join(olds[old_start:old_stop]), " ".join(news[new_start:new_stop])
        if action == "replace":
            yield _value(old) or old, _value(new) or new


def _value(source: str) -> str | None:
    """The one spelling of a literal."""
    with suppress(SyntaxError, ValueError, TypeError, RecursionError):
        return repr(ast.literal_eval(source))
    return None


def machine_name_in(patch: Patch, sources: Iterable[tuple[str, str]]) -> str | None:
    """The name of this machine or its user, if the patch writes one into a test.

    `sources` are the paths and texts of what the tests ran. A name such as `root` is also a word,
    so it passes where the project spells it out itself, and never asks the machine for it."""
    old = [(change.path, change.before or "") for change in patch.changes]
    new = [(change.path, change.after) for change in patch.changes]
    project = [*sources, *old]
    asks = any(_ASKS_THE_MACHINE.search(text) for _, text in project)
    for name in _machine_names():
        if _count(name, new) > _count(name, old) and (asks or not _count(name, project)):
            return name
    return None


def _machine_names() -> list[str]:
    host = platform.node()
    names = [host, host.partition(".")[0], platform.release()]
    with suppress(KeyError, OSError):  # A container's user may have no name.
        names.append(getpass.getuser())
    return list(filter(None, names))


def _count(word: str, files: Iterable[tuple[str, str]]) -> int:
    """How often the files hold it as data: in Python, only strings are."""
    pattern = re.compile(rf"(?i)(?<![^\W_]){re.escape(word)}(?![^\W_])")
    texts: list[str] = []
    for path, text in files:
        if path.endswith(".py"):
            constants = (n.value for n in ast.walk(view(text).tree) if isinstance(n, ast.Constant))
            texts += [str(value) for value in constants if isinstance(value, str | bytes)]
        else:
            texts.append(text)
    return len(pattern.findall("\n".join(texts)))
