"""Finds the first operation of a graph that a backend gets wrong.

    python examples/first_wrong_operation.py BACKEND SPEC

Each operation runs alone, on the values that `ref` gives its inputs.
"""

import sys
from collections.abc import Iterator

from msgspec.structs import replace

from nncts import api


def single_operations(case: api.Case) -> Iterator[api.Case]:
    graph = case.model.main
    values = api.trace(case.model, [given.value for given in case.inputs])
    for operation in graph.operations:
        builder = api.ModelBuilder(case.model)
        builder.operands, builder.operations, builder.inputs, builder.outputs = [], [], [], []
        places, inputs, expected = {}, [], []
        for index in dict.fromkeys(operation.inputs + operation.outputs):
            places[index] = place = api.OperandIndex(len(places))
            builder.operands.append(graph.operands[index])
            value = values[index]
            if value is None or graph.operands[index].role is api.Role.CONSTANT:
                continue
            if index in operation.outputs:
                builder.output(place, shape=value.shape)
                expected.append(replace(builder.operands[place], data=value.tobytes()))
            else:
                builder.change(place, role=api.Role.INPUT, shape=value.shape)
                builder.inputs.append(place)
                inputs.append(replace(builder.operands[place], data=value.tobytes()))
        read, written = (
            tuple(int(places[i]) for i in ends) for ends in (operation.inputs, operation.outputs)
        )
        builder.operations.append(api.Operation(operation.type, read, written))
        named = api.arguments(graph, operation)
        numbers = {k: v for k, v in named.items() if type(v) in (bool, int, float)}
        name = f"{operation.type} {numbers}"
        yield api.Case(name, builder.build(), tuple(inputs), tuple(expected))


def main(backend_name: str, spec: str) -> None:
    backend = api.start(backend_name)
    for case in api.load(spec):
        if not case.expect_failure:
            parts = single_operations(case)
            wrong = next((p.name for p in parts if api.run(p, backend).outcome.failed), "none")
            print(f"{case.name}: {wrong}")
    backend.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
