"""Tells one nncts from another. Every release must answer `identity` in the same form."""

import nncts
from nncts.cache import first_source_digest, source_digest


def identity() -> tuple[str, str, str]:
    """The version, and the source's digest when this was first called and now.

    A Dask worker outlives a run, and keeps the modules that it has imported.
    """
    return nncts.__version__, first_source_digest(), source_digest()
