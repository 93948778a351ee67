"""The `reflexion` command."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from reflexion_engine.errors import CannotRun
from reflexion_server.cli.arguments import UsageError, parse_arguments
from reflexion_server.cli.text import say

# Imports and syntax trees make many objects and few cycles.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        options = parse_arguments(words)
    except UsageError as error:
        if words[:1] in (["fix"], ["why"], ["update-tests"], ["add-tests"]) and "--json" in words:
            from reflexion_server.cli.fix import refuse

            return refuse(str(error), as_json=True)
        if words[:1] == ["verify"] and {"--json", "--hook"} & set(words):
            from reflexion_server.cli import verify

            return verify.refuse(str(error), words)
        say(f"reflexion: {error}")
        return 2
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Each command imports only what it needs, which keeps start-up short.
    module, function = options.handler.split(":")
    try:
        status: int = getattr(import_module(module), function)(options)
        sys.stdout.flush()
    except CannotRun as error:
        say(f"reflexion: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
