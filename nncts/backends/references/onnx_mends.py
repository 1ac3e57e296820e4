"""Operators in the place of those that `onnx.reference` gets wrong, lacks, or is too slow at.

The evaluator finds each by the name of its class, and passes attributes by keyword.
"""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
from onnx.reference.op_run import OpRun
from onnx.reference.ops import load_op, op_loop

from nncts.graph.model import Array

_erf = np.frompyfunc(math.erf, 1, 1)


class _Mended(OpRun):
    op_domain = ""

    @property
    def opset(self) -> int:
        return int(self.run_params["opsets"][""])

    def latest(self, *inputs: Any) -> Any:
        """What the reference's operator of the latest opset gives."""
        if self.has_linked_attribute:
            raise NotImplementedError
        return load_op("", self.onnx_node.op_type)(self.onnx_node, self.run_params).run(*inputs)


class BatchNormalization(_Mended):
    """Before opset 14, the reference takes a `momentum` as the sign of training."""

    def _run(
        self, x: Array, *statistics: Array, epsilon: float, training_mode: int, **_: Any
    ) -> Any:
        if len(self.onnx_node.output) > 1 or training_mode:
            return self.latest(x, *statistics)
        shape = (-1, *[1] * (x.ndim - 2))
        scale, bias, mean, variance = (values.reshape(shape) for values in statistics)
        return (((x - mean) / np.sqrt(variance + epsilon) * scale + bias).astype(x.dtype),)


class DequantizeLinear(_Mended):
    """The reference lacks it before opset 19."""

    def _run(self, *inputs: Array, **_: Any) -> Any:
        return self.latest(*inputs)


class QuantizeLinear(_Mended):
    """In float16, the reference's quotient overflows instead of saturating."""

    def _run(self, x: Array, scale: Array, *zero_point: Array, **given: Any) -> Any:
        if x.itemsize < 4 and not given.get("precision"):
            x, scale = x.astype(np.float32), scale.astype(np.float32)
        return self.latest(x, scale, *zero_point)


class Erf(_Mended):
    """The reference's rounds to float32."""

    def _run(self, x: Array) -> Any:
        return (np.asarray(_erf(x), np.float64).astype(x.dtype),)


class Loop(op_loop.Loop):
    """The reference takes a condition that is left out as false, and joins the rounds of a scan
    output along its first axis, not a new one."""

    op_domain = ""

    def _run(self, *arguments: Any, **given: Any) -> Any:
        rounds, go, *carried = arguments
        inputs = rounds, np.array(True) if go is None else go, *carried
        run_body = self.__dict__["_run_body"]
        last: list[Any] = []

        def watched(*arguments: Any, **keywords: Any) -> Any:
            last[:] = run_body(*arguments, **keywords)
            return list(last)

        self._run_body = watched
        try:
            results = super()._run(*inputs, **given)  # type: ignore[no-untyped-call]
        finally:
            self._run_body = run_body
        scanned = zip(results[self.N :], last[1 + self.N :], strict=False)
        return (*results[: self.N], *(every.reshape(-1, *one.shape) for every, one in scanned))


class _AlongAxis(_Mended):
    """Before opset 13 these join all axes from `axis` on, which the reference does not."""

    def _run(self, x: Array, axis: int) -> Any:
        if self.opset < 13 and not self.onnx_node.attribute:
            axis = 1  # The evaluator passes the default of the latest opset.
        if not x.size:
            return (x,)
        rows = x.reshape(*x.shape[:axis], -1) if self.opset < 13 else x
        result = self.compute(rows, -1 if self.opset < 13 else axis)
        return (result.astype(x.dtype).reshape(x.shape),)

    def compute(self, x: Array, axis: int) -> Array:
        raise NotImplementedError


class LogSoftmax(_AlongAxis):
    def compute(self, x: Array, axis: int) -> Array:
        shifted = x - x.max(axis, keepdims=True)
        return np.asarray(shifted - np.log(np.exp(shifted).sum(axis, keepdims=True)))


class Softmax(LogSoftmax):
    def compute(self, x: Array, axis: int) -> Array:
        return np.exp(super().compute(x, axis))


class Hardmax(_AlongAxis):
    def compute(self, x: Array, axis: int) -> Array:
        result = np.zeros_like(x)
        np.put_along_axis(result, x.argmax(axis, keepdims=True), 1, axis)
        return result


