"""Restricts itself with Landlock and seccomp, then becomes the given command.

    python -I -S landlock_launcher.py network|no-network KIND:PATH... -- COMMAND...

It runs on our own interpreter, so that the project's start-up code is already confined.
"""

import ctypes
import os
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_MINIMUM_VERSION = 3  # With an older version, any file can be truncated.

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER = 1, 2, 4, 8
_REMOVE_FILE, _MAKE_CHARACTER, _MAKE_FILE, _MAKE_BLOCK = 1 << 5, 1 << 6, 1 << 8, 1 << 11
_TRUNCATE, _IOCTL, _CONNECT_UNIX = 1 << 14, 1 << 15, 1 << 16
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL | _CONNECT_UNIX
_RIGHTS = {
    "read": _EXECUTE | _READ_FILE | _READ_FOLDER | _CONNECT_UNIX,
    "device": _READ_FILE | _WRITE_FILE | _TRUNCATE | _IOCTL,
    "write": ~(_MAKE_CHARACTER | _MAKE_BLOCK),
    "semaphores": _READ_FILE | _WRITE_FILE | _MAKE_FILE | _REMOVE_FILE | _TRUNCATE,
}
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2

# The audit name of the architecture, then: socket, socketpair, capset, keyctl, add_key.
_ARCHITECTURES = {
    "x86_64": (0xC000003E, 41, 53, 126, 250, 248),
    "aarch64": (0xC00000B7, 198, 199, 91, 219, 217),
}
_IO_URING_SETUP = 425
_AF_UNIX, _SOCK_STREAM = 1, 1
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _DENY = 0x7FFF0000, 0x00050000 | 13
_SET_SECCOMP, _SET_NO_NEW_PRIVILEGES = 22, 38


def landlock_version() -> int:
    return max(0, int(ctypes.CDLL(None).syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)))


def restrict(rules: list[str], allow_network: bool, version: int) -> None:
    """Confine this process. `version` is the Landlock version to use, at most the kernel's."""
    machine = os.uname().machine
    if version < _MINIMUM_VERSION or machine not in _ARCHITECTURES:
        raise OSError(f"this kernel offers Landlock version {version} on {machine}")
    _call("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _restrict_files(rules, allow_network, version)
    _restrict_calls(machine, allow_network, version)
    no_capabilities = struct.pack("Ii", 0x20080522, 0), bytes(24)
    _call("syscall", _ARCHITECTURES[machine][3], *no_capabilities)


def _restrict_files(rules: list[str], allow_network: bool, version: int) -> None:
    handled = (1 << 15) - 1
    handled |= _IOCTL if version >= 5 else 0
    handled |= _CONNECT_UNIX if version >= 9 and not allow_network else 0
    scoped = _SCOPE_SIGNALS | (0 if allow_network else _SCOPE_ABSTRACT_SOCKETS)
    attributes = struct.pack("QQQ", handled, 0, scoped if version >= 6 else 0)
    ruleset = _call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for rule in rules:
        kind, _, path = rule.partition(":")
        try:
            descriptor = os.open(path, os.O_PATH)
        except OSError:
            continue
        rights = _RIGHTS[kind] & handled & (-1 if os.path.isdir(path) else _FILE_RIGHTS)
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _restrict_calls(machine: str, allow_network: bool, version: int) -> None:
    """Refuse the system calls for sockets and key rings, which Landlock does not cover."""
    architecture, socket, socketpair, _, keyctl, add_key = _ARCHITECTURES[machine]
    allow, deny = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _DENY)
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), deny]
    program += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, 0x40000000), deny]
    for number in (keyctl, add_key, _IO_URING_SETUP):
        program += [(_IF_EQUAL, 0, 1, number), deny]
    if not allow_network and version >= 9:
        only_unix = [(_LOAD, 0, 0, 16), (_IF_EQUAL, 0, 1, _AF_UNIX), allow, deny]
        program += [(_IF_EQUAL, 0, len(only_unix), socket), *only_unix]
    elif not allow_network:
        # A datagram pair could send to any socket file; asyncio needs only a stream pair.
        streams = [
            (_LOAD, 0, 0, 24),
            (_AND, 0, 0, 15),
            (_IF_EQUAL, 0, 1, _SOCK_STREAM),
            allow,
            deny,
        ]
        program += [(_IF_EQUAL, 0, 1, socket), deny]
        program += [(_IF_EQUAL, 0, len(streams), socketpair), *streams]
    program.append(allow)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    _call("prctl", _SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)


def _call(function: str, *arguments: int | bytes) -> int:
    words = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result = int(getattr(ctypes.CDLL(None, use_errno=True), function)(*words))
    if result < 0:
        raise OSError(f"{function} {arguments[0]!r}: {os.strerror(ctypes.get_errno())}")
    return result


if __name__ == "__main__":
    divide = sys.argv.index("--")
    try:
        restrict(sys.argv[2:divide], sys.argv[1] == "network", landlock_version())
        os.execv(sys.argv[divide + 1], sys.argv[divide + 1 :])
    except OSError as error:
        sys.exit(str(error))
