"""Results that no backend produced, for tests of grouping and of reports."""

from nncts.compare.mismatch import Element, Excerpt, Mismatch
from nncts.graph.info import CaseInfo
from nncts.ops import registry
from nncts.results.records import Conditions, Mode, Observation, Outcome, Result, Run, SpecRecord
from nncts.results.store import save_run

PASS = Observation(Outcome.PASS)
UNSUPPORTED = Observation(Outcome.UNSUPPORTED, "no such kernel")
ABORT = Observation(Outcome.CRASH, "killed by SIGABRT")
OPERATIONS = (
    *("ADD", "MUL", "EQUAL", "LESS", "GREATER", "CONV_2D", "MAX_POOL_2D", "SOFTMAX"),
    *("GATHER", "TILE", "PAD", "RELU"),
)
TYPES = "float32", "float16", "quant8_asymm", "quant8_asymm_signed", "int32"
VARIATIONS = (), ("nchw",), ("all_inputs_as_internal",), ("nchw", "all_inputs_as_internal")


def wrong(explanation="", message="1 of 256 elements are wrong"):
    excerpt = Excerpt(0, (1.5,) * 256, (*[1.5] * 255, "nan"), (*[0.0] * 255, 1e30))
    worst = (Element((3, 15, 3), 1.5, "nan", 1e-5),)
    mismatch = Mismatch("values", message, 0, (4, 16, 4), 1, "exact", worst, excerpt, explanation)
    return Observation(Outcome.MISMATCH, message, error=1e30, mismatches=(mismatch,))


def result(name, observed, operations=("ADD",), type="float32", variations=(), **more):
    known = registry.operations()
    families = tuple(known[op].family if op in known else "" for op in operations)
    case = CaseInfo(name, 1, "0123456789", operations, type, (type,), variations, families=families)
    return Result("spec.mod.py", more.pop("position", 0), case, observed, **more)


def suite(observe, modes=(Mode.PLAIN,)):
    """Every operation in every type and variation. `observe` returns nothing for a pass."""
    kinds = [(o, t, v, m) for o in OPERATIONS for t in TYPES for v in VARIATIONS for m in modes]
    return [
        result(
            "_".join([op.lower(), type, *variations]),
            observe(op=op, type=type, variations=variations, mode=mode) or PASS,
            (op,),
            type,
            variations,
            mode=mode,
            position=position,
        )
        for position, (op, type, variations, mode) in enumerate(kinds)
    ]


def stored(path, results, backend="driver", spec_path="spec.mod.py", **more):
    specs = {"spec.mod.py": SpecRecord(spec_path, "spec.mod.py")}
    conditions = Conditions("0", backend, rerun_arguments=("--backend", backend))
    save_run(Run(conditions=conditions, specs=specs, results=results, **more), path)
    return path
