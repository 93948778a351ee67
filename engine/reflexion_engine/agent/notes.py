"""Reads a model's reflection, and checks it before it is remembered."""

import builtins
import keyword
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reflexion_engine import languages
from reflexion_engine.agent.replies.paths import files_named
from reflexion_engine.code.project import Project
from reflexion_engine.records import Reflection

_INLINE = 280
_PART = 1200
_PARTS = ("direct_cause", "root_cause", "lesson", "next_step")
_LABELS = {
    "where": "where",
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
_PLACE = re.compile(r"\b(\w[\w-]*(?:/[\w-]+)*\.py)(?:[`,\s]*(?::|line )\s*(\d+))?")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_CITED_NAME = re.compile(r"(?<=`)[A-Za-z_]\w*(?=[`(])|(?<![\w.])[A-Za-z_]\w*(?=\(\))")
_STANDARD_NAMES = " ".join([*keyword.kwlist, *dir(builtins), *dir(str), *dir(list), *dir(dict)])
_SAYS_IT_IS_MISSING = re.compile(
    r"(?i)\b(add|call|creat|defin|implement|import|lack|miss|need|should|must|instead|not?\b)"
    rf"|n't|{languages.CHINESE_PROPOSES}"
)
_ADVISES_CHANGING_THE_TEST = re.compile(
    r"(?i)(^|\b(should|must|to|just|then) )(change|edit|update|adjust|relax|skip|remove|fix) "
    r"(the |this )?(failing )?(tests?('s)?|assertion|expected \w+)\b(?! (`|by\b))"
    rf"|(?<!{languages.CHINESE_NEGATES}){languages.CHINESE_CHANGES_TEST}"
)
_ERROR_WORDS = (
    "a an the test tests still again fail fails failed failing failure with because raised raises "
    "error is was it and but got expected instead of returned returns attempt patch not pass "
    "did does in to that this assertion "
    # The words of the form, which a small model copies instead of filling it.
    "what wrong really code keep mind change must do one sentence"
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
        """The note `blank`, filled in from the sentences that pass. None if none does."""
        parts = labelled_parts(words)
        if parts.keys().isdisjoint(_PARTS):
            parts["root_cause"] = _LABELLED.sub("", words)[: 2 * _PART]
        direct, root, lesson, step = (self._sound_part(parts.get(n, ""), n) for n in _PARTS)
        if any(_words(step) == _words(old.next_step) for old in self.earlier):
            step = ""
        text = inline(f"{inline(root or direct or lesson, _INLINE - min(len(step), 120))} {step}")
        # The same diagnosis with a new next step is new advice.
        is_old = not step and any(set(_words(text)) <= {*_words(old.text)} for old in self.earlier)
        if is_old or not text:
            return None
        note = Reflection(
            blank.file, blank.line, text, blank.kind, blank.attempt, direct, root, lesson, step
        )
        for name, line in _PLACE.findall(parts.get("where", words)):
            for path in files_named(name, self.project.files):
                if line and 1 <= int(line) <= len(self.project.lines(path)):
                    return replace(note, file=path, line=int(line))
        return note

    def _sound_part(self, text: str, part: str) -> str:
        known_words = set(_words(f"{self.error} {_ERROR_WORDS}"))
        kept = (
            sentence
            for sentence in dict.fromkeys(_SENTENCE_END.split(" ".join(text.split())))
            if not known_words.issuperset(_words(sentence))
            and not _ADVISES_CHANGING_THE_TEST.search(sentence)
            # Advice may well name something that is yet to be written.
            and (part in ("lesson", "next_step") or self._cites_real_code(sentence))
        )
        return inline(" ".join(kept), _PART)

    def _cites_real_code(self, sentence: str) -> bool:
        """Whether all that the sentence cites exists, or is only said to be missing."""
        files = self.project.files
        sources = [f"{self.code_seen} {_STANDARD_NAMES}".encode(errors="replace"), *files.values()]
        if _SAYS_IT_IS_MISSING.search(sentence):
            return True
        if not all(files_named(name, files) for name, _ in _PLACE.findall(sentence)):
            return False
        return all(any(n.encode() in s for s in sources) for n in _CITED_NAME.findall(sentence))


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


def _words(text: str) -> list[str]:
    """The words and operators of a text, by which repeated sentences are recognised."""
    return re.findall(r"\w+|[<>=+*/%-]+", text.lower())
