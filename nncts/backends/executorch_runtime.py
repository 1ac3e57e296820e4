"""Takes an exported program through ExecuTorch: partitioned, serialized, loaded and run."""

import operator
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

import torch
import yaml

with warnings.catch_warnings(action="ignore"):  # Its Python runtime calls itself experimental.
    # The runtime comes first, so that the quantized kernels register with it.
    from executorch.extension.pybindings import portable_lib  # isort: skip
    import executorch.kernels.quantized  # noqa: F401
    from executorch import exir
    from executorch.exir.backend.partitioner import Partitioner
    from executorch.exir.lowered_backend_module import get_lowered_backend_modules

from nncts.backends.base import Inputs, Prepared
from nncts.backends.buffers import pass_on_changes, unwritten
from nncts.backends.catalog import import_plugin
from nncts.backends.executorch_refusals import classify, without_listings
from nncts.backends.litert_log import printed_by
from nncts.backends.packages import installed
from nncts.backends.runtime_program import RuntimeProgram
from nncts.convert.torch.tensors import array_of, to_tensor
from nncts.convert.torch.writer import TESTS
from nncts.errors import BackendUnavailable, Rejected, Unsupported, did_you_mean
from nncts.graph.info import BackendInfo
from nncts.graph.model import Array

PARTITIONERS = {
    "none": "",
    "xnnpack": "executorch.backends.xnnpack.partition.xnnpack_partitioner:XnnpackPartitioner",
}


class Runtime:
    def __init__(self, name: str, keywords: Mapping[str, str]) -> None:
        self._name = name.lower() if name.lower() in PARTITIONERS else name
        self._make = _partitioners(PARTITIONERS.get(self._name, name), keywords)
        self._delegates = bool(self._make())
        portable_lib._unsafe_reset_threadpool(1)

    def describe(self) -> BackendInfo:
        return BackendInfo(
            f"{installed('executorch') or 'executorch'}, with PyTorch {torch.__version__}",
            f"the partitioner {self._name}" if self._delegates else "portable kernels",
            tuple(sorted(portable_lib._get_registered_backend_names())),
        )

    def try_out(self, exported: Any) -> None:
        """A partitioner may fail on any one model, but its delegate must be in the runtime."""
        missing = ""
        with suppress(Exception):
            edge = self._partition(exported)
            missing = _missing_delegate(edge.exported_program().graph_module)
            _emit(edge)
        if missing:
            hint = "build it in, or have the backend `command` run .pt2 files"
            raise BackendUnavailable(missing, hint)

    def _partition(self, exported: Any) -> Any:
        with _without_notices():
            return exir.to_edge_transform_and_lower(exported, partitioner=self._make())

    def prepare(self, program: RuntimeProgram, exported: Any, tested: frozenset[str]) -> Prepared:
        try:
            edge = self._partition(exported)
            if self._delegates:
                _require_delegated(edge.exported_program().graph_module, tested, self._name)
            if not _owns_outputs(emitted := _emit(edge)):
                # An output is an input itself, and the runtime would give it a new, empty buffer.
                emitted = _emit(self._partition(exported), copies_inputs=True)
            content = bytes(emitted.buffer)
        except Unsupported:
            raise
        except Exception as error:
            raise classify(_with_causes(error)) from None
        return _Method(program, content, self._delegates)


def _partitioners(target: str, keywords: Mapping[str, str]) -> Callable[[], list[Any]]:
    """What gives new ones for each model, since a partitioner may keep state."""
    if not target:
        if keywords:
            raise BackendUnavailable(f'"partitioner.{next(iter(keywords))}" needs a partitioner')
        return list
    module, _, attribute = target.partition(":")
    if not attribute:
        hint = did_you_mean(target, PARTITIONERS) or "use none, xnnpack or package.module:callable"
        raise BackendUnavailable(f'no partitioner is named "{target}"', hint)
    if not callable(factory := getattr(import_plugin(module), attribute, None)):
        raise BackendUnavailable(f'"{module}" has no class or function named "{attribute}"')

    def make() -> list[Any]:
        made = factory(**{key: yaml.safe_load(value) for key, value in keywords.items()})
        listed = list(made) if isinstance(made, list | tuple) else [made]
        if not listed or not all(isinstance(each, Partitioner) for each in listed):
            raise BackendUnavailable(f'"{target}" gave {made!r}, but must give a Partitioner')
        return listed

    return make


