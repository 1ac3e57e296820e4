"""Every fault, by name."""

from benchmarks.faulty_drivers.fault import Fault
from benchmarks.faulty_drivers.faults import (
    elementwise,
    images,
    movement,
    products,
    reductions,
    sequences,
)

FAULTS = {
    found.name: found
    for family in (elementwise, products, images, reductions, movement, sequences)
    for found in vars(family).values()
    if isinstance(found, Fault)
}
