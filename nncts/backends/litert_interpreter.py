"""Runs models in LiteRT's interpreter: on its own kernels, XNNPACK, or a vendor's delegate."""

import struct
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Delegate, Interpreter, OpResolverType
from msgspec import Struct

from nncts.backends.base import Inputs, Prepared
from nncts.backends.buffers import marked_unwritten, pass_on_changes, unwritten
from nncts.backends.litert_cpu_check import CpuCheck
from nncts.backends.litert_log import RUNTIME_ERRORS
from nncts.backends.litert_refusals import classify, left_on_cpu
from nncts.backends.runtime_options import choice, under
from nncts.backends.runtime_program import RuntimeProgram
from nncts.convert.outline import SHAPE_READERS, GraphOutline
from nncts.errors import BackendUnavailable, Unsupported
from nncts.graph.info import BackendInfo
from nncts.graph.model import Array

_KERNELS = {
    "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "reference": OpResolverType.BUILTIN_REF,
    "xnnpack": OpResolverType.BUILTIN,
}
_OUTPUTS_FIELD = 8
"""Where a subgraph's table of fields has its outputs, by TFLite's schema."""


class _Partition(Struct, frozen=True):
    """A run of nodes that a delegate took: those between these inputs and these outputs."""

    inputs: set[int]
    outputs: set[int]


class _Delegate(Delegate):  # type: ignore[misc]
    _library = None
    """Its destructor reads this even if the library did not load."""


class Interpreters:
    def __init__(self, options: Mapping[str, str]) -> None:
        self._kernels = choice(options, "kernels", tuple(_KERNELS))
        self._library = options.get("delegate")
        self._delegates = _load_delegates(self._library, under(options, "delegate"))
        if self._delegates and self._kernels == "xnnpack":
            raise BackendUnavailable(
                "kernels=xnnpack cannot be combined with a delegate",
                "XNNPACK is a delegate itself; test one at a time",
            )
        self._delegated = bool(self._delegates) or self._kernels == "xnnpack"
        self._cpu_check = CpuCheck()

    def describe(self) -> BackendInfo:
        device = Path(self._library).name if self._library else f"{self._kernels} kernels"
        devices = dict.fromkeys([*(f"{name} kernels" for name in _KERNELS), device])
        return BackendInfo(device=device, devices=tuple(devices))

    def prepare(self, program: RuntimeProgram) -> Prepared:
        content, graphs = program.converted.content, program.converted.outline
        main = graphs[0]
        results = set(main.outputs)
        if not self._delegated:
            return _Loaded(self._load(content, graphs), program, False, results)
        if program.model.native:  # Such as weights, which a delegate unpacks only for their reader.
            program.decline_constants()
        program.decline_scaled_casts()
        self._cpu_check.decline_crashing(content)
        interpreter = self._load(content, graphs)
        partitions = _partitions(interpreter, main)
        claimed = _claimed_nodes(partitions, main)
        for number, node in enumerate(main.nodes):
            if node.tested and number not in claimed:
                raise left_on_cpu(node)
        results = results.union(*[partition.outputs for partition in partitions])
        on_cpu = [node for number, node in enumerate(main.nodes) if number not in claimed]
        between = results.union(*[node.outputs for node in on_cpu]).difference(main.outputs)
        if len(between) > 1:
            # One of these may pass its memory on to a result, with its values in it. Outputs keep
            # theirs; `experimental_preserve_all_tensors` would also split up the partitions.
            del interpreter
            kept = _with_outputs(content, [*main.outputs, *sorted(between)])
            interpreter = self._load(kept, graphs)
            if _claimed_nodes(_partitions(interpreter, main), main) != claimed:
                del interpreter
                interpreter = self._load(content, graphs)
        return _Loaded(interpreter, program, True, results)

    def _load(self, content: bytes, graphs: Sequence[GraphOutline]) -> Any:
        try:
            interpreter = Interpreter(
                model_content=content,
                experimental_delegates=self._delegates,
                experimental_op_resolver_type=_KERNELS[self._kernels],
            )
            interpreter.allocate_tensors()
        except RUNTIME_ERRORS as error:
            raise classify(str(error), graphs, self._delegated, loading=True) from None
        return interpreter

    def close(self) -> None:
        self._cpu_check.close()
        self._delegates = []


def _load_delegates(library: str | None, settings: Mapping[str, str]) -> list[Any]:
    if library is None:
        if settings:
            raise BackendUnavailable(
                f'the option "delegate.{min(settings)}" needs a delegate',
                "name its library with --backend-option delegate=PATH",
            )
        return []
    try:
        return [_Delegate(library, settings)]
    except (OSError, AttributeError, ValueError) as error:
        problem = str(error) or "it refused to start"
        raise BackendUnavailable(f'cannot load the delegate "{library}": {problem}') from None


def _partitions(interpreter: Any, main: GraphOutline) -> list[_Partition]:
    """LiteRT keeps the nodes that it replaced, and appends one for each run of them."""
    native = interpreter._interpreter

    def in_file(indices: Iterable[int]) -> set[int]:
        return {int(index) for index in indices if 0 <= index < len(main.types)}

    return [
        _Partition(in_file(native.NodeInputs(index)), in_file(native.NodeOutputs(index)))
        for index in range(len(main.nodes), native.NumNodes())
    ]


