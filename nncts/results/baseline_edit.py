"""Writes an update into a baseline's file, changing only the lines of its cases."""

import json
from collections import defaultdict
from collections.abc import Iterable
from copy import deepcopy
from heapq import merge
from pathlib import Path
from typing import Any

from nncts.errors import UsageError
from nncts.files import decoded, replacing
from nncts.results.baseline import VERSION, Document, Entry, Pin, parse_baseline, parse_pin
from nncts.results.baseline_update import Update
from nncts.results.yaml_edit import edited
from nncts.yaml_file import YamlFile

_HEADER = "# Known outcomes. `--update-baseline` keeps your reasons, patterns and comments."
_OLD_HEADER = "# Known outcomes. `--update-baseline` keeps reasons and patterns, but not comments."
_Home = tuple[str, str, str]
"""What the pins of one entry share: outcome, reason and checkout."""


def save_update(path: Path, content: bytes, update: Update) -> None:
    """`content` is what the file held when `update.before` was read from it."""
    text = decoded(path, content).replace(_OLD_HEADER, _HEADER, 1)
    file = YamlFile(path, text.encode())
    if file.data is None:
        text = f"{text.rstrip() or _HEADER}\nnncts-baseline: {VERSION}\n"
        file = YamlFile(path, text.encode())
    entries = file.convert(Document).known
    data = deepcopy(file.data)
    if not update.before.backends:
        version = {"nncts-baseline": data["nncts-baseline"]}
        data = version | {"backends": None} | data | {"backends": list(update.after.backends)}
    data["known"] = _entries(data.get("known") or [], entries, update)
    new_content = edited(text, file, data).encode(json.detect_encoding(content))
    if new_content == content:
        return
    _check(path, new_content, update)
    with replacing(path) as stream:
        stream.write(new_content)


def _check(path: Path, content: bytes, update: Update) -> None:
    """YAML has layouts that no edit of lines could keep valid."""

    def facts(pins: Iterable[Pin]) -> set[object]:
        return {(pin.key, pin.outcome, pin.details) for pin in pins}

    try:
        written = parse_baseline(path, content).pins.values()
        if facts(written) == facts(update.after.pins.values()):
            return
    except UsageError:
        pass
    message = f"{path}: its layout cannot be edited in place, so it was not updated"
    raise UsageError(message, "write it as block YAML, with one key to a line")


def _home(pin: Pin) -> _Home:
    return pin.outcome, pin.reason, pin.checkout


def _entries(raw: list[Any], entries: Iterable[Entry], update: Update) -> list[Any]:
    before, after = update.before.pins, update.after.pins
    changed = {key for key in before.keys() | after.keys() if before.get(key) != after.get(key)}
    unplaced = {key: after[key] for key in changed & after.keys()}
    homes: dict[_Home, dict[str, Any]] = {}
    for item, entry in zip(raw, entries, strict=True):
        lines = {
            (spec, case): [parse_pin(entry, spec, case, one) for one in details.split(";")]
            for spec, cases in entry.cases.items()
            for case, details in cases.items()
        }
        staying = [after[p.key] for pins in lines.values() for p in pins if p and p.key in after]
        checkouts = {pin.checkout for pin in staying} - {""}
        home: _Home = entry.outcome, entry.reason, entry.checkout
        # An older entry takes on its checkout as a whole, or not at all, and keeps its lines.
        if not entry.checkout and len(checkouts) == 1 and all(pin.checkout for pin in staying):
            item["checkout"] = checkouts.pop()
            item["cases"] = item.pop("cases")
            home = *home[:2], item["checkout"]
        for (spec, case), pins in lines.items():
            if any(pin and pin.key in changed for pin in pins):
                kept = [after[pin.key] for pin in pins if pin and pin.key in after]
                kept = [p for p in kept if p.key not in changed or _home(p)[:2] == home[:2]]
                item["cases"][spec][case] = "; ".join(pin.details for pin in kept) or None
                for pin in kept:
                    unplaced.pop(pin.key, None)
        if lines:
            homes.setdefault(home, item)

    added: dict[tuple[_Home, str], list[Pin]] = defaultdict(list)
    for pin in sorted(unplaced.values(), key=lambda pin: (_home(pin), pin.spec, str(pin), pin.key)):
        added[_home(pin), pin.spec].append(pin)
    for (home, spec), new_pins in added.items():
        if home not in homes:
            keys = zip(("outcome", "reason", "checkout"), home, strict=True)
            homes[home] = {key: value for key, value in keys if value} | {"cases": {}}
            raw.append(homes[home])
        cases = homes[home]["cases"]
        cases[spec] = _with_pins(cases.get(spec) or {}, new_pins)
    return [_pruned(item) for item in raw]


def _with_pins(cases: dict[str, str | None], pins: Iterable[Pin]) -> dict[str, str | None]:
    """New titles go between the old ones, so that a sorted file stays so."""
    joined = dict(cases)
    for pin in pins:
        joined[str(pin)] = "; ".join(filter(None, [joined.get(str(pin)), pin.details]))
    return {title: joined[title] for title in merge(cases, list(joined)[len(cases) :])}


def _pruned(item: dict[str, Any]) -> dict[str, Any] | None:
    if not item.get("cases"):
        return item
    specs = {spec: cases for spec, cases in item["cases"].items() if any(cases.values())}
    is_pattern = item.keys() & {"name", "op", "variation", "mode"}
    return item | {"cases": specs} if specs or is_pattern else None
