"""The kernels for control flow, recurrent layers, lookups, sampling and sparse tensors."""

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.building import ints, omitted, one_op_model, output, run_op, tensor
from nncts.errors import InvalidModel, LoopTimeout
from nncts.graph.model import Graph, Operand, Operation
from nncts.graph.quantization import dequantize, quantize
from nncts.graph.types import B8, F32, I32, Q8, Q8_SIGNED, Q8_SYMM, Q16_SYMM, OperandType, Role
from nncts.ops.fixed_functions import fixed_logistic, fixed_tanh
from nncts.ops.fixed_point import Q15
from nncts.ops.interpreter import interpret

SEEDS = range(4)
TANH = 4


def outputs(count):
    return [output()] * count


def graph(input_types, constants, operations, results):
    """Operands are numbered: inputs, constants, results."""
    given = [Operand("in", type, (), Role.INPUT) for type in input_types]
    operands = (*given, *constants, *results)
    written = tuple(range(len(operands) - len(results), len(operands)))
    steps = tuple(Operation(*operation) for operation in operations)
    return Graph(operands, steps, tuple(range(len(given))), written)


def run_with_graphs(name, before, graphs, after, results, timeout=60):
    kind = OperandType.SUBGRAPH
    references = [Operand("graph", kind, (), Role.SUBGRAPH, subgraph=index) for index in (0, 1)]
    model = one_op_model(name, [*before, *references, *after], results)
    return interpret(replace(model, referenced=graphs), [], timeout)


def repeat_until(limit, step, results, timeout=60):
    """Appends 7 to a list while a counter, which is only state, is under a fixed limit."""
    types = [F32, I32, I32]
    condition = graph(types, [], [("LESS", (1, 2), (3,))], [output(B8, shape=[1])])
    constants = [tensor([7]), tensor(0, OperandType.INT32), ints([step])]
    operations = [("CONCATENATION", (0, 3, 4), (6,)), ("ADD", (1, 5, 4), (7,))]
    body = graph(types, constants, operations, [output(), output(I32)])
    initial = [tensor([1]), ints([0]), ints([limit])]
    return run_with_graphs("WHILE", [], (condition, body), initial, results, timeout)


@pytest.mark.parametrize("turns", [0, 3])
def test_a_loop_can_grow_its_output(turns):
    (grown,) = repeat_until(turns, 1, outputs(1))
    assert grown.tolist() == [1] + [7] * turns


def test_an_endless_loop_times_out():
    with pytest.raises(LoopTimeout):
        repeat_until(1, 0, outputs(1), timeout=0.001)


@pytest.mark.parametrize(
    ("results", "message"),
    [
        (
            [output(I32)],
            r'"body_graph" has TENSOR_FLOAT32 \[\] as output 0, but needs TENSOR_INT32',
        ),
        ([output(), output(I32), output(I32)], '"body_graph" has 2 outputs, but needs 3'),
    ],
)
def test_a_loop_body_must_fit_the_outputs(results, message):
    with pytest.raises(InvalidModel, match=message):
        repeat_until(1, 1, results)


def test_the_branch_not_taken_must_fit_too():
    graphs = tuple(graph([type], [], [("NEG", (0,), (1,))], [output(type)]) for type in (F32, I32))
    with pytest.raises(InvalidModel, match='IF: "else_graph" has TENSOR_INT32'):
        run_with_graphs("IF", [tensor([True], B8)], graphs, [tensor([1])], outputs(1))


def draw(rng, *shapes):
    """Random tensors, and an omitted one for each None."""
    return [omitted() if s is None else tensor(rng.uniform(-0.9, 0.9, s)) for s in shapes]


def random_cell(rng, features=3, coupled=False, peephole=True, projection=True, norm=True):
    """The weights, states and normalization weights of a cell of 4 units, for 2 batches."""
    width = 5 if projection else 4

    def gates(shape, count=4):
        return [None if coupled else shape] + [shape] * (count - 1)

    shapes = gates((4, features)) + gates((4, width)) + gates(4 if peephole else None, 3) + gates(4)
    shapes += [(width, 4), width] if projection else [None, None]
    return draw(rng, *shapes), draw(rng, (2, width), (2, 4)), draw(rng, *gates(4 if norm else None))


def sequence_lstm(sequence, cell, time_major=True):
    weights, states, norms = cell
    arguments = [tensor(sequence), *weights, *states, TANH, 0.0, 0.0, time_major, *norms]
    return run_op("UNIDIRECTIONAL_SEQUENCE_LSTM", arguments, outputs(3))


