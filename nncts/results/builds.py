"""Whether two stored runs tested the same build of a driver in the same way."""

import contextlib
import getopt
import hashlib
import json
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import PurePath

from nncts.results.records import DriverFile, Run

# Such as serial, ANDROID_SERIAL, --board or provider.device_id.
_BOARD_KEY = re.compile(
    r"(?:.*[-_.])?(?:serial|board|host|hostname|address|ip|port|device[-_](?:id|index)"
    r"|visible_devices)",
    re.I,
)
_SSH_FLAGS = "46AaCfGgKkMNnqsTtVvXxYyB:b:c:D:E:e:F:I:i:J:L:l:m:O:o:P:p:Q:R:S:W:w:"
_ADB_FLAGS = "ades:t:H:P:L:"
_SAME = (
    "backend",
    "nncts",
    "tolerances",
    "half_precision",
    "modes",
    "sample",
    "filters",
    "model_arguments",
)
_SETUP = "resolved_backend", "plugins", "env_digest", "unsupported", "rejected"


def env_digest(env: Mapping[str, str]) -> str:
    kept = sorted(pair for pair in env.items() if not _BOARD_KEY.fullmatch(pair[0]))
    return hashlib.sha256(json.dumps(kept).encode()).hexdigest() if kept else ""


def shared_digests(files: Iterable[DriverFile]) -> dict[str, str]:
    """By name, of the files that all hosts must have alike. Each has its own ssh, adb or python."""
    return {file.name: file.digest for file in files if not file.on_path}


def option_words(value: str) -> list[str]:
    """An option's words, as it may be a command."""
    try:
        return shlex.split(value)
    except ValueError:
        return [value]


def resume_difference(stored: Run, run: Run) -> str:
    """How the run differs from the one that it would finish, or an empty string."""
    if field := _differing(stored, run, *_SAME, "options", "shard"):
        return field
    if not run.labels.items() <= stored.labels.items():
        return f"labels, which are {_labels(stored)}"
    digests = {file.name: file.digest for file in run.conditions.driver_files}
    # On a cluster, the backend and its files are known only once a host has started it.
    for file in stored.conditions.driver_files if run.conditions.resolved_backend else ():
        if digests.get(file.name) != file.digest:
            return f"driver: {file.name} has changed"
    return ""


def shard_difference(one: Run, other: Run, board_options: Collection[str]) -> str:
    """How two shards differ in more than the board that ran them, or an empty string."""
    if one.suite.keys() != other.suite.keys():
        return "their specs differ"
    if field := _differing(one, other, *_SAME):
        return f"their {field} differ"
    if (one.driver.runtime, one.driver.device) != (other.driver.runtime, other.driver.device):
        return "their runtimes or devices differ"
    if one.labels != other.labels:
        return f"their labels differ: {_labels(one)} and {_labels(other)}"
    # Cases are dealt by position, so with two versions of a spec, some would be in no shard.
    for spec, record in one.suite.items():
        if len({record.digest, other.specs[spec].digest} - {""}) > 1:
            return f"{spec} differs"
    digests = shared_digests(one.conditions.driver_files)
    for name, digest in shared_digests(other.conditions.driver_files).items():
        if digests.get(name, digest) != digest:
            return f"their driver files differ: {name}"
    ours, theirs = (_build_options(run, board_options) for run in (one, other))
    if keys := [key for key in ours | theirs if ours.get(key) != theirs.get(key)]:
        return f'their backend options differ: "{keys[0]}"'
    return ""


def _differing(one: Run, other: Run, *fields: str) -> str:
    words = {
        "nncts": "versions of nncts",
        "model_arguments": "models' inputs or references",
        "sample": "uses of --sample",
        "half_precision": "uses of --half-precision",
        "resolved_backend": "setups' backends",
        "env_digest": "setups' variables (env)",
        "unsupported": 'setups\' "unsupported" messages',
        "rejected": 'setups\' "rejected" messages',
    }
    has_setups = one.conditions.resolved_backend and other.conditions.resolved_backend
    for field in fields + (_SETUP if has_setups else ()):
        if getattr(one.conditions, field) != getattr(other.conditions, field):
            return words.get(field, field)
    return ""


def _labels(run: Run) -> str:
    return " ".join(f"{key}={value}" for key, value in run.labels.items()) or "none"


def _build_options(run: Run, board_options: Collection[str]) -> dict[str, list[str]]:
    """The options without what picks a board, and with digests for files, wherever they lie."""
    digests = shared_digests(run.conditions.driver_files)
    # The device's own description, which shards must share, says more than its address.
    ignored = {*board_options, *["device"] * bool(run.driver.device)}
    return {
        key: [
            digests.get(word.rpartition("=")[2], word)
            for word in ([value] if value in digests else _without_board(option_words(value)))
        ]
        for key, value in run.conditions.options.items()
        if key not in ignored and not _BOARD_KEY.fullmatch(key)
    }


def _without_board(words: list[str]) -> Iterator[str]:
    while words:
        word, *words = words
        key, equals, _ = word.partition("=")
        if _BOARD_KEY.fullmatch(key) and (equals or key.startswith("-")):
            words = words if equals else words[1:]
            continue
        yield word
        with contextlib.suppress(getopt.GetoptError):  # Then the words count as they are.
            if PurePath(word).name == "ssh":
                words = getopt.getopt(words, _SSH_FLAGS)[1][1:]
            elif PurePath(word).name == "adb":
                words = getopt.getopt(words, _ADB_FLAGS)[1]
