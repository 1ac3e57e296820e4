"""IREE on the CPU (`pip install iree-base-compiler iree-base-runtime`)."""

from iree import compiler, runtime
from iree.compiler.tools.import_onnx import __main__ as importer


def load(path):
    importer.main(importer.parse_arguments([path, "-o", f"{path}.mlir"]))
    code = compiler.compile_file(f"{path}.mlir", target_backends=["llvm-cpu"])
    main = runtime.load_vm_flatbuffer(code, driver="local-sync").main
    return lambda inputs: main(*inputs)
