"""The module around a graph of ATen's operators, and its export."""

import io
from collections.abc import Callable
from typing import Any

import torch
from msgspec import Struct
from msgspec.structs import replace

from nncts.convert.converted import Converted, Written
from nncts.convert.lowering import Lowered
from nncts.convert.lowering.graph import Inexpressible
from nncts.convert.torch.table import ENTRIES
from nncts.convert.torch.tensors import to_tensor
from nncts.convert.torch.writer import TorchWriter
from nncts.errors import Unsupported


class TorchProgram(Struct, frozen=True):
    """A model that is not yet exported, since that takes many times as long as running it."""

    module: Any
    """A `torch.fx.GraphModule`, which gives a tuple of tensors."""
    examples: tuple[Any, ...]
    converted: Converted
    """Without content."""
    tested: frozenset[str]
    """The names of the operations under test."""

    def export(self) -> Any:
        """A `torch.export.ExportedProgram`."""
        try:
            return torch.export.export(self.module, self.examples, strict=False)
        except Exception as error:  # Tracing has no exception of its own.
            words = str(error).strip().partition("\n")[0]
            raise Unsupported(f"torch.export refuses the model: {words}") from None


def build(lowered: Lowered) -> tuple[TorchProgram, Callable[[], bool]]:
    g, main = TorchWriter(lowered, ENTRIES), lowered.main
    for symbol in main.inputs:
        g.add_input(symbol)
    g.write(main)
    g.graph.output(tuple([g.node(output) for output in main.outputs]))
    fed = [symbol for symbol in main.inputs if g.nodes[symbol].users]
    for symbol in set(main.inputs).difference(fed):
        g.graph.erase_node(g.nodes[symbol])
    if narrow := [symbol.type for symbol in fed if symbol.type.bits < 8]:
        raise Inexpressible(f"PyTorch has no type for an input of {narrow[0]}")
    program = TorchProgram(
        g.module(),
        tuple([to_tensor(symbol.values) for symbol in fed]),
        Converted.of(lowered, b"", fed, folded_to_constants=False),
        frozenset(g.tested),
    )
    # Export refuses any other fault before a runtime could see it.
    return program, lambda: g.breaks_rules and not g.ill_typed


def write(lowered: Lowered) -> Written:
    program, breaks_rules = build(lowered)
    torch.export.save(program.export(), file := io.BytesIO())
    return replace(program.converted, content=file.getvalue()), breaks_rules