def _claimed_nodes(partitions: Iterable[_Partition], main: GraphOutline) -> set[int]:
    writers = {index: number for number, node in enumerate(main.nodes) for index in node.outputs}
    claimed = set()
    for partition in partitions:
        pending = list(partition.outputs)
        while pending:
            index = pending.pop()
            number = None if index in partition.inputs else writers.get(index)
            if number is not None and number not in claimed:
                claimed.add(number)
                pending += main.nodes[number].inputs
    return claimed


def _with_outputs(content: bytes, outputs: Sequence[int]) -> bytes:
    """The file with a new list of its main graph's outputs, appended so that nothing moves."""
    table = schema.Model.GetRootAs(content).Subgraphs(0)._tab
    field = table.Pos + table.Offset(_OUTPUTS_FIELD)
    changed = bytearray(content + bytes(-len(content) % 4))
    struct.pack_into("<I", changed, field, len(changed) - field)
    return bytes(changed + struct.pack(f"<I{len(outputs)}i", len(outputs), *outputs))


def _written_by_each_run(main: GraphOutline, delegated: bool) -> set[int]:
    """LiteRT's kernels may compute what depends on no input's values only once, as they prepare.

    They do so even for a node that a delegate then takes, and that result must not count.
    """
    changing = set(main.inputs)
    for node in main.nodes:
        reads_values = node.operator not in SHAPE_READERS
        if (reads_values and not changing.isdisjoint(node.inputs)) or (delegated and node.tested):
            changing.update(node.outputs)
    return changing.difference(main.inputs)


class _Loaded(Prepared):
    def __init__(
        self, interpreter: Any, program: RuntimeProgram, delegated: bool, results: Collection[int]
    ) -> None:
        self._interpreter = interpreter
        self._program = program
        self._main = program.converted.outline[0]
        self._delegated = delegated
        self._prefilled = _written_by_each_run(self._main, delegated).intersection(results)
        self.rewrites = program.converted.rewrites

    def execute(self, inputs: Inputs, loop_timeout: float) -> list[Array]:
        self._program.decline_timed_loop(loop_timeout, "LiteRT")
        converted = self._program.converted
        feed, outline = converted.feed(inputs), converted.outline

        def run() -> tuple[list[Array], bool]:
            """Also whether every result had its buffer beforehand."""
            try:
                filled = self._prefill()
                return self._run(feed), self._allocated() == filled
            except RUNTIME_ERRORS as error:
                raise classify(str(error), outline, self._delegated, loading=False) from None

        outputs, were_filled = run()
        if not were_filled:
            outputs = marked_unwritten(outputs, lambda: run()[0])
        return converted.collect(outputs)

    def _run(self, feed: Sequence[Array]) -> list[Array]:
        fed = [pair for pair in zip(self._main.inputs, feed, strict=True) if pair[1].size]
        for index, values in fed:
            self._write(index, values)
        self._interpreter.invoke()
        for index, values in fed:
            pass_on_changes(values, self._read(index))
        return [self._read(index) for index in self._main.outputs]

    def _allocated(self) -> dict[int, tuple[int, ...]]:
        """The shape of each result that has a buffer. Some get theirs only during the run."""
        shapes = {}
        for index in self._prefilled:
            with suppress(ValueError):
                shapes[index] = self._interpreter.tensor(index)().shape
        return shapes

    def _prefill(self) -> dict[int, tuple[int, ...]]:
        shapes = self._allocated()
        for index, shape in shapes.items():
            # A kernel may have replaced the declared type, and the case then fails by that.
            with suppress(ValueError, Unsupported):
                self._write(index, unwritten(np.dtype(self._main.types[index].dtype), shape))
        return shapes

    def _write(self, index: int, values: Array) -> None:
        """The Python wrapper takes 4-bit integers widened, and float8 as its bytes."""
        type = self._main.types[index]
        if type.bits < 4:
            raise Unsupported(f"LiteRT's Python wrapper cannot write {type.dtype}")
        if type.bits == 4 and type.limits:
            values = values.astype(np.int8 if type.limits[0] < 0 else np.uint8)
        elif type.bits == 8 and type.is_float:
            values = values.view(np.int8)
        self._interpreter.set_tensor(index, values)

    def _read(self, index: int) -> Array:
        try:
            values = np.asarray(self._interpreter.get_tensor(index))
        except ValueError:
            # The Python wrapper will not read an empty tensor that a kernel has allocated.
            details = self._interpreter._get_tensor_details(index, 0)
            if 0 not in details["shape"]:
                raise
            values = np.empty(details["shape"], details["dtype"])
        type = self._main.types[index]
        if values.dtype in (np.int8, np.uint8):
            if type.bits < 8:
                return values.astype(type.dtype)
            if type.bits == 8 and type.is_float:
                return values.view(type.dtype)
        return values

    def close(self) -> None:
        self._interpreter = None
