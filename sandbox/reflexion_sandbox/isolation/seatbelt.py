"""macOS's `sandbox-exec`, with a profile that denies whatever it does not list."""

import os
from collections.abc import Sequence

from reflexion_sandbox.isolation.base import Backend, Confined, View

_PROGRAM = "/usr/bin/sandbox-exec"
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/System", "/Library", "/opt/homebrew", "/opt/local", "/nix/store"),
    *("/private/etc", "/private/var/db", "/private/var/select", "/Applications/Xcode.app", "/dev"),
)
_RULES = """\
(version 1)
(deny default)
(allow process-exec process-fork file-read-metadata)
; By name, since kern.procargs2 and kern.proc.* show the environment of the user's processes.
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.argmax") (sysctl-name "kern.boottime") (sysctl-name "kern.hostname")
  (sysctl-name "kern.maxfiles") (sysctl-name "kern.maxfilesperproc") (sysctl-name "kern.maxproc")
  (sysctl-name "kern.ngroups") (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64")
  (sysctl-name "kern.version") (sysctl-name "kern.sysv.semmns") (sysctl-name "vm.loadavg")
  (sysctl-name "sysctl.proc_cputype") (sysctl-name "sysctl.proc_translated"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound network-outbound (subpath (param "SOCKETS")))
(allow signal process-info* (target same-sandbox))
(allow ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
; For openpty. Only a terminal that was opened in here has the extension, so the user's stay shut.
(allow file-write* file-ioctl (literal "/dev/ptmx"))
(allow file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
"""
_NETWORK_RULES = """\
(allow network* system-socket)
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SecurityServer")
  (global-name "com.apple.trustd.agent"))
"""


class Seatbelt(Backend):
    name = "seatbelt"
    platform = "darwin"
    remedy = "Start reflexion outside any other sandbox, since macOS does not nest them"

    def missing(self) -> str | None:
        return None if os.path.exists(_PROGRAM) else f"{_PROGRAM} does not exist"

    def confine(self, command: Sequence[str], view: View, home: str, temporary: str) -> Confined:
        rules = [_RULES, _NETWORK_RULES if view.allow_network else ""]
        # Paths go in as parameters, so that no name can be read as part of the profile.
        parameters = [f"-DSOCKETS={temporary}"]
        for prefix, rights, paths in (
            ("READ", "file-read* file-map-executable", (*_SYSTEM, *view.readable)),
            ("WRITE", "file-read* file-map-executable file-write*", (view.copy, home, temporary)),
        ):
            for index, path in enumerate(paths):
                rules.append(f'(allow {rights} (subpath (param "{prefix}{index}")))\n')
                parameters.append(f"-D{prefix}{index}={path}")
        arguments = (_PROGRAM, "-p", "".join(rules), *parameters, "--")
        return Confined((*arguments, *command), home, temporary)
