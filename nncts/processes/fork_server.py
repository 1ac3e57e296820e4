"""A fork server, from inside. `forks.py` starts it and talks to it.

A request is a scratch folder's path and four descriptors: a child's standard streams, and a
socket on which the server tells the child's pid and then its exit status.
"""

import contextlib
import gc
import os
import select
import signal
import socket
import struct
import sys

from nncts.processes import die_with_parent

SERVING = "serve"
"""The argument that makes a process a server."""
NUMBER = struct.Struct("<q")
_LONGEST_REQUEST = 8192


def become_child() -> None:
    """Returns only in a process that is to do the work. In a server, that is each of its children.

    When a server's client goes, even by SIGKILL, the server ends its children with their process
    groups, removes their scratch folders, and exits.
    """
    scratch_folders: list[bytes] = []
    if sys.argv[1:] == [SERVING] and not _Server().serve(scratch_folders):
        if scratch_folders:
            import shutil

            for folder in scratch_folders:
                shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)
    die_with_parent()


class _Server:
    def __init__(self) -> None:
        self._control = socket.socket(fileno=os.dup(0))
        self._signals, self._signal_writer = socket.socketpair()
        self._news: dict[int, int] = {}
        """Each living child's socket, by its pid."""

    def serve(self, scratch_folders: list[bytes]) -> bool:
        """True in a new child; False in the server, once its client has gone."""
        die_with_parent(False)  # It must clear up. The call also spares each child a lookup.
        self._signal_writer.setblocking(False)
        signal.set_wakeup_fd(self._signal_writer.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        while True:
            ready, _, _ = select.select([self._control, self._signals], [], [])
            if self._signals in ready:
                self._signals.recv(4096)
                self._reap(os.WNOHANG)
            if self._control in ready:
                request, streams, _, _ = socket.recv_fds(self._control, _LONGEST_REQUEST, 4)
                if not streams:
                    break
                scratch_folders += filter(None, [request[1:]])
                if self._fork(streams[:3], news=streams[3]):
                    return True
        for pid in self._news:
            _kill_group(pid)
        self._reap(0)
        return False

    def _fork(self, standard_streams: list[int], news: int) -> bool:
        gc.freeze()  # Or a child's collections would copy the pages of all that it inherits.
        pid = os.fork()
        with contextlib.suppress(OSError):  # In both, so that neither has to wait for the other.
            os.setpgid(pid, pid)
        self._news[pid] = news
        for standard, stream in enumerate(standard_streams):
            if pid == 0:
                os.dup2(stream, standard)
            os.close(stream)
        if pid == 0:
            self._leave()
        else:
            _tell(news, pid)
        return pid == 0

    def _leave(self) -> None:
        """A child must keep no way to the client, or to another child."""
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for own in self._control, self._signals, self._signal_writer:
            own.close()
        for news in self._news.values():
            os.close(news)

    def _reap(self, flags: int) -> None:
        for pid in list(self._news):
            ended, status = os.waitpid(pid, flags)
            if ended:
                _kill_group(pid)  # What it started could keep its pipes open.
                news = self._news.pop(pid)
                _tell(news, os.waitstatus_to_exitcode(status))
                os.close(news)


def _tell(news: int, number: int) -> None:
    with contextlib.suppress(OSError):  # The client may have gone.
        os.write(news, NUMBER.pack(number))


def _kill_group(pid: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
