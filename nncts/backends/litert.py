"""LiteRT's interpreter: its own kernels, XNNPACK, or a vendor's delegate."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import ai_edge_litert
import numpy as np
from ai_edge_litert.interpreter import Delegate, Interpreter, OpResolverType
from msgspec import Struct

from nncts.backends.base import Backend, Inputs, Prepared
from nncts.backends.litert_refusals import classify, left_on_cpu
from nncts.convert.tflite.graph import Subgraph, Tensor
from nncts.convert.tflite.translate import Translation, translate
from nncts.errors import BackendUnavailable, Unsupported, did_you_mean
from nncts.graph.info import BackendInfo
from nncts.graph.model import Array, Model
from nncts.ops.interpreter import DEFAULT_LOOP_TIMEOUT

_KERNELS = {
    "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "reference": OpResolverType.BUILTIN_REF,
    "xnnpack": OpResolverType.BUILTIN,
}
_FLOAT16 = ("native", "float32")
_RUNTIME_ERRORS = (RuntimeError, ValueError)


class LiteRT(Backend[Translation]):
    known_options: ClassVar[Mapping[str, str]] = {
        "kernels": "optimized (the default), reference or xnnpack",
        "delegate": "the path of a delegate library to test",
        "delegate.*": "an option for that delegate",
        "float16": "native (the default), or float32 to compute float16 operations in float32",
    }

    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__(options)
        self._kernels = _choice(options, "kernels", tuple(_KERNELS))
        self._widens_float16 = _choice(options, "float16", _FLOAT16) == "float32"
        self._delegates = _load_delegates(options)
        if self._delegates and self._kernels == "xnnpack":
            raise BackendUnavailable(
                "kernels=xnnpack cannot be combined with a delegate",
                "XNNPACK is a delegate itself; test one at a time",
            )

    def describe(self) -> BackendInfo:
        device = f"{self._kernels} kernels"
        if self._delegates:
            device = Path(self.options["delegate"]).name
        devices = dict.fromkeys([*(f"{name} kernels" for name in _KERNELS), device])
        return BackendInfo(f"LiteRT {ai_edge_litert.__version__}", device, tuple(devices))

    def convert(self, model: Model, inputs: Inputs) -> Translation:
        return translate(model, inputs, self._widens_float16)

    def prepare(self, program: Translation) -> Prepared:
        delegated = bool(self._delegates) or self._kernels == "xnnpack"
        try:
            interpreter = Interpreter(
                model_content=program.converted.content,
                experimental_delegates=self._delegates,
                experimental_op_resolver_type=_KERNELS[self._kernels],
                # Or a buffer that the delegate never writes could hold another tensor's values.
                experimental_preserve_all_tensors=bool(self._delegates),
            )
            interpreter.allocate_tensors()
        except _RUNTIME_ERRORS as error:
            raise classify(str(error), program.subgraphs, delegated) from None
        main = program.subgraphs[0]
        results = set(main.outputs)
        if delegated:
            parts = _delegated_parts(interpreter, main)
            _require_delegated(parts, main)
            results = results.union(*[part.outputs for part in parts])
        prefilled = results & _written_by_each_run(main, delegated)
        return _Loaded(interpreter, program, delegated, prefilled)


def _choice(options: Mapping[str, str], key: str, choices: tuple[str, ...]) -> str:
    """The option's value, by default the first choice."""
    value = options.get(key, choices[0])
    if value not in choices:
        message = f'the option "{key}" is "{value}", but must be one of {", ".join(choices)}'
        raise BackendUnavailable(message, did_you_mean(value, choices))
    return value


def _load_delegates(options: Mapping[str, str]) -> list[Any]:
    prefix = "delegate."
    settings = {key[len(prefix) :]: options[key] for key in options if key.startswith(prefix)}
    if "delegate" not in options:
        if settings:
            raise BackendUnavailable(
                f'the option "{prefix}{min(settings)}" needs a delegate',
                "name its library with --backend-option delegate=PATH",
            )
        return []
    try:
        return [Delegate(options["delegate"], settings)]
    except (OSError, AttributeError, ValueError) as error:
        problem = str(error) or "it refused to start"
        raise BackendUnavailable(
            f'cannot load the delegate "{options["delegate"]}": {problem}'
        ) from None