def _calls(module: Any) -> Iterator[Any]:
    """The calls of operators in a graph and its branches, but not those within delegates."""
    plumbing = operator.getitem, torch.ops.higher_order.executorch_call_delegate
    for each in module.modules():
        if isinstance(each, torch.fx.GraphModule):
            calls = [node for node in each.graph.nodes if node.op == "call_function"]
            yield from (node for node in calls if node.target not in plumbing)


def _tests(node: Any) -> str | None:
    """None for a call that one of ExecuTorch's passes added."""
    tests: str | None = (node.meta.get("custom") or {}).get(TESTS)
    return tests


def _missing_delegate(module: Any) -> str:
    for delegate in get_lowered_backend_modules(module):
        if not portable_lib._is_available(delegate.backend_id):
            return f'the Python runtime of ExecuTorch lacks the delegate "{delegate.backend_id}"'
    return ""


def _require_delegated(module: Any, tested: frozenset[str], partitioner: str) -> None:
    """What a delegate does not take runs on portable kernels, without a word."""
    # A call of unknown origin may be a part of the operation.
    if left := [node for node in _calls(module) if _tests(node) != ""]:
        names = ", ".join(sorted({node.target.__name__.split(".")[-2:][0] for node in left}))
        raise Unsupported(f"{partitioner} leaves {names} to the portable kernels")
    if missing := _missing_delegate(module):
        raise Unsupported(missing)
    taken = {
        _tests(node)
        for delegate in get_lowered_backend_modules(module)
        for node in _calls(delegate.original_module.graph_module)
    }
    if not taken or (None not in taken and not tested <= taken):
        raise Unsupported(f"ExecuTorch removes the operation before {partitioner} sees it")


def _emit(edge: Any, copies_inputs: bool = False) -> Any:
    """Unless it copies them, the program reads the caller's own inputs, and a change shows."""
    planning = exir.passes.MemoryPlanningPass(alloc_graph_input=copies_inputs)
    with _without_notices():
        return edge.to_executorch(exir.ExecutorchBackendConfig(memory_planning_pass=planning))


def _owns_outputs(emitted: Any) -> bool:
    (plan,) = emitted.executorch_program.execution_plan
    return all(plan.values[index].val.allocation_info for index in plan.outputs)


def _without_notices() -> AbstractContextManager[None]:
    """PyTorch's notices of deprecation to ExecuTorch would stand in each failure's log."""
    return warnings.catch_warnings(action="ignore", category=FutureWarning)


def _with_causes(error: BaseException) -> str:
    """ExecuTorch's passes wrap what went wrong in an error that only names the pass."""
    cause = f": {_with_causes(error.__cause__)}" if error.__cause__ else ""
    return f"{type(error).__name__}: {without_listings(str(error))}{cause}"


class _Method(Prepared):
    """The runtime's exceptions hold only a code, so a step that fails is repeated for its log."""

    def __init__(self, program: RuntimeProgram, content: bytes, delegates: bool) -> None:
        self._program, self._content, self._delegates = program, content, delegates
        self.rewrites = program.converted.rewrites
        try:
            self._method = self._load()
        except RuntimeError as error:
            raise classify(f"{printed_by(self._load)} {error}") from None

    def _load(self) -> Any:
        loaded = portable_lib._load_program_from_buffer(
            self._content, program_verification=portable_lib.Verification.InternalConsistency
        )
        return loaded.load_method("forward")

    def execute(self, inputs: Inputs, loop_timeout: float) -> list[Array]:
        self._program.decline_timed_loop(loop_timeout, "ExecuTorch")
        feed = self._program.converted.feed(inputs)
        try:
            return _run(self._method, feed)
        except RuntimeError as error:
            printed = printed_by(lambda: _run(self._load(), feed))
            refusal = classify(f"{printed} {error}", running=True)
        if self._delegates and isinstance(refusal, Rejected) and "CALL_DELEGATE" not in printed:
            raise Unsupported(f"a portable kernel refuses the model, not the delegate: {refusal}")
        raise refusal


def _run(method: Any, feed: Sequence[Array]) -> list[Array]:
    tensors, meta = [to_tensor(values) for values in feed], method.method_meta()
    for place, output in enumerate(method.get_outputs(clone_outputs=False)):
        # Any other output is a constant.
        if meta.output_tensor_meta(place).is_memory_planned():
            buffer = array_of(output)
            buffer[...] = unwritten(buffer.dtype, buffer.shape)
    method.set_inputs(tensors)
    method.execute()
    for values, tensor in zip(feed, tensors, strict=True):
        pass_on_changes(values, array_of(tensor))
    return [array_of(output) for output in method.get_outputs()]
