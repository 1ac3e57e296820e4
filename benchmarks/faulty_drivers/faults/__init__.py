"""Every fault, by name."""

from benchmarks.faulty_drivers.fault import Fault
from benchmarks.faulty_drivers.faults import (
    caches,
    edge_cases,
    elementwise,
    fusions,
    images,
    memory,
    movement,
    precision,
    products,
    reductions,
    rewrites,
    sequences,
)

_KERNELS = elementwise, products, images, reductions, movement, sequences, edge_cases
FAULTS = {
    found.name: found
    for family in (*_KERNELS, fusions, rewrites, memory, caches, precision)
    for found in vars(family).values()
    if isinstance(found, Fault)
}
