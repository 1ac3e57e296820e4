"""The bundled suite under pytest: `pytest examples/test_with_pytest.py -k softmax`."""

from collections.abc import Iterator
from typing import Any

import pytest

from nncts import api


@pytest.fixture(scope="module")
def backend() -> Iterator[api.Backend[Any]]:
    started = api.start("ref")
    yield started
    started.close()


@pytest.mark.parametrize("case", api.load(), ids=lambda case: case.name)
def test_conformance(case: api.Case, backend: api.Backend[Any]) -> None:
    observed = api.run(case, backend)
    if observed.outcome is api.Outcome.UNSUPPORTED:
        pytest.skip(observed.message)
    assert observed.outcome is api.Outcome.PASS, observed.message
