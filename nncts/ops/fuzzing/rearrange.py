"""Hints for `kernels.rearrange`."""

from nncts.ops.hints import Call, divisors


def depth_to_space(call: Call) -> None:
    call.size("C", multiple=call.number("block_size") ** 2)


def space_to_depth(call: Call) -> None:
    for dimension in "HW":
        call.size(dimension, multiple=call.number("block_size"))


def batch_to_space(call: Call) -> None:
    call.size("N", multiple=int(call.tensor("block_shape").data.prod()))


def space_to_batch(call: Call) -> None:
    paddings = []
    for dimension, block in zip("HW", call.tensor("block_shape").data.tolist(), strict=True):
        before = call.integer(f"{dimension}.before", 0, 3)
        after = -(before + call.size(dimension)) % block
        paddings.append([before, after + block * call.flag(f"{dimension}.spare_block")])
    call.set("paddings", paddings)


def shuffle(call: Call) -> None:
    # With one group, or one member in each, nothing moves.
    counts = divisors(call.shape("input")[call.number("axis")])
    call.require(
        len(counts) > 2 or not call.pick("shuffles", (False, True, True, True, True, True))
    )
    call.set("groups", call.pick("groups", counts + 3 * counts[1:-1]))
