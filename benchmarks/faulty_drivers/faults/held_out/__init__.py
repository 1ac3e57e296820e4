"""Faults written from public reports alone, without a look at the specs or the fuzzer."""

from benchmarks.faulty_drivers.faults.held_out import kernels, optimizers, precision, state

FAMILIES = kernels, optimizers, state, precision