@pytest.mark.parametrize("options", list(np.ndindex(2, 2, 2, 2)))
def test_an_lstm_sequence_is_repeated_single_steps(options):
    rng = np.random.default_rng(options)
    weights, states, norms = cell = random_cell(rng, 3, *options)
    sequence = rng.normal(size=(2, 6, 3))
    results, _, last_cell_state = sequence_lstm(sequence, cell, time_major=False)
    for time in range(6):
        arguments = [tensor(sequence[:, time]), *weights, *states, TANH, 0.0, 0.0, *norms]
        _, output_state, cell_state, result = run_op("LSTM", arguments, outputs(4))
        np.testing.assert_allclose(results[:, time], result, atol=1e-4)
        states = [tensor(output_state), tensor(cell_state)]
    np.testing.assert_allclose(last_cell_state, cell_state, atol=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_parallel_linking_runs_two_lstms_in_opposite_directions(seed):
    rng = np.random.default_rng(seed)
    fw, bw = random_cell(rng), random_cell(rng, features=7, coupled=True, projection=False)
    sequence, aux = rng.normal(size=(6, 2, 3)), rng.normal(size=(6, 2, 7))
    arguments = [tensor(sequence), *fw[0], *bw[0], *fw[1], *bw[1], tensor(aux), *[omitted()] * 8]
    arguments += [TANH, 0.0, 0.0, True, True, *fw[2], *bw[2]]
    merged, *states = run_op("BIDIRECTIONAL_SEQUENCE_LSTM", arguments, outputs(5))
    forward, backward = sequence_lstm(sequence, fw), sequence_lstm(aux[::-1], bw)
    np.testing.assert_allclose(merged, np.dstack([forward[0], backward[0][::-1]]), atol=1e-4)
    np.testing.assert_allclose(np.hstack(states), np.hstack(forward[1:] + backward[1:]), atol=1e-4)


@pytest.mark.parametrize(
    ("position", "message"),
    [
        (0, '"input_to_input_weights" is omitted, but "recurrent_to_input_weights" is not'),
        (1, '"input_to_forget_weights" is omitted, but is required'),
        (10, '"cell_to_output_weights" is omitted, but "cell_to_forget_weights" is not'),
        (11, '"input_gate_bias" is omitted, but "forget_gate_bias" is not'),
        (15, '"projection_weights" is omitted, but "projection_bias" is not'),
    ],
)
def test_lstm_operands_are_omitted_in_groups(position, message):
    cell = random_cell(np.random.default_rng(0))
    cell[0][position] = omitted()
    with pytest.raises(InvalidModel, match=message):
        sequence_lstm(np.ones((1, 2, 3)), cell)


def test_a_state_of_the_wrong_batch_size_does_not_broadcast():
    with pytest.raises(InvalidModel, match='"output_state" needs a row for each batch'):
        sequence_lstm(np.ones((2, 1, 3)), random_cell(np.random.default_rng(0)))


def test_merged_directions_have_one_sequence_output():
    layer = draw(np.random.default_rng(0), (4, 3), (4, 4), 4, (2, 4))
    arguments = [tensor(np.ones((1, 2, 3))), *layer, *layer, *[omitted()] * 3, 0, True, True]
    with pytest.raises(InvalidModel, match='"merge_outputs" is true, so there must be 1 or 3'):
        run_op("BIDIRECTIONAL_SEQUENCE_RNN", arguments, outputs(2))


@pytest.mark.parametrize("seed", SEEDS)
def test_an_rnn_sequence_is_repeated_single_steps(seed):
    sequence, *layer, state = draw(
        np.random.default_rng(seed), (5, 2, 3), (4, 3), (4, 4), 4, (2, 4)
    )
    arguments = [sequence, *layer, state, TANH, 1]
    (results,) = run_op("UNIDIRECTIONAL_SEQUENCE_RNN", arguments, outputs(1))
    for step, result in zip(sequence.value, results, strict=True):
        state = tensor(run_op("RNN", [tensor(step), *layer, state, TANH], outputs(2))[0])
        np.testing.assert_allclose(result, state.value, atol=1e-5)


def stored(operand, type, scale, zero_point=0):
    if operand.role is Role.OMITTED:
        return omitted(type)
    return tensor(quantize(operand.value, output(type, scale, zero_point)), type, scale, zero_point)


@pytest.mark.parametrize("options", list(np.ndindex(2, 2, 2)))
def test_a_quantized_lstm_is_near_the_float_one(options):
    rng = np.random.default_rng(options)
    weights, states, norms = random_cell(rng, 3, *options, norm=False)
    (step,) = draw(rng, (2, 3))
    arguments = [step, *weights, *states, TANH, 0.7, 0.0, *norms]
    _, _, real_cell_state, real_output = run_op("LSTM", arguments, outputs(4))

    unit = 2.0**-7
    kinds = [(Q8_SIGNED, unit, 5), *[(Q8_SYMM, unit)] * 8, *[(Q16_SYMM, 2**-15)] * 3]
    kinds += [(I32, unit**2)] * 4 + [(Q8_SYMM, unit), (I32, unit**2)]
    output_kind, cell_kind = (Q8_SIGNED, 2 * unit, -3), (Q16_SYMM, 2**-11)
    kinds += [output_kind, cell_kind] + [cell_kind] * 4
    operands = [step, *weights, *states, *norms]
    arguments = [stored(operand, *kind) for operand, kind in zip(operands, kinds, strict=True)]
    arguments += [0.7, 0.0, *[2.0**-12] * 4, *((9, unit) if options[2] else (-3, 2 * unit))]
    results = [output(*output_kind), output(*cell_kind), output(*output_kind)]
    _, cell_state, result = run_op("QUANTIZED_LSTM", arguments, results)
    np.testing.assert_allclose(dequantize(cell_state, results[1]), real_cell_state, atol=0.02)
    np.testing.assert_allclose(dequantize(result, results[2]), real_output, atol=0.03)


@pytest.mark.parametrize("integer_bits", range(7))
def test_16_bit_functions_are_near_the_real_ones(integer_bits):
    values = np.arange(-(2**15), 2**15, 7)
    real = values / 2 ** (15 - integer_bits)
    tanh = fixed_tanh(Q15, values, integer_bits) / 2**15
    np.testing.assert_allclose(tanh, np.tanh(real), atol=5e-4)
    logistic = fixed_logistic(Q15, values, integer_bits) / 2**15
    np.testing.assert_allclose(logistic, 1 / (1 + np.exp(-real)), atol=5e-4)


@pytest.mark.parametrize("index", [-1, 2])
def test_an_embedding_index_does_not_wrap(index):
    with pytest.raises(InvalidModel, match=f'"lookups" holds {index}, but "values" has 2 rows'):
        run_op("EMBEDDING_LOOKUP", [ints([index]), tensor([[1], [2]])], outputs(1))


def test_a_hashtable_misses_on_every_side_of_its_keys():
    arguments = [ints([-9, 0, 5, 9]), ints([-1, 5]), tensor([[1], [2]])]
    found, hits = run_op("HASHTABLE_LOOKUP", arguments, [output(), output(Q8, 1.0)])
    assert (found.ravel().tolist(), hits.tolist()) == ([0, 0, 2, 0], [0, 0, 1, 0])


def test_a_multinomial_follows_its_logits_and_its_seeds():
    def sample(*seeds):
        logits = tensor([[0, -np.inf, np.log(3)]])
        return run_op("RANDOM_MULTINOMIAL", [logits, 4000, ints(seeds)], [output(I32)])[0].ravel()

    counts = np.bincount(sample(-1, 2))
    assert counts[1] == 0
    np.testing.assert_allclose(counts / 4000, [0.25, 0, 0.75], atol=0.03)
    assert sample(1, 2).tolist() == sample(1, 2).tolist() != sample(2, 1).tolist()


def densify(values, segments, indices):
    """A 4 x 3 matrix, by compressed columns of blocks that are 2 high."""
    layout = [ints([1, 0, 2]), ints([0]), ints([0, 1, 0]), ints([3, 2, 2])]
    levels = [ints([]), ints([]), ints(segments), ints(indices), omitted(I32), omitted(I32)]
    return run_op("DENSIFY", [tensor(values, Q8, 1, 9), *layout, *levels], [output(Q8, 1, 9)])[0]


def test_densify_fills_with_the_zero_point():
    dense = densify([1, 2, 3, 4], [0, 1, 1, 2], [1, 0])
    assert dense.tolist() == [[9, 9, 3], [9, 9, 4], [1, 9, 9], [2, 9, 9]]


@pytest.mark.parametrize(
    ("segments", "indices", "message"),
    [
        ([0, 1, 2], [1, 0], '"levels" needs a segment for each parent entry'),
        ([0, 2, 1, 2], [1, 0], '"levels" needs segments that rise'),
        ([0, 1, 1, 2], [-1, 0], '"levels" holds an index outside its dimension'),
        ([0, 1, 1, 1], [1], '"input" needs a value for each entry'),
    ],
)
def test_bad_sparse_indices_are_rejected(segments, indices, message):
    with pytest.raises(InvalidModel, match=message):
        densify([1, 2, 3, 4], segments, indices)
