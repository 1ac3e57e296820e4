"""The memory that an execution's inputs and outputs lie in.

Android copies plain buffers, so what a driver leaves unwritten, overruns or changes shows only in
shared memory.
"""

import ctypes
import mmap
import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache

import numpy as np

from nncts.backends.nnapi_library import Library
from nncts.errors import ConfirmedFailure
from nncts.graph.model import Array

GUARD_BYTES = 64
"""The least gap on each side of a buffer, and the alignment of each."""
_NAME = "nncts"


@cache
def android_library() -> ctypes.CDLL | None:
    """None anywhere but on Android."""
    try:
        return ctypes.CDLL("libandroid.so")
    except OSError:
        return None


class Buffer:
    """A part of a pool, between guards."""

    def __init__(self, pool: Array, start: int, size: int, fill: int) -> None:
        self.offset, self.fill = start + GUARD_BYTES, fill
        self.bytes = pool[self.offset : self.offset + size]
        self._before = pool[start : self.offset]
        self._after = pool[self.offset + size : start + _span(size)]
        pool[start : start + _span(size)] = fill

    def check_guards(self, name: str) -> None:
        for guard, where in (self._after, "past the end"), (self._before, "before the start"):
            if (guard != self.fill).any():
                raise ConfirmedFailure(f"the driver wrote {where} of {name}")


class MemoryPool:
    """Prefilled buffers, side by side."""

    def __init__(
        self, library: Library, sizes: Sequence[int], fills: Sequence[int], cleanup: ExitStack
    ) -> None:
        self._library = library
        total = sum(map(_span, sizes))
        self._handle = None
        if _shares_memory(library) and total:
            pool, self._handle = _shared(library, total, cleanup)
        else:
            pool = np.empty(total, np.uint8)
        self.buffers: list[Buffer] = []
        start = 0
        for size, fill in zip(sizes, fills, strict=True):
            self.buffers.append(Buffer(pool, start, size, fill))
            start += _span(size)

    def bind(self, function: str, execution: int, position: int, type: object) -> None:
        """Gives a buffer to `Execution_setInput` or `Execution_setOutput`."""
        buffer = self.buffers[position]
        place: tuple[object, ...] = (buffer.bytes.ctypes.data,)
        if self._handle:
            function, place = function + "FromMemory", (self._handle, buffer.offset)
        self._library.call(function, execution, position, type, *place, buffer.bytes.size)


def _shares_memory(library: Library) -> bool:
    """Off Android, a library without devices computes in place, and may share only in name."""
    return library.has_memory and (library.has_devices or android_library() is not None)


def _span(size: int) -> int:
    return GUARD_BYTES + size + -size % GUARD_BYTES + GUARD_BYTES


def _shared(library: Library, size: int, cleanup: ExitStack) -> tuple[Array, int]:
    try:
        descriptor = _new_file(size, cleanup)
        pool = np.frombuffer(mmap.mmap(descriptor, size), np.uint8)
    except OSError as error:
        raise ConfirmedFailure(f"cannot make {size} bytes of shared memory: {error}") from None
    # Writable even for inputs, so that a write is seen and does not kill the driver.
    access = mmap.PROT_READ | mmap.PROT_WRITE
    handle = library.get(ctypes.c_void_p, "Memory_createFromFd", size, access, descriptor, 0)
    cleanup.callback(library.result, "Memory_free", handle)
    return pool, handle


def _new_file(size: int, cleanup: ExitStack) -> int:
    # The runtime takes any file that can be mapped; on Android, this is the kind that it makes.
    android = android_library()
    descriptor: int = (
        android.ASharedMemory_create(_NAME.encode(), ctypes.c_size_t(size))
        if android
        else os.memfd_create(_NAME)
    )
    if descriptor < 0:
        raise OSError("ASharedMemory_create failed")
    cleanup.callback(os.close, descriptor)
    if not android:
        os.ftruncate(descriptor, size)
    return descriptor
