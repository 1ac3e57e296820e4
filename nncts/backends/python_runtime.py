"""A runtime that a function of the user's loads models into: what `onnx` and `tflite` share."""

import inspect
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from nncts.backends import packages
from nncts.backends.base import Inputs, Prepared
from nncts.backends.buffers import require_raw_size
from nncts.backends.catalog import import_plugin
from nncts.backends.python_refusals import classify
from nncts.backends.runtime_options import choice, under
from nncts.backends.runtime_program import RuntimeProgram
from nncts.errors import AdapterFault, BackendUnavailable, ConfirmedFailure, did_you_mean
from nncts.graph.info import BackendInfo
from nncts.graph.model import Array, Operand

OPTIONS = {
    "function": "module:name of a function that takes a model, and gives a function that runs it",
    "model": "what that function takes: the model's bytes (the default), or the path of its file",
    "outputs": "arrays (the default); signless, if an integer's type does not tell its sign; "
    "or raw, for bare bytes",
    "argument.*": "a keyword argument for that function, as a string",
}
_NO_RUNTIMES = {"nncts", "numpy", *sys.stdlib_module_names}


def find(option: str, target: str) -> Any:
    """What `module` or `module:name` stands for."""
    module, _, name = target.partition(":")
    if module.endswith(".py") or not all(map(str.isidentifier, module.split("."))):
        raise BackendUnavailable(
            f'the option "{option}" is "{target}", but needs the name of a module',
            "write folder.file:name for what folder/file.py defines, under the working folder",
        )
    found = imported = import_plugin(module)
    for part in name.split(".") if name else ():
        if not hasattr(found, part):
            where = getattr(imported, "__file__", None) or module
            raise BackendUnavailable(f'{where} has no "{name}"', did_you_mean(part, dir(found)))
        found = getattr(found, part)
    return found


def require_callable(name: str, function: Any, *arguments: str, **keywords: str) -> None:
    """One error for the run, in the place of one for each case."""
    call = f"{name}({', '.join([*arguments, *(f'{key}=...' for key in keywords)])})"
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        raise BackendUnavailable(f"cannot call {call}: {error}") from None
    except ValueError:
        pass  # A native function may not tell its signature.


class PythonRuntime:
    """`load` takes a model, and gives a function from a list of inputs to the outputs."""

    def __init__(
        self, target: str, load: Callable[[Any], Any], options: Mapping[str, str], format: str
    ) -> None:
        self._target, self._load = target, load
        self._module = sys.modules[target.partition(":")[0]]
        # A backend with ONNX's interface is the runtime itself, and so its slips are the driver's.
        self._own_module = self._module.__name__ if "function" in options else ""
        takes_path = choice(options, "model", ("bytes", "path")) == "path"
        self._file_name = f"model.{format}" if takes_path else ""
        self._read = _READERS[choice(options, "outputs", tuple(_READERS))]

    @classmethod
    def of_function(cls, options: Mapping[str, str], format: str) -> "PythonRuntime":
        if ":" not in (target := options.get("function", "")):
            raise BackendUnavailable(
                'the option "function" must name a module and a function in it',
                "such as -o function=my_runtime:load, for load() in my_runtime.py",
            )
        function, keywords = find("function", target), under(options, "argument")
        if "device" in options:
            keywords["device"] = options["device"]
        require_callable(target, function, "model", **keywords)
        return cls(target, lambda model: function(model, **keywords), options, format)

    def describe(self, device: str) -> BackendInfo:
        """The module's own package; or else those that it imports, of which one is the runtime."""
        own = self._module.__name__.partition(".")[0]
        sources = [
            value.__name__ if inspect.ismodule(value) else value.__module__ or ""
            for value in list(vars(self._module).values())
            if inspect.ismodule(value) or inspect.isclass(value) or inspect.isfunction(value)
        ]
        imported = {source.partition(".")[0] for source in sources} - _NO_RUNTIMES - {own, ""}
        versions = _version(own) or ", ".join(filter(None, map(_version, sorted(imported))))
        return BackendInfo(f"{self._target} ({versions})" if versions else self._target, device)

    def prepare(
        self, program: RuntimeProgram, output_names: Sequence[str], node_names: Collection[str] = ()
    ) -> Prepared:
        model = program.model
        names = [*node_names, *(o.name for o in model.main.operands)] if model.native else []

        @contextmanager
        def calling() -> Iterator[None]:
            try:
                yield
            except Exception as error:
                raise classify(error, self._own_module, names) from None

        with ExitStack() as cleanup:
            given: bytes | str = program.converted.content
            if self._file_name:
                # A folder of its own, so that a compiler can put its files beside the model.
                folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="nncts-"))
                Path(given := f"{folder}/{self._file_name}").write_bytes(program.converted.content)
            with calling():
                run = self._load(given)
            if not callable(run):
                found = type(run).__name__
                raise AdapterFault(f"{self._target} gave a {found}, which cannot run the model")

            def outputs(inputs: list[Array]) -> list[Array]:
                with calling():
                    found = _listed(run(inputs), output_names)
                operands = [model.main.operands[index] for index in model.main.outputs]
                for position, (values, operand) in enumerate(zip(found, operands, strict=False)):
                    found[position] = self._read(values, operand)
                return found

            return _Loaded(program, outputs, cleanup.pop_all())


