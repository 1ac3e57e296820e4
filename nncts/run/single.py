"""Runs one case in a worker, for commands that want to see the outputs."""

import tempfile
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from nncts.graph import npy
from nncts.graph.case import Case, unpack
from nncts.graph.info import BackendInfo, PackedCase
from nncts.graph.model import Array, Graph, Model, Operand, Operation
from nncts.graph.types import F32, OperandType, Role
from nncts.ops.summary import pack
from nncts.results.records import Observation, Outcome
from nncts.run.messages import Job, Launch
from nncts.run.worker import Worker


def run_one(launch: Launch, case: PackedCase) -> tuple[Observation, list[Array]]:
    with tempfile.TemporaryDirectory() as folder:
        _, observed = _run(replace(launch, dump=folder, dumps_passes=True), case)
        outputs = []
        for path in Path(folder).glob("*.npz"):
            with np.load(path) as arrays:
                outputs = [arrays[key] for key in arrays if key.startswith("actual_")]
        if outputs:
            types = [operand.type for operand in unpack(case).expected]
            outputs[: len(types)] = map(npy.restored, outputs, types)
        return observed, outputs


def try_an_add(launch: Launch) -> tuple[BackendInfo, Observation]:
    def tensor(name: str, role: Role, *values: float) -> Operand:
        return Operand(name, F32, (1, 3), role, data=np.array(values, np.float32).tobytes())

    inputs = tensor("a", Role.INPUT, 1, 2.5, -3), tensor("b", Role.INPUT, 10, 20, 30)
    total = tensor("sum", Role.OUTPUT, 11, 22.5, 27)
    none = Operand("activation", OperandType.INT32, (), Role.CONSTANT, data=bytes(4))
    operands = (*(replace(operand, data=None) for operand in (*inputs, total)), none)
    graph = Graph(operands, (Operation("ADD", (0, 1, 3), (2,)),), (0, 1), (2,))
    # Relaxed, since some devices have no float32.
    return _run(launch, pack(Case("add", Model(graph, relaxed=True), inputs, (total,))))


def _run(launch: Launch, case: PackedCase) -> tuple[BackendInfo, Observation]:
    with Worker(launch) as worker:
        ready = worker.start()
        ((_, observed),) = worker.run([Job("", 0, case)])
        observed = observed or Observation(Outcome.NEVER_RUN)
        return ready.driver, observed if observed.outcome.failed else worker.close() or observed
