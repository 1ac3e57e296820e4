"""An operation's declaration as text."""

from collections.abc import Iterator

from nncts.graph.info import BEYOND_STANDARD, Dialect
from nncts.ops.declaration import Arg, Form, Op, Types
from nncts.ops.levels import EXPERIMENTAL

_DIALECTS = {
    Dialect.NNAPI: "",
    Dialect.ONE: "ONE's, beyond the NNAPI standard",
    Dialect.MODERN: f'beyond the NNAPI standard, so a spec needs "{BEYOND_STANDARD}"',
    Dialect.VENDOR: "a vendor's, beyond the NNAPI standard",
}


def _wider(types: Types, standard: Types) -> str:
    return ", ".join(type for type in dict.fromkeys(types) if type not in standard)


def labels(types: Types) -> str:
    return " ".join(dict.fromkeys(type.label for type in types))


def argument_counts(op: Op) -> str:
    variants = op.argument_lists
    if any(arg.repeated for args in variants for arg in args):
        return "any"
    return ",".join(map(str, sorted({len(args) for args in variants})))


def op_lines(op: Op) -> Iterator[str]:
    notes = [
        "" if op.code is None else f"code {op.code}",
        f"feature level {op.level}" if op.standard and op.level != EXPERIMENTAL else "",
        _DIALECTS[op.dialect],
        op.same_as and f"computed as {op.same_as}",
        op.extension and f"extension {op.extension}",
        op.tflite_custom and f"TFLite custom operator {op.tflite_custom}",
        op.onnx and f"ONNX operator {op.onnx}",
        "has a decomposition" if op.decomposition else "",
    ]
    yield f"{op.name}  ({', '.join(filter(None, notes))})"
    yield f"T: {', '.join(op.types)}"
    if op.also:
        yield f"T, beyond the standard: {', '.join(op.also)}"
    if wider := _wider(op.wider, op.types + op.also):
        yield f'T, with "{BEYOND_STANDARD}": {wider}'
    for form in op.forms:
        yield from ("", f"arguments, with {form.name}:" if form.name else "arguments:")
        yield from _form_lines(op, form)
    yield from ("", "outputs:", *_form_lines(op, op.outputs))


def _form_lines(op: Op, form: Form) -> Iterator[str]:
    *_, args = form.variants()
    optional_from = {len(shorter) for shorter in form.variants()}
    width = max(len(arg.name) for arg in args)
    for position, arg in enumerate(args):
        if position in optional_from and not arg.keyword:
            yield "  (may end here)"
        rules = "; ".join(filter(None, [*_rules(arg), _wider_rules(op, arg)]))
        yield f"  {position:>2}  {arg.name:<{width}}  {_types(op, arg)}  {rules}".rstrip()


def _types(op: Op, arg: Arg) -> str:
    by_types: dict[str, list[str]] = {}
    for own in op.all_types:
        allowed = " | ".join(
            "T" if type is own and arg.types != arg.allowed(own) else type
            for type in arg.allowed(own)
        )
        if allowed:
            by_types.setdefault(allowed, []).append(own.label)
    if len(by_types) == 1:
        return next(iter(by_types))
    return ", ".join(f"{allowed} (for {' '.join(owns)})" for allowed, owns in by_types.items())


def _wider_rules(op: Op, arg: Arg) -> str:
    types = tuple(type for own in op.all_types for type in arg.wider_types(own))
    rules = [_wider(types, ()), "any quantization" * arg.rescales]
    if arg.wider_rank and arg.wider_rank != arg.rank:
        rules += _rank(*arg.wider_rank), "batches broadcast" * bool(arg.batched_as)
    return f"with the line: {', '.join(filter(None, rules))}" if any(rules) else ""


def _rank(least: int, most: int | None) -> str:
    return f"rank {least}" + ("" if most == least else f" to {most}" if most else " or more")


def _rules(arg: Arg) -> Iterator[str]:
    if arg.shape is not None:
        yield f"[{', '.join(arg.shape.split())}]"
    if arg.rank != (0, None):
        yield _rank(*arg.rank)
    yield "NCHW if nchw" * arg.layout
    yield arg.shaped_as and f'shaped as "{arg.shaped_as}"'
    yield arg.batched_as and f'batched as "{arg.batched_as}"'
    yield "broadcasts" * arg.broadcasts
    yield from (str(rule) for rule in (arg.values, arg.quantization) if rule is not None)
    yield f"{arg.least} or more of them" * arg.repeated
    yield "by keyword" if arg.keyword else "may be omitted" * arg.omittable
    yield "" if arg.default is None else f"default {arg.default}"
    yield f"beyond the standard: {', '.join(arg.also)}" * bool(arg.also)
