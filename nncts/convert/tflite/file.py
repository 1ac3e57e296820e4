"""A lowered model as a TFLite file."""

from functools import partial

from nncts.convert.converted import Converted, Written
from nncts.convert.lowering import Lowered, Symbol
from nncts.convert.outline import SHAPE_READERS
from nncts.convert.tflite.encode import encode
from nncts.convert.tflite.rules import breaks_rules
from nncts.convert.tflite.table import ENTRIES
from nncts.convert.tflite.writer import OperatorGraph, TFLiteWriter

_ON_STORED_VALUES = ("BITCAST", "CAST", "LSH_PROJECTION")


def _drop_idle_scalings(graph: OperatorGraph) -> None:
    """A delegate takes a tensor with a scale for real numbers, even in a CAST of its bytes."""
    as_stored: set[Symbol | None] = set()
    as_real: set[Symbol | None] = set()
    for operator in graph.operators:
        used = as_stored if operator.name in _ON_STORED_VALUES else as_real
        used.update(operator.inputs, operator.outputs)
    for symbol in filter(None, as_stored - as_real):
        symbol.scaling = None


def write(lowered: Lowered) -> Written:
    w = TFLiteWriter(lowered, ENTRIES)
    for graph in w.graphs:
        _drop_idle_scalings(graph)
    main = w.graphs[0]
    read = {symbol for operator in main.operators for symbol in operator.inputs}
    main.inputs = [each for each in main.inputs if each in read or each in main.outputs]
    varying = set(main.inputs)
    for operator in main.operators:
        if operator.name not in SHAPE_READERS and not varying.isdisjoint(operator.inputs):
            varying.update(operator.outputs)
            varying.update(w.variables.intersection(operator.inputs))
    content, outline = encode(w)
    on_constants = lowered.main.on_constants(varying)
    converted = Converted.of(lowered, content, main.inputs, on_constants, outline)
    return converted, partial(breaks_rules, w.graphs, w.variables)
