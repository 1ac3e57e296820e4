"""The program of the process that reads model files, since a reference may crash on one."""

import contextlib
import faulthandler
import os
from typing import IO

import msgspec
from msgspec.structs import replace

from nncts.backends.references.chain import References
from nncts.errors import BackendUnavailable, UsageError
from nncts.models.inputs import InputError
from nncts.models.load import load
from nncts.models.request import Listing, LoadRequest
from nncts.processes import take_standard_streams
from nncts.processes.fork_server import become_child
from nncts.processes.streams import receive, send


def main() -> None:
    become_child()
    requests, replies = take_standard_streams()
    with contextlib.suppress(EOFError, BrokenPipeError):
        _serve(os.fdopen(requests, "rb"), os.fdopen(replies, "wb"))
    os._exit(0)


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    decoder, references = msgspec.msgpack.Decoder(LoadRequest), None
    while request := receive(requests, decoder):
        references = references or References(request.choices.reference)
        listing = _listing(request, references, replies)
        failed = references.has_failed or bool(request.deaths)
        send(replies, replace(listing, reference_failed=failed))


def _listing(request: LoadRequest, references: References, replies: IO[bytes]) -> Listing:
    def on_node(name: str) -> None:
        send(replies, name)
        if name:  # An endless Loop would otherwise hang the run.
            faulthandler.dump_traceback_later(request.seconds, exit=True)
        else:
            faulthandler.cancel_dump_traceback_later()

    try:
        return load(request, references, on_node)
    except UsageError as error:
        usage_error = isinstance(error, InputError | BackendUnavailable)
        return Listing(error=str(error), hint=error.hint, usage_error=usage_error)
    except OSError as error:
        return Listing(error=f"{error.filename or 'it'}: {error.strerror}")
    except MemoryError:
        return Listing(error="its values do not fit in memory")
    except Exception as error:  # A damaged file can break any assumption of the formats' libraries.
        return Listing(error=f"it is damaged, or beyond nncts: {type(error).__name__}: {error}")
