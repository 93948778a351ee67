"""A job object: Windows' way to cap a process tree's memory, and to end it as a whole."""

import ctypes
import struct
import sys
from collections.abc import Callable

_EXTENDED_LIMITS = 9
_KILL_ON_CLOSE, _LIMIT_JOB_MEMORY = 0x2000, 0x200
_SET_QUOTA_AND_TERMINATE = 0x101


def enclose(process_id: int, memory_bytes: int) -> Callable[[], object]:
    """Put a process in a job object, and return the function that ends its whole tree.

    The tree also ends if this process dies.
    """
    if sys.platform != "win32":
        return lambda: None
    kernel = ctypes.WinDLL("kernel32")
    kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = ctypes.c_void_p
    job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
    flags = _KILL_ON_CLOSE | _LIMIT_JOB_MEMORY
    # JOBOBJECT_EXTENDED_LIMIT_INFORMATION: basic limits, I/O counters, then four sizes.
    limits = struct.pack("qqINNINII6Q4N", 0, 0, flags, *[0] * 13, memory_bytes, 0, 0)
    kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, len(limits))
    process = ctypes.c_void_p(kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, process_id))
    kernel.AssignProcessToJobObject(job, process)
    kernel.CloseHandle(process)
    return lambda: kernel.CloseHandle(job)