def _taps(
    kernel: Sequence[int], strides: Sequence[int], dilations: Sequence[int], counts: Sequence[int]
) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Each tap of a window, with the slice of the padded image that it visits."""
    for tap in np.ndindex(*kernel):
        axes = zip(tap, strides, dilations, counts, strict=True)
        yield tap, (..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, s, d, n in axes))


def _split(totals: Array, auto_pad: str) -> Array:
    """Rows of padding before and after."""
    less = totals // 2
    return np.array([less, totals - less] if auto_pad == "SAME_UPPER" else [totals - less, less])


def _pool(x: Array, combine: np.ufunc, fill: float, beyond: float, **given: Any) -> Array:
    """`fill` stands in the padding, and `beyond` where only `ceil_mode` takes a window."""
    kernel, sizes = np.array(given["kernel_shape"]), np.array(x.shape[2:])
    strides, dilations = (np.array(given[k] or [1] * len(kernel)) for k in ("strides", "dilations"))
    extent = (kernel - 1) * dilations + 1
    pads = np.reshape(given["pads"] or [0] * 2 * len(kernel), (2, -1))
    if given["auto_pad"].startswith("SAME"):
        pads = _split(np.maximum(extent - 1 - (sizes - 1) % strides, 0), given["auto_pad"])
    room = sizes + pads.sum(0) - extent
    counts = room // strides + 1
    if given["ceil_mode"] and given["auto_pad"] == "NOTSET":
        counts = np.minimum(-(-room // strides) + 1, -(-(sizes + pads[0]) // strides))
    if (counts < 1).any():
        raise ValueError(f"a window of {extent.tolist()} does not fit an image of {sizes.tolist()}")
    spare = np.maximum((counts - 1) * strides - room, 0)
    padded = np.pad(x, [(0, 0), (0, 0), *pads.T], constant_values=fill)
    padded = np.pad(padded, [(0, 0), (0, 0), *((0, n) for n in spare)], constant_values=beyond)
    visits = _taps(given["kernel_shape"], strides.tolist(), dilations.tolist(), counts.tolist())
    return np.asarray(reduce(combine, (padded[where] for _, where in visits)))


class MaxPool(_Mended):
    def _run(self, x: Array, **attributes: Any) -> Any:
        if len(self.onnx_node.output) > 1:  # The reference's indices can lack the channel's offset.
            raise NotImplementedError
        least = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf
        return (_pool(x, np.maximum, least, least, **attributes),)


class AveragePool(_Mended):
    def _run(self, x: Array, count_include_pad: int, **attributes: Any) -> Any:
        ones = np.ones((1, 1, *x.shape[2:]))
        counts = _pool(ones, np.add, count_include_pad, 0, **attributes)
        return ((_pool(x, np.add, 0, 0, **attributes) / counts).astype(x.dtype),)


class ConvTranspose(_Mended):
    def _run(self, x: Array, w: Array, bias: Array | None = None, **given: Any) -> Any:
        kernel, sizes, groups = np.array(w.shape[2:]), np.array(x.shape[2:]), given["group"]
        strides, dilations = (given[k] or [1] * len(kernel) for k in ("strides", "dilations"))
        full = (sizes - 1) * strides + (kernel - 1) * dilations + 1 + (given["output_padding"] or 0)
        pads = np.reshape(given["pads"] or [0] * 2 * len(kernel), (2, -1))
        if given["output_shape"] or given["auto_pad"].startswith("SAME"):
            wanted = np.array(given["output_shape"] or sizes * strides)[-len(kernel) :]
            pads = _split(np.maximum(full - wanted, 0), given["auto_pad"])
            full = np.maximum(full, wanted)
        result: Any = np.zeros((len(x), groups * w.shape[1], *full), x.dtype)
        image = x.reshape(len(x), groups, x.shape[1] // groups, -1)
        for tap, where in _taps(w.shape[2:], strides, dilations, x.shape[2:]):
            weights = w[(slice(None),) * 2 + tap].reshape(groups, -1, w.shape[1]).swapaxes(1, 2)
            result[where] += (weights @ image).reshape(len(x), -1, *sizes)
        result = result[:, :, *map(slice, pads[0], full - pads[1])]
        return (result if bias is None else result + bias.reshape(-1, *[1] * len(kernel)),)


MENDS: list[type[OpRun]] = [
    AveragePool,
    BatchNormalization,
    ConvTranspose,
    DequantizeLinear,
    Erf,
    Hardmax,
    LogSoftmax,
    Loop,
    MaxPool,
    QuantizeLinear,
    Softmax,
]
