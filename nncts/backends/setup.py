"""A backend with everything that it takes to run it."""

from typing import Annotated

from msgspec import Meta, Struct

from nncts.compare.tolerances import Preset, Rule

JobCount = Annotated[int, Meta(ge=1, le=1024)]
Seconds = Annotated[float, Meta(gt=0, le=1e6)]
Messages = tuple[str, ...]


class Setup(Struct, frozen=True):
    backend: str
    """A built-in name, an entry point's name, or `package.module:Class`."""
    options: dict[str, str] = {}
    env: dict[str, str] = {}
    plugins: tuple[str, ...] = ()
    """Modules that declare vendors' operations."""
    timeout: Seconds | None = None
    jobs: JobCount | None = None
    tolerance: Preset | None = None
    tolerances: tuple[Rule, ...] = ()
    half_precision: bool = False
    """The device has no float32, so each float32 model is sent and judged as a relaxed one."""
    unsupported: Messages = ()
    """Parts of the driver's messages by which it declines a model. `*` stands for any text."""
    rejected: Messages = ()
    """Likewise, those by which it calls a model invalid."""
    recover: str = ""
    """A command that brings the board back after a fault of the rig."""
    log: str = ""
    """A command that prints the board's log, to attach to a failure."""

    @property
    def modules(self) -> list[str]:
        """Those of the user's that it names, which may lie in the working folder."""
        targets = [self.backend] * (":" in self.backend) + list(self.plugins)
        if self.backend.lower() in ("onnx", "tflite"):
            targets += filter(None, map(self.options.get, ("module", "function")))
        return [target.partition(":")[0] for target in targets]
