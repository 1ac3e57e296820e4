"""Has LiteRT's CPU kernels prepare a model in a process of their own.

LiteRT lets them do so before it asks a delegate, and their crash must not be blamed on that.
"""

import os
import subprocess
import sys
from contextlib import suppress
from typing import IO, cast

from ai_edge_litert.interpreter import Interpreter, OpResolverType

from nncts.backends.litert_log import RUNTIME_ERRORS
from nncts.errors import RigFault, Unsupported
from nncts.processes import describe_exit, python_command

_LENGTH_BYTES = 8
_ALIVE = b"."


class CpuCheck:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def decline_crashing(self, content: bytes) -> None:
        # An earlier model may have left the process in a bad state, so only a new one counts.
        if self._process is not None and self._survives(self._process, content):
            return
        self.close()
        self._process = process = subprocess.Popen(
            python_command(__name__, "serve"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        if not self._survives(process, content):
            status = process.wait()
            self.close()
            if status >= 0:
                raise RigFault(f"the check of LiteRT's CPU kernels ended: {describe_exit(status)}")
            raise Unsupported(
                f"a CPU kernel crashes before the delegate is asked: {describe_exit(status)}"
            )

    @staticmethod
    def _survives(process: subprocess.Popen[bytes], content: bytes) -> bool:
        requests, replies = cast("IO[bytes]", process.stdin), cast("IO[bytes]", process.stdout)
        with suppress(BrokenPipeError):
            requests.writelines([len(content).to_bytes(_LENGTH_BYTES), content])
            requests.flush()
        return replies.read(1) == _ALIVE

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None


def serve() -> None:
    """Prepare each model that arrives on standard input, until that closes."""
    requests, replies = sys.stdin.buffer, os.dup(1)
    os.dup2(2, 1)
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    while content := requests.read(int.from_bytes(requests.read(_LENGTH_BYTES))):
        with suppress(*RUNTIME_ERRORS):
            Interpreter(
                model_content=content, experimental_op_resolver_type=kernels
            ).allocate_tensors()
        os.write(replies, _ALIVE)
