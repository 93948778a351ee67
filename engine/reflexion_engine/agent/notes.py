"""Reads a model's reflection, and checks it before it is remembered."""

import builtins
import difflib
import keyword
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reflexion_engine import languages
from reflexion_engine.code.project import Project
from reflexion_engine.records import Reflection

_INLINE = 280
_PART = 1200
_ALIKE = 0.88
_LABELS = {
    "where": "where",
    "location": "where",
    "goal": "direct_cause",
    "direct cause": "direct_cause",
    "root cause": "root_cause",
    "cause": "root_cause",
    "lesson": "lesson",
    "next": "next_step",
    "next step": "next_step",
    "verdict": "verdict",
    "reason": "reason",
    **languages.CHINESE_LABELS,
}
_LABELLED = re.compile(
    rf"(?im)^[\s>*#\d.)\"{{-]*({'|'.join(_LABELS).replace(' ', '[ _]')})[*\"]*\s*[:：][*\s]*"
)
_PLACE = re.compile(r"([\w./-]+\.py)(?:[`,\s]*(?::|line )\s*(\d+))?")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_CITED = re.compile(r"`([A-Za-z_][\w.]*)(?:\([^`]*\))?`|\b([A-Za-z_][\w.]*_[\w.]*\w)\(\)")
_CHANGES_TEST = re.compile(
    r"(?i)\b(chang|edit|updat|modif|adjust|rewrit|relax|skip|remov|delet|correct|loosen|fix)\w*"
    r"\s+(the |this |that )?(failing |unit )?"
    r"(tests?('s)?|assert(ion)?s?|expected (value|result|output))\b"
    rf"|{languages.CHINESE_CHANGES_TEST}"
)
# "Change the test `n > 0`" and "remove the assert in parse()" are about the source, and so is
# "fix the test by sorting first".
_ABOUT_SOURCE = re.compile(
    r"(?i)\s+(by\b(?!.*\b(test|assert|expect))|`(?!test)|(for|of|on) (?!.*\btest)"
    r"|(in|from|inside) (?!.*(\b|_)test)|(failure|condition)s?\b)|,"
)
_PROPOSES = re.compile(
    r"(?i)\b(add|call|creat|defin|implement|import|introduc|us(e|ing)\b|lack|miss|need|should|must"
    rf"|instead|no\b|not\b|never|without)|n't|{languages.CHINESE_PROPOSES}"
)
_NEGATED = re.compile(
    rf"(?i)n't|\b(not|never|avoid|instead of|rather than|without)\b|{languages.CHINESE_NEGATES}"
)
# What a small model leaves in when it copies the form instead of filling it.
_FORM = (
    "what the attempt did wrong",
    "what is really wrong in the code",
    "what to keep in mind",
    "what to change instead",
    "what the code must do",
    "one sentence",
)
_ERROR_WORDS = (
    "a an the test tests still again fail fails failed failing failure with because raised raises "
    "error is was it and but got expected instead of returned returns attempt patch not pass "
    "did does in to that this assertion"
)


