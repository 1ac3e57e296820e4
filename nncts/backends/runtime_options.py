"""Reads a backend's options, and says what is wrong with one."""

from collections.abc import Mapping, Sequence

from nncts.errors import BackendUnavailable, did_you_mean


def choice(options: Mapping[str, str], key: str, choices: Sequence[str]) -> str:
    """The option's value, in any letter case; by default the first choice."""
    value = options.get(key, choices[0])
    if value.lower() not in choices:
        message = f'the option "{key}" is "{value}", but must be one of {", ".join(choices)}'
        raise BackendUnavailable(message, did_you_mean(value, choices))
    return value.lower()


def under(options: Mapping[str, str], group: str) -> dict[str, str]:
    """The options named `group.KEY`, by their KEY."""
    prefix = f"{group}."
    return {k.removeprefix(prefix): value for k, value in options.items() if k.startswith(prefix)}


def not_found(
    kind: str, name: str, choices: Sequence[str], known: Sequence[str] = ()
) -> BackendUnavailable:
    """`known` are further names that the user may have meant."""
    hint = did_you_mean(name, [*choices, *known]) or f"there are: {', '.join(choices)}"
    return BackendUnavailable(f'no {kind} named "{name}" is available', hint)
