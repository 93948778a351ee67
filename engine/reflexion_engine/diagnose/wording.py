"""Compares pieces of code by their words, as a search engine would."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from functools import lru_cache
from itertools import pairwise

IDENTIFIER = re.compile(r"[^\W\d]\w*")
_WORD_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SUFFIX = re.compile(r"(?<=...)(ing|ed|es|s|e)$")
_FILLER = frozenset({"test", "tests", "the", "and", "with", "for", "not", "get", "init", "self"})


def terms(text: str) -> frozenset[str]:
    """The stems of the text's words, and each two that stand together in one name."""
    return frozenset(term for name in set(IDENTIFIER.findall(text)) for term in _terms_of(name))


def stems(name: str) -> frozenset[str]:
    """`parse_Headers` and `parsing_header` have the same stems."""
    return frozenset(term for term in _terms_of(name) if " " not in term)


def rarity(documents: Collection[Collection[str]]) -> Mapping[str, float]:
    """From near 1 for a term that one document has, to near 0 for one that all have."""
    spread = Counter(term for document in documents for term in document)
    top = math.log(len(documents) + 1)
    return {term: math.log((len(documents) + 1) / count) / top for term, count in spread.items()}


@lru_cache(maxsize=20_000)
def _terms_of(name: str) -> tuple[str, ...]:
    words = (word.lower() for word in _WORD_PART.findall(name))
    kept = [_SUFFIX.sub("", word) for word in words if len(word) > 2 and word not in _FILLER]
    return (*kept, *(f"{one} {other}" for one, other in pairwise(kept)))
