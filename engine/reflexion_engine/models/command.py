"""`model = "command"`: the user's own program reads the prompt and prints the reply."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from typing import IO

from reflexion_engine.errors import CannotRun
from reflexion_engine.findings import CheckSetting
from reflexion_engine.models.base import (
    CallFailure,
    CancelCheck,
    Completion,
    Endpoint,
    ModelFacts,
    Request,
)
from reflexion_engine.models.failures import is_overflow, quotable
from reflexion_engine.time_limits import POLL_SECONDS
from reflexion_sandbox.workers.killing import kill_tree

_MOST_BYTES_PER_TOKEN = 8
"""Twice a token's usual size. A program is not told the limit, so it is stopped well past it."""
_MOST_ERROR_BYTES = 16 * 2**20
_ERROR_LINES = 5
_CHECK_IT = CheckSetting("model_command")
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


class CommandClient:
    def describe(self, endpoint: Endpoint, check: CancelCheck) -> ModelFacts:
        _program(endpoint)
        return ModelFacts()

    def complete(self, request: Request, check: CancelCheck) -> Completion | CallFailure:
        command = [_program(request.endpoint), *request.endpoint.command[1:]]
        most_bytes = request.reply_tokens * _MOST_BYTES_PER_TOKEN
        code, output, errors = _run(command, request.prompt.text, most_bytes, check)
        if code is None:
            return Completion(output, cut_off=True, completion_tokens=request.reply_tokens)
        if code == 0 and output.strip():
            return Completion(output)
        last_lines = (errors.strip() or output.strip()).splitlines()[-_ERROR_LINES:]
        said = quotable("\n".join(last_lines), 400)
        if is_overflow(said):
            return CallFailure("Overflow", said)
        ending = f"ended with status {code}" if code else "printed no reply"
        raise CannotRun(
            f"model_command ({os.path.basename(command[0])}) {ending}{said and ': '}{said}. "
            "It starts in an empty folder, and must read the prompt on stdin and print the reply.",
            _CHECK_IT,
        )


def _program(endpoint: Endpoint) -> str:
    if not endpoint.command:
        raise CannotRun(
            'model = "command" needs model_command, a program with its arguments, such as '
            '["llm", "-m", "NAME"]. Set it in your config file or in your editor.',
            _CHECK_IT,
        )
    name = endpoint.command[0]
    found = shutil.which(os.path.expanduser(name))
    # A relative path would lead into whichever project the command was started in.
    if not found or not os.path.isabs(found):
        raise CannotRun(
            f"model_command names {name!r}, which is not a program on PATH. Give its full path, "
            "with each argument as an item of its own: there is no shell.",
            _CHECK_IT,
        )
    return found


def _run(
    command: list[str], prompt: str, most_bytes: int, check: CancelCheck
) -> tuple[int | None, str, str]:
    """The exit status, or None if it printed too much, and its two outputs.

    Files stand in for pipes, so nothing blocks on a program that does not read or leaves a child.
    """
    with (
        tempfile.TemporaryDirectory(prefix="reflexion-model-", ignore_cleanup_errors=True) as home,
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
    ):
        given.write(prompt.encode())
        given.seek(0)
        try:
            process = subprocess.Popen(
                [os.path.expanduser(word) for word in command],
                stdin=given,
                stdout=output,
                stderr=errors,
                cwd=home,
                env={"PYTHONIOENCODING": "utf-8"} | os.environ | {"PWD": home},
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise CannotRun(f"model_command did not start ({error}).", _CHECK_IT) from error
        try:
            while process.poll() is None and _size(output) <= most_bytes:
                check()
                if _size(errors) > _MOST_ERROR_BYTES:
                    break
                with suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_SECONDS)
        finally:
            kill_tree(process)
            process.wait()
        code = process.returncode if _size(output) <= most_bytes else None
        return code, _text(output, 0, most_bytes), _text(errors, _size(errors) - 2**16, 2**16)


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _text(file: IO[bytes], start: int, length: int) -> str:
    file.seek(max(start, 0))
    text = file.read(length).decode("utf-8-sig", "replace")
    return _TERMINAL_CODES.sub("", text).replace("\r\n", "\n")
