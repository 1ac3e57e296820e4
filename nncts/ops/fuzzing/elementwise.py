"""Hints for `kernels.elementwise`."""

from nncts.ops.hints import Call


def cast(call: Call) -> None:
    """Other formats leave a float that an integer type cannot hold undefined."""
    if call.beyond_standard and call.type.is_float:
        call.between("input", 0, 120)