class _Loaded(Prepared):
    def __init__(
        self, program: RuntimeProgram, run: Callable[[list[Array]], list[Array]], files: ExitStack
    ) -> None:
        self._program, self._run, self._files = program, run, files
        self.rewrites = program.converted.rewrites

    def execute(self, inputs: Inputs, loop_timeout: float) -> list[Array]:
        self._program.decline_timed_loop(loop_timeout, "a runtime that is called this way")
        converted = self._program.converted
        return converted.collect(self._run(converted.feed(inputs)))

    def close(self) -> None:
        del self._run  # The runtime frees the model, and lets go of its file.
        self._files.close()


def _version(module: str) -> str:
    imported = sys.modules.get(module)
    if isinstance(stated := getattr(imported, "__version__", None), str):
        return f"{module} {stated}"
    # A lone file of the user's is in no package, and the search for one is slow.
    return packages.installed(module) if hasattr(imported, "__path__") else ""


def _listed(returned: Any, names: Sequence[str]) -> list[Any]:
    """Only the container changes. Count, types and shapes are for the comparison to judge."""
    if isinstance(returned, Mapping):
        if set(returned) != set(names):
            raise ConfirmedFailure(f"the outputs are named {list(returned)}, and not {list(names)}")
        returned = [returned[name] for name in names]
    outputs = returned if isinstance(returned, list | tuple | Iterator) else [returned]
    # A framework's tensor has a type of its own. A list of numbers has none, and stays wrong.
    return [np.asanyarray(each) if hasattr(each, "__array__") else each for each in outputs]


def _with_sign(values: Any, operand: Operand) -> Any:
    declared = np.dtype(operand.type.dtype)
    if isinstance(values, np.ndarray) and {values.dtype.kind, declared.kind} == {"i", "u"}:
        return values.view(f"{declared.kind}{values.itemsize}")
    return values


def _from_bytes(values: Any, operand: Operand) -> Any:
    if not isinstance(values, bytes | bytearray | memoryview | np.ndarray):
        return values
    stored = values.tobytes() if isinstance(values, np.ndarray) else bytes(values)
    require_raw_size(f'the output "{operand.name}"', len(stored), operand)
    return np.frombuffer(stored, operand.type.dtype).reshape(operand.shape)


_READERS: dict[str, Callable[[Any, Operand], Any]] = {
    "arrays": lambda values, operand: values,
    "signless": _with_sign,
    "raw": _from_bytes,
}
