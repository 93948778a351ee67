"""Tells a reply that gives up from one that only talks about it."""

import re

_START = r"(?m:^)[ \t>*#`-]*"
_DECLARED = re.compile(
    # In any case if the words stand alone or before a colon; else only as the prompt spells them.
    rf"{_START}(?i:(?:I )?give[ _]?up)[*`]*(?:[ \t]*[:：]|[.!]?[ \t]*(?m:$))[*`\s]*"
    rf"|{_START}(?:I )?GIVE[ _]?UP[*`]*(?![*`]* (?:is|would|was|does|only|if)\b)[\s,.—–-]+"
    rf"|{_START}I give up(?:[,.] | (?=because))"
    rf"|{_START}(?=(?:The|This) test (?:itself )?is (?:wrong|incorrect|out of date)[.:])"
)
_NEEDS = re.compile(
    rf"{_START}NEEDS[*`]*:[*` \t]*([A-Za-z0-9][\w.-]*\w)(?:[`*.]*\s*(?m:$)|[`*]*[ ,(])"
)


def reason_to_give_up(words: str) -> str | None:
    if declared := _DECLARED.search(words):
        return " ".join((words[declared.end() :] or words[: declared.start()]).split())
    return None


def needed_package(words: str) -> str | None:
    match = _NEEDS.search(words)
    return match[1] if match else None
