"""An operation's declaration as text."""

from collections.abc import Iterator

from nncts.ops.declaration import Arg, Form, Op, Types


def labels(types: Types) -> str:
    return " ".join(type.label for type in types)


def argument_counts(op: Op) -> str:
    variants = [args for form in op.forms for args in form.variants()]
    if any(arg.repeated for args in variants for arg in args):
        return "any"
    return ",".join(map(str, sorted({len(args) for args in variants})))


def op_lines(op: Op) -> Iterator[str]:
    notes = [
        "" if op.code is None else f"code {op.code}",
        "" if op.standard else "beyond the NNAPI standard",
        op.same_as and f"computed as {op.same_as}",
        op.extension and f"extension {op.extension}",
        op.tflite_custom and f"TFLite custom operator {op.tflite_custom}",
    ]
    yield f"{op.name}  ({', '.join(filter(None, notes))})"
    yield f"T: {', '.join(op.types)}"
    if op.also:
        yield f"T, beyond the standard: {', '.join(op.also)}"
    for form in op.forms:
        yield from ("", f"arguments, with {form.name}:" if form.name else "arguments:")
        yield from _form_lines(op, form)
    yield from ("", "outputs:", *_form_lines(op, op.outputs))


def _form_lines(op: Op, form: Form) -> Iterator[str]:
    *_, args = form.variants()
    optional_from = {len(shorter) for shorter in form.variants()}
    width = max(len(arg.name) for arg in args)
    for position, arg in enumerate(args):
        if position in optional_from:
            yield "  (may end here)"
        rules = "; ".join(filter(None, _rules(arg)))
        yield f"  {position:>2}  {arg.name:<{width}}  {_types(op, arg)}  {rules}".rstrip()


def _types(op: Op, arg: Arg) -> str:
    by_types: dict[str, list[str]] = {}
    for own in op.types:
        allowed = " | ".join(
            "T" if type is own and arg.types != arg.allowed(own) else type
            for type in arg.allowed(own)
        )
        by_types.setdefault(allowed, []).append(own.label)
    if len(by_types) == 1:
        return next(iter(by_types))
    return ", ".join(f"{allowed} (for {' '.join(owns)})" for allowed, owns in by_types.items())


def _rules(arg: Arg) -> Iterator[str]:
    least, most = arg.rank
    if arg.shape is not None:
        yield f"[{', '.join(arg.shape.split())}]"
    if arg.rank != (0, None):
        yield f"rank {least}" + ("" if most == least else f" to {most}" if most else " or more")
    yield "NCHW if nchw" * arg.layout
    yield arg.shaped_as and f'shaped as "{arg.shaped_as}"'
    yield arg.batched_as and f'batched as "{arg.batched_as}"'
    yield "broadcasts" * arg.broadcasts
    yield from (str(rule) for rule in (arg.values, arg.quantization) if rule is not None)
    yield f"{arg.least} or more of them" * arg.repeated
    yield "may be omitted" * arg.omittable
    yield "" if arg.default is None else f"default {arg.default}"
    yield f"beyond the standard: {', '.join(arg.also)}" * bool(arg.also)
