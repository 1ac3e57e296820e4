"""Has the Linux kernel refuse this process every system call but a few."""

import ctypes
import errno
import os
import platform
import struct
import sys

# By machine: the kernel's name for its calling convention, and the column of `_ALLOWED` to use.
_MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
# None of these names a file, an address or another process.
_ALLOWED = {
    "read": (0, 63),
    "write": (1, 64),
    "close": (3, 57),
    "mmap": (9, 222),
    "munmap": (11, 215),
    "mremap": (25, 216),
    "brk": (12, 214),
    "futex": (202, 98),
    "clock_gettime": (228, 113),
    "clock_nanosleep": (230, 115),
    "getpid": (39, 172),
    "rt_sigreturn": (15, 139),
    "exit": (60, 93),
    "exit_group": (231, 94),
}
_SET_TIMER = (38, 103)
_LOAD_WORD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NUMBER_AT, _CONVENTION_AT = 0, 4
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EPERM
_SET_DUMPABLE, _SET_SECCOMP, _SET_NO_NEW_PRIVS = 4, 22, 38
_FILTER_MODE = 2


class Confinement:
    """Built once, before forking, so that each child only has to apply it."""

    def __init__(self, sets_timer: bool) -> None:
        """`sets_timer` is for simple specs, which cannot get at the call themselves."""
        machine = platform.machine()
        self._unsupported = ""
        if sys.platform != "linux" or machine not in _MACHINES or sys.maxsize < 2**32:
            self._unsupported = f"the sandbox needs 64-bit Linux on {' or '.join(_MACHINES)}"
            return
        convention, column = _MACHINES[machine]
        calls = [*_ALLOWED.values(), *[_SET_TIMER] * sets_timer]
        numbers = [by_machine[column] for by_machine in calls]
        # An instruction is (code, skip if true, skip if false, operand).
        program = [
            (_LOAD_WORD, 0, 0, _CONVENTION_AT),
            (_JUMP_IF_EQUAL, 0, len(numbers) + 1, convention),
            (_LOAD_WORD, 0, 0, _NUMBER_AT),
            *((_JUMP_IF_EQUAL, len(numbers) - i, 0, number) for i, number in enumerate(numbers)),
            (_RETURN, 0, 0, _REFUSE),
            (_RETURN, 0, 0, _ALLOW),
        ]
        self._code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *i) for i in program))
        header = struct.pack("HP", len(program), ctypes.addressof(self._code))
        self._header = ctypes.create_string_buffer(header)
        self._prctl = ctypes.CDLL(None, use_errno=True).prctl
        self._prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]

    def apply(self) -> str:
        """Confine this process for good. Returns why that failed, or an empty string."""
        if self._unsupported:
            return self._unsupported
        for option, first, second in (
            (_SET_DUMPABLE, 0, 0),  # A core dump would write a file, or start its handler.
            (_SET_NO_NEW_PRIVS, 1, 0),
            (_SET_SECCOMP, _FILTER_MODE, ctypes.addressof(self._header)),
        ):
            if self._prctl(option, first, second, 0, 0):
                return f"this kernel refuses a seccomp filter: {os.strerror(ctypes.get_errno())}"
        # Some emulators accept a filter and then ignore it.
        return "this system does not enforce seccomp filters" if os.access("/", os.F_OK) else ""
