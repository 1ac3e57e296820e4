"""Hints for `kernels.joining`."""

from collections.abc import Callable, Sequence

from nncts.ops.hints import Call

_MOST_PARTS = 8


def concatenate(call: Call) -> None:
    first, *others = call.members("inputs")
    shape, axis = call.shape(first), call.number("axis")
    for name in others:
        if not call.is_given(name):
            call.set_shape(name, (*shape[:axis], call.size(name), *shape[axis + 1 :]))


def pack(call: Call) -> None:
    if call.takes("count"):
        call.set("count", len(call.members("inputs")))


def split(counts: Callable[[int], Sequence[int]], call: Call) -> None:
    """`counts` gives the numbers of parts that an axis of some size can make."""
    size = call.shape("input")[call.number("axis")]
    count = call.pick("count", [count for count in counts(size) if count <= _MOST_PARTS])
    call.set("count", count)
    call.set_outputs(count)
    if call.takes("sizes"):
        call.set("sizes", [1] * (count - 1) + [call.pick("rest", (size - count + 1, -1))])
