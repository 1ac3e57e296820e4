"""Decompositions of the activations and other functions that NNAPI lacks."""

from nncts.convert.lowering.decompositions import Results, require_float32
from nncts.convert.lowering.graph import Symbol
from nncts.convert.lowering.rewriter import Rewriter, decomposes


@decomposes("SILU")
def silu(r: Rewriter, outputs: Results, input: Symbol, alpha: float) -> None:
    require_float32(input)
    gate = r.unary("LOGISTIC", input if alpha == 1 else r.binary("MUL", input, alpha))
    r.binary("MUL", input, gate, outputs[0])


@decomposes("SOFTPLUS")
def softplus(r: Rewriter, outputs: Results, input: Symbol) -> None:
    """As max(x, 0) + log(1 + exp(-|x|)), since exp(x) would overflow."""
    require_float32(input)
    small = r.unary("EXP", r.unary("NEG", r.unary("ABS", input)))
    r.binary("ADD", r.unary("RELU", input), r.unary("LOG", r.binary("ADD", small, 1)), outputs[0])


@decomposes("HARD_SIGMOID")
def hard_sigmoid(r: Rewriter, outputs: Results, input: Symbol, alpha: float, beta: float) -> None:
    require_float32(input)
    line = r.binary("ADD", r.binary("MUL", input, alpha), beta)
    r.unary("CLAMP", line, outputs[0], min=0, max=1)


@decomposes("MOD")
def truncated_remainder(r: Rewriter, outputs: Results, a: Symbol, b: Symbol, fmod: bool) -> None:
    """For a target whose remainder always has the divisor's sign."""
    if not a.type.is_float:
        r.binary("SUB", a, r.binary("MUL", r.binary("DIV", a, b), b), outputs[0])
        return
    size = r.binary("MOD", r.unary("ABS", a), r.unary("ABS", b), fmod=False)
    r.select(r.binary("LESS", a, 0), r.unary("NEG", size), size, outputs[0])
