"""Ends a worker from outside, when it cannot be trusted to clear up after itself."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

from reflexion_sandbox.runner.launchpad import FOLDER_VARIABLE


def kill_tree(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is not None:
        return
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
        elif hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def kill_strays(folder: str) -> bool:
    """Kill the processes that inherited this worker's variables. Returns whether there were any."""
    mark = os.fsencode(f"{FOLDER_VARIABLE}={folder}\0")
    found = False
    for _ in range(200):
        strays = _marked(mark)
        if not strays:
            break
        found = True
        for process in strays:
            with suppress(OSError):
                os.kill(process, signal.SIGKILL)
        time.sleep(0.005)
    return found


def _marked(mark: bytes) -> list[int]:
    processes = []
    for name in os.listdir("/proc") if sys.platform == "linux" else ():
        if name.isdigit():
            with suppress(OSError), open(f"/proc/{name}/environ", "rb") as file:
                if mark in file.read():
                    processes.append(int(name))
    return processes
