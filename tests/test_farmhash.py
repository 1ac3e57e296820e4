"""The hash of LSH_PROJECTION, against Google's own code in the package cityhash."""

import numpy as np
import pytest
from conftest import import_runtime
from hypothesis import given
from hypothesis import strategies as st

from nncts.ops.kernels.farmhash import fingerprints


@pytest.mark.parametrize(
    ("length", "wanted"),
    [
        (4, 0x82BFFD898958E540),
        (7, 0xA2E0BFF20DB0A6A1),
        (16, 0x0EFD25A0A34156D4),
        (32, 0x1A9D8199972CDF49),
        (64, 0xF58504BB53DECC4B),
        (65, 0xC6A3282C3E793DBE),
        (200, 0x074C7FCC26D66FB3),
    ],
)
def test_a_key_of_each_size(length, wanted):
    key = np.arange(length, dtype=np.uint8)
    assert fingerprints(key[:4].view("<u4"), key[None, 4:]).tolist() == [[wanted]]


@pytest.fixture(scope="module")
def farmhash():
    return import_runtime("farmhash")


@given(seed=st.integers(0, 2**32), first=st.integers(0, 15))
def test_any_keys(farmhash, seed, first):
    random = np.random.default_rng(seed)
    prefixes = random.integers(0, 2**32, 3, np.uint32)
    for length in range(first, 272, 16):
        rows = random.integers(0, 256, (2, length), np.uint8)
        keys = [[prefix.tobytes() + row.tobytes() for row in rows] for prefix in prefixes]
        wanted = [list(map(farmhash.Fingerprint64, each)) for each in keys]
        assert fingerprints(prefixes, rows).tolist() == wanted
