"""Times nncts on model files, and `reduce` beside Polygraphy, and prints a Markdown table.

python -m benchmarks.models [SHARED] [--repeats N]
"""

import argparse
import os
import shutil
import statistics
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import onnx

from benchmarks import fused_fault
from benchmarks.timing import COMPILE_ONLY, NNCTS, Command, Row, Timer, minilm, print_table

POLYGRAPHY = [sys.executable, "-c", "import sys, polygraphy.tools as t; sys.exit(t.main())"]


def reduce_rows(timer: Timer, model: Path, repeats: int) -> Iterator[Row]:
    os.environ["PYTHONPATH"] = os.pathsep.join([*sys.path, str(Path(__file__).parents[1])])
    ours: Command = [NNCTS, "reduce", model, "--shape", "x=1,3,48,160", "--out", "bug"]
    sanitize: Command = [
        *(*POLYGRAPHY, "surgeon", "sanitize", str(model), "-o", "folded.onnx", "--fold-constants"),
        *("--override-input-shapes", "x:[1,3,48,160]"),
    ]
    theirs: Command = [
        *(*POLYGRAPHY, "debug", "reduce", "folded.onnx", "-o", "reduced.onnx", "--mode=bisect"),
        *("--check", sys.executable, fused_fault.__file__),
    ]
    turns = []
    for _ in range(repeats):
        shutil.rmtree(timer.scratch / "bug", ignore_errors=True)
        (timer.scratch / "polygraphy_debug_replay.json").unlink(missing_ok=True)
        commands = [*ours, "--backend", "benchmarks.fused_backend:Faulty"], sanitize, theirs
        turns.append([timer.seconds(command, 1) for command in commands])
    nncts, prepared, reduced = map(statistics.median, zip(*turns, strict=True))
    for work, seconds, path in (
        ("`nncts reduce` of PP-OCR", nncts, "bug/model.onnx"),
        ("Polygraphy's `debug reduce` of it", reduced, "reduced.onnx"),
    ):
        nodes = " and ".join(node.op_type for node in onnx.load(timer.scratch / path).graph.node)
        yield work, "", f"{seconds:.1f} s, to {nodes}"
    yield "Polygraphy's `surgeon sanitize` before that", "", f"{prepared:.1f} s"
    yield "Polygraphy's `debug reduce` alone, against nncts", "3 times", f"{reduced / nncts:.1f}"


def layered(path: Path, layers: int) -> Path:
    """Residual blocks of a product, a bias and an activation."""
    random, nodes, weights = np.random.default_rng(0), [], []
    for n in range(layers):
        for name, shape in (f"w{n}", (128, 128)), (f"b{n}", (128,)):
            values = random.normal(0, 0.02, shape).astype(np.float32)
            weights.append(onnx.numpy_helper.from_array(values, name))
        nodes.append(f"m{n} = MatMul(x{n}, w{n}) a{n} = Add(m{n}, b{n}) t{n} = Tanh(a{n})")
        nodes.append(f"x{n + 1} = Add(x{n}, t{n})")
    signature = f"(float[32, 128] x0) => (float[32, 128] x{layers})"
    header = '<ir_version: 9, opset_import: ["": 17]>'
    model = onnx.parser.parse_model(f"{header} g {signature} {{ {' '.join(nodes)} }}")
    model.graph.initializer.extend(weights)
    onnx.save(model, path)
    return path


def run_rows(timer: Timer, aosp: Path) -> Iterator[Row]:
    def run(model: str | Path) -> Command:
        return [NNCTS, "run", model, "--backend", "onnxruntime"]

    b = timer.seconds([sys.executable, "-c", COMPILE_ONLY, aosp])
    seconds = timer.seconds(run(minilm()))
    yield "float32 MiniLM on `onnxruntime`", "5 B", f"{seconds:.1f} s, {seconds / b:.1f} B"
    yield "all its processes together", "1,024 MiB", f"{timer.mebibytes(run(minilm()))[1]:.0f} MiB"
    few, many = (timer.seconds(run(layered(timer.scratch / "m.onnx", n)), 1) for n in (100, 1000))
    yield "1,000 layers against 100", "11 times", f"{many / few:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    shared, repeats = arguments.shared.resolve(), arguments.repeats
    print_table(
        lambda timer: chain(
            reduce_rows(timer, shared / "models/ppocr4_rec.onnx", repeats),
            run_rows(timer, shared / "corpus/aosp"),
        ),
        repeats,
    )


if __name__ == "__main__":
    main()