class _Part(Struct, frozen=True):
    """A run of nodes that a delegate took: those between these inputs and these outputs."""

    inputs: set[Tensor]
    outputs: set[Tensor]


def _delegated_parts(interpreter: Any, main: Subgraph) -> list[_Part]:
    """LiteRT keeps the nodes that it replaced, and appends one for each run of them."""
    native = interpreter._interpreter
    tensors = list(main.number_tensors())

    def ours(indices: Iterable[int]) -> set[Tensor]:
        return {tensors[index] for index in indices if 0 <= index < len(tensors)}

    return [
        _Part(ours(native.NodeInputs(index)), ours(native.NodeOutputs(index)))
        for index in range(len(main.nodes), native.NumNodes())
    ]


def _require_delegated(parts: Iterable[_Part], main: Subgraph) -> None:
    """Raise Unsupported unless the delegate took every node of each operation under test."""
    writers = {tensor: node for node in main.nodes for tensor in node.outputs}
    claimed = set()
    for part in parts:
        pending: list[Tensor | None] = list(part.outputs)
        while pending:
            tensor = pending.pop()
            node = None if tensor is None or tensor in part.inputs else writers.get(tensor)
            if node is not None and node not in claimed:
                claimed.add(node)
                pending += node.inputs
    for node in main.nodes:
        if node.tested and node not in claimed:
            raise left_on_cpu(node)


def _written_by_each_run(main: Subgraph, delegated: bool) -> set[Tensor]:
    """LiteRT's kernels may compute what depends on no input's values only once, as they prepare.

    They do so even for a node that a delegate then takes, and that result must not count.
    """
    changing = set(main.inputs)
    for node in main.nodes:
        reads_input = node.name not in ("RANK", "SHAPE") and not changing.isdisjoint(node.inputs)
        if reads_input or (delegated and node.tested):
            changing.update(node.outputs)
    return changing


class _Loaded(Prepared):
    def __init__(
        self, interpreter: Any, program: Translation, delegated: bool, prefilled: set[Tensor]
    ) -> None:
        self._interpreter = interpreter
        self._program = program
        self._delegated = delegated
        self._prefilled = prefilled
        self.rewrites = program.converted.rewrites

    def execute(self, inputs: Inputs, loop_timeout: float) -> list[Array]:
        converted, subgraphs = self._program.converted, self._program.subgraphs
        if loop_timeout < DEFAULT_LOOP_TIMEOUT and any(
            node.name == "WHILE" for subgraph in subgraphs for node in subgraph.nodes
        ):
            raise Unsupported("LiteRT has no loop timeout")
        main, interpreter = subgraphs[0], self._interpreter
        indices = main.number_tensors()
        for tensor in self._prefilled:
            self._prefill(indices[tensor], tensor)
        try:
            for tensor, values in zip(main.inputs, converted.feed(inputs), strict=True):
                if values.size:
                    interpreter.set_tensor(indices[tensor], values)
            interpreter.invoke()
            return converted.collect([self._read(indices[tensor]) for tensor in main.outputs])
        except _RUNTIME_ERRORS as error:
            raise classify(str(error), subgraphs, self._delegated) from None

    def _prefill(self, index: int, tensor: Tensor) -> None:
        # A result whose shape is found during the run has no buffer yet.
        with suppress(ValueError):
            # Writing through this view would miss a tensor of rank 0, which comes as a copy.
            view = self._interpreter.tensor(index)()
            filler = np.full(view.nbytes, tensor.type.unwritten_byte, np.uint8)
            self._interpreter.set_tensor(index, filler.view(view.dtype).reshape(view.shape))

    def _read(self, index: int) -> Array:
        try:
            return np.asarray(self._interpreter.get_tensor(index))
        except ValueError:
            # The Python wrapper will not read an empty tensor that a kernel has allocated.
            details = self._interpreter._get_tensor_details(index, 0)
            if 0 not in details["shape"]:
                raise
            return np.empty(details["shape"], details["dtype"])

    def close(self) -> None:
        self._interpreter = None
