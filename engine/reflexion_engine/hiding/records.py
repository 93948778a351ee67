"""Hides the secrets in any record. It walks every field, so that a new one cannot be forgotten."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, TypeVar

from reflexion_engine.findings import Finding, SetSetting
from reflexion_engine.hiding.redactor import PLACEHOLDER, Redactor
from reflexion_engine.patch import Patch
from reflexion_engine.records import Doubt
from reflexion_sandbox.report import Call

_Record = TypeVar("_Record")
_Rewrite = Callable[[str, str], str]
"""Takes the name that a text is the value of, if any, and the text."""
_PATH_FIELDS = ("path", "file", "root", "python", "lines", "import_lines", "data_files")


def hidden(record: _Record, redactor: Redactor) -> _Record:
    """The record with placeholders for its secrets. Patches and paths stay as they are."""

    @cache
    def learn(name: str, text: str) -> str:
        redactor.learn(f"{name} = {text}" if name else text)
        return text

    @cache
    def hide(name: str, text: str) -> str:
        return redactor.hide_value(name, text) if name else redactor.hide(text)

    # One field may hold, unnamed or cut, a secret that only a later field marks.
    _rewritten(record, learn)
    result: _Record = _rewritten(record, hide)
    return result


def _rewritten(value: Any, rewrite: _Rewrite, name: str = "") -> Any:
    match value:
        case str() if not isinstance(value, Finding | Doubt):
            return rewrite(name, value)
        case Patch():
            return value
        case SetSetting(value=tuple(entries)):
            # The line is to be pasted, and a glob matches what a placeholder would not.
            globs = tuple(PLACEHOLDER.sub("*", rewrite("", entry)) for entry in entries)
            return replace(value, value=tuple(dict.fromkeys(globs)))
        case Mapping():
            return {
                _rewritten(key, rewrite): _rewritten(item, rewrite, _as_a_name(key))
                for key, item in value.items()
            }
        case tuple() | list() | frozenset():
            return type(value)(_rewritten(item, rewrite) for item in value)
    return _with_rewritten_fields(value, rewrite) if is_dataclass(value) else value


def _with_rewritten_fields(record: Any, rewrite: _Rewrite) -> Any:
    names = {"result": record.function} if isinstance(record, Call) else {}
    changed = {
        field: _rewritten(value, rewrite, names.get(field, ""))
        for field in _fields_to_search(record.__class__)
        if (value := getattr(record, field))
    }
    return replace(record, **changed)


@cache
def _fields_to_search(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind) if field.name not in _PATH_FIELDS)


def _as_a_name(key: object) -> str:
    return key if isinstance(key, str) and key.isidentifier() else ""