@dataclass(frozen=True)
class NoteChecker:
    """Drops the sentences of a reflection that are invented, repeated or blame the test."""

    project: Project
    code_seen: str
    """Text that the model saw beside the project's, and may cite names from."""
    error: str
    earlier: Sequence[Reflection]

    def read(self, words: str, blank: Reflection) -> Reflection | None:
        """`blank` filled in from what survives of the model's words, if anything does."""
        parts = labelled_parts(words)
        where = parts.pop("where", "")
        if not parts.keys() & {"direct_cause", "root_cause", "lesson", "next_step"}:
            parts = {"root_cause": _LABELLED.sub("", words)[: 2 * _PART]}
        note = replace(
            blank,
            direct_cause=self._useful_part(parts.get("direct_cause", "")),
            root_cause=self._useful_part(parts.get("root_cause", "")),
            # Advice may well name something that is yet to be written.
            lesson=self._useful_part(parts.get("lesson", ""), may_invent=True),
            next_step=self._useful_part(parts.get("next_step", ""), may_invent=True),
        )
        if any(_alike(note.next_step, old.next_step) for old in self.earlier):
            note = replace(note, next_step="")
        diagnosis = note.root_cause or note.direct_cause or note.lesson
        text = inline(
            f"{inline(diagnosis, _INLINE - min(len(note.next_step), 120))} {note.next_step}"
        )
        # The same diagnosis with a new next step is new advice.
        is_old = any(_alike(text, old.text) or text in old.text for old in self.earlier)
        if not text or (is_old and not note.next_step):
            return None
        return replace(self._placed(note, where or words), text=text)

    def _useful_part(self, part: str, may_invent: bool = False) -> str:
        sentences = dict.fromkeys(_SENTENCE_END.split(" ".join(part.split())))
        kept = (
            sentence
            for sentence in sentences
            if not self._only_restates(sentence)
            and not _advises_changing_the_test(sentence)
            and not any(_alike(sentence, blank) for blank in _FORM)
            and (may_invent or self._cites_real_code(sentence))
        )
        return inline(" ".join(kept), _PART)

    def _only_restates(self, sentence: str) -> bool:
        return _words(sentence) <= _words(f"{self.error} {_ERROR_WORDS}")

    def _cites_real_code(self, sentence: str) -> bool:
        """Whether all that the sentence cites exists, or is only said to be missing."""
        if _PROPOSES.search(sentence):
            return True
        if any(not self._file(name) for name, _ in _PLACE.findall(sentence)):
            return False
        cited = (quoted or called for quoted, called in _CITED.findall(sentence))
        return all(self._exists(name) for name in cited if not name.endswith(".py"))

    def _exists(self, dotted: str) -> bool:
        name, files = dotted.rpartition(".")[2], self.project.files
        if name in self.code_seen or _is_standard(name) or dotted in files:
            return True
        if dotted.partition(".")[0] in sys.stdlib_module_names:
            return True
        return any(name.encode() in files[path] for path in self.project.python_files)

    def _placed(self, note: Reflection, where: str) -> Reflection:
        for name, line in _PLACE.findall(where):
            path = self._file(name)
            if path and line and 1 <= int(line) <= len(self.project.lines(path)):
                return replace(note, file=path, line=int(line))
        return note

    def _file(self, name: str) -> str | None:
        name = name.removeprefix("./")
        if name in self.project.files:
            return name
        return next((p for p in self.project.python_files if p.endswith(f"/{name}")), None)


def labelled_parts(words: str) -> dict[str, str]:
    """The text after each label, such as `ROOT CAUSE:`, up to the next label or blank line."""
    pieces = _LABELLED.split(words)
    parts: dict[str, str] = {}
    for label, text in zip(pieces[1::2], pieces[2::2], strict=True):
        name = _LABELS[label.lower().replace("_", " ")]
        text = re.split(r"(?<!:)\n\n(?![-*\d])", text.strip(), maxsplit=1)[0]
        quoted = re.fullmatch(r'"(.*)"[,}\s]*', text, re.DOTALL)
        parts.setdefault(name, quoted[1] if quoted else text)
    return parts


def inline(text: str, limit: int = _INLINE) -> str:
    """One line of whole sentences, if any fits."""
    text = " ".join(text.split())
    if len(text) <= limit:
        return text
    ends = [match.start() for match in _SENTENCE_END.finditer(text, 0, limit + 1)]
    return text[: ends[-1]] if ends and ends[-1] > limit // 3 else f"{text[: limit - 3]}..."


def _advises_changing_the_test(sentence: str) -> bool:
    advice = _CHANGES_TEST.search(sentence)
    if advice is None or _NEGATED.search(sentence, 0, advice.start()):
        return False
    if _ABOUT_SOURCE.match(sentence, advice.end()):
        return False
    # "This fixes the test" reports, and does not advise.
    return not re.match(r"(?i)fix(es|ed|ing)\b", advice[0])


def _is_standard(name: str) -> bool:
    owners = (builtins, str, list, dict, set, int, float)
    return keyword.iskeyword(name) or any(hasattr(owner, name) for owner in owners)


def _alike(one: str, other: str) -> bool:
    """Whether two texts are close in wording, and equal in their code and numbers."""
    if not one or not other or _exact_parts(one) != _exact_parts(other):
        return False
    return difflib.SequenceMatcher(None, one.lower(), other.lower()).ratio() >= _ALIKE


def _exact_parts(text: str) -> list[str]:
    return re.findall(r"`[^`]*`|\d+|[<>=+*/%]+", text)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
