"""The one list of calls that reach beyond the program. Each value completes "The code ..."."""

import re
from enum import StrEnum


class Danger(StrEnum):
    PROCESS = "starts or signals a process"
    NETWORK = "uses the network"
    DELETES = "deletes files"
    EVALUATES = "runs code made at run time"
    WRITES = "writes files"
    POSSIBLE = "may change files or start a process"
    """The danger of a name that harmless functions have too. It only keeps blind edits away."""


_CALLS = {
    Danger.PROCESS: (
        r"subprocess\.(?:run|call|check_\w+|Popen|get\w*output|\*)"
        r"|(?:os|posix)\.(?:system|popen|exec\w+|spawn\w+|posix_spawnp?|fork\w*|kill\w*|startfile|\*)"
        r"|pty\.\w+|multiprocessing\.(?:Process|Pool|get_context)|.*\.ProcessPoolExecutor"
        r"|asyncio\.(?:subprocess\.)?create_subprocess_\w+|webbrowser\.open\w*|(?:pexpect|sh)\.\w+"
    ),
    Danger.NETWORK: (
        r"socket\.(?:socket|create_\w+|getaddrinfo|gethostby\w+|\*)|socketserver\.\w+"
        r"|urllib\.request\.(?:url(?:open|retrieve)|build_opener)|http\.client\.HTTPS?Connection"
        r"|(?:requests|httpx|aiohttp|urllib3)\.(?:get|post|put|patch|delete|head|request|stream"
        r"|\w*Session|\w*Client|PoolManager)|(?:ftp|smtp|telnet|pop|imap)lib\.[A-Z_\d]+|paramiko\.\w+"
        r"|asyncio\.(?:open_connection|start_server)|xmlrpc\.client\.ServerProxy|http\.server\.\w+"
    ),
    Danger.DELETES: (
        r"(?:os|posix)\.(?:remove|removedirs|truncate|renames?|replace)|shutil\.(?:rmtree|move|\*)"
        r"|.*\.(?:unlink|rmdir)|send2trash\.\w+"
    ),
    Danger.EVALUATES: (
        r"builtins\.(?:eval|exec|compile|__import__)|(?:c?[pP]ickle|marshal|dill)\.loads?"
        r"|yaml\.unsafe_load|runpy\.\w+|ctypes\.(?:CDLL|cdll|pythonapi|memmove)"
        r"|code\.Interactive\w+|types\.(?:Code|Function)Type"
    ),
    Danger.WRITES: (
        r"shutil\.copy\w*|os\.link|.*\.(?:write_text|write_bytes|touch|mkdir|makedirs|chmod|chown"
        r"|symlink|(?:sym|hard)link_to|extractall|to_(?:csv|excel|parquet|pickle)|save(?:fig|txt))"
    ),
    Danger.POSSIBLE: (
        r"(?:subprocess|shutil|multiprocessing)\.(?!which|get_|disk_usage).*|os\.open"
        r"|.*\.(?:rmtree|removedirs|truncate|rename|system|[pP]open|startfile|check_(?:call|output))"
    ),
}


def danger_of(dotted: str) -> Danger | None:
    """The danger of calling a full name, such as `os.system`. An unknown owner is written `?`."""
    return next((danger for danger, calls in _CALLS.items() if re.fullmatch(calls, dotted)), None)
