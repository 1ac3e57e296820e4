"""Reads YAML into typed settings, with errors that name the line."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from nncts.errors import UsageError, did_you_mean

Value = TypeVar("Value")
Place = tuple[str | int, ...]
"""The keys and indices that lead to a value."""
_MAX_DEPTH = 16
_HINTS = {
    b"\t": "YAML is indented with spaces, not tabs",
    "\xa0".encode(): "there is a no-break space here, or on the line before; type a plain one",
    b"```": "remove the Markdown fence",
}
# Every scalar stays a string, so that `no`, `1e-5` and `0123` mean what the schema says.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def _line(event: Any) -> int:
    return int(event.start_mark.line)


def _words_of(type: Any) -> list[str]:
    """The choices, if the type is a choice of words."""
    if isinstance(type, msgspec.inspect.UnionType):
        return [word for member in type.types for word in _words_of(member)]
    if isinstance(type, msgspec.inspect.EnumType):
        return [member.value for member in type.cls]
    return list(map(str, type.values)) if isinstance(type, msgspec.inspect.LiteralType) else []


def _takes_names(type: Any) -> bool:
    members = type.types if isinstance(type, msgspec.inspect.UnionType) else ()
    return any(isinstance(member, msgspec.inspect.VarTupleType) for member in members)


class YamlFile:
    def __init__(self, path: Path, content: bytes) -> None:
        self.path = path
        self.first_lines: dict[Place, int] = {}
        """Where each value starts, with its key. Lines and columns count from 0."""
        self.last_lines: dict[Place, int] = {}
        self.block_columns: dict[Place, int] = {}
        """Of the keys or dashes of each collection that has a line for each item."""
        self.text_ends: dict[int, int] = {}
        """By line: the column at which its last scalar ends, and a comment may follow."""
        self._last_line = 0
        try:
            events = yaml.parse(content, _LOADER)
            documents = [
                self._read(next(events), events, ())
                for event in events
                if isinstance(event, yaml.DocumentStartEvent)
            ]
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line if error.problem_mark else 0
            near = b"".join(content.splitlines()[max(line - 1, 0) : line + 1])
            hint = next((hint for culprit, hint in _HINTS.items() if culprit in near), "")
            raise UsageError(f"{path}:{line + 1}: {error.problem}", hint) from None
        except yaml.reader.ReaderError as error:
            line = content.count(b"\n", 0, error.position)
            raise UsageError(f"{path}:{line + 1}: {error.reason}", "save it as UTF-8") from None
        if len(documents) > 1:
            raise UsageError(f"{path}: it holds {len(documents)} YAML documents, but needs one")
        self.data: Any = documents[0] if documents else None

    def _read(self, event: Any, events: Iterator[Any], place: Place) -> Any:
        self.first_lines.setdefault(place, _line(event))
        value = self._value(event, events, place)
        self.last_lines[place] = self._last_line
        return value

    def _note_end(self, event: Any) -> None:
        start, end = event.start_mark, event.end_mark
        for line in range(start.line, end.line):
            self.text_ends[line] = sys.maxsize
        if end.column:  # A block scalar ends at the start of the next line.
            self.text_ends[end.line] = end.column
        self._last_line = end.line - (not end.column)

    def _value(self, event: Any, events: Iterator[Any], place: Place) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            self._note_end(event)
            return event.value if event.value or event.style else None
        if isinstance(event, yaml.AliasEvent):
            raise self.error(place, "aliases are not read", "quote a pattern that starts with *")
        if len(place) > _MAX_DEPTH:
            raise self.error(place, f"it nests past the limit of {_MAX_DEPTH} levels")
        items: list[Any] = []
        mapping: dict[str, Any] = {}
        while not isinstance(item := next(events), yaml.CollectionEndEvent):
            if isinstance(event, yaml.SequenceStartEvent):
                items.append(self._read(item, events, (*place, len(items))))
                continue
            if not isinstance(item, yaml.ScalarEvent):
                raise self.error(place, "a key must be plain text")
            self.first_lines[*place, item.value] = _line(item)
            self._note_end(item)
            if item.value in mapping:
                raise self.error((*place, item.value), f'"{item.value}" is given twice')
            mapping[item.value] = self._read(next(events), events, (*place, item.value))
        if event.flow_style:
            self._note_end(item)
        else:
            self.block_columns[place] = event.start_mark.column
        return items if isinstance(event, yaml.SequenceStartEvent) else mapping

    def located(self, place: Place) -> str:
        while place and place not in self.first_lines:
            place = place[:-1]
        return f"{self.path}:{self.first_lines.get(place, 0) + 1}"

    def error(self, place: Place, message: str, hint: str = "") -> UsageError:
        return UsageError(f"{self.located(place)}: {message}", hint)

    def convert(self, type: type[Value], *place: str | int) -> Value:
        """The part at `place` as that struct. A key with nothing after it keeps its default."""
        data = self.data
        for step in place:
            data = data[step]
        if isinstance(data, dict):
            self._check_words(msgspec.inspect.type_info(type), data, place)
        try:
            return msgspec.convert({} if data is None else data, type, strict=False)
        except msgspec.ValidationError as error:
            message, _, where = str(error).partition(" - at ")
            steps = re.findall(r"\.(\w+)|\[(\d+)\]", where.partition("[...]")[0])
            inner = tuple(key or int(index) for key, index in steps)
            name = next((step for step in reversed(place + inner) if isinstance(step, str)), "file")
            raise self.error(place + inner, f'"{name}": {message}') from None

    def _check_words(self, type: Any, data: Any, place: Place) -> None:
        if isinstance(data, list) and hasattr(type, "item_type"):
            for index, item in enumerate(data):
                self._check_words(type.item_type, item, (*place, index))
        elif isinstance(data, dict) and isinstance(type, msgspec.inspect.StructType):
            fields = {field.encode_name: field.type for field in type.fields}
            for key, value in list(data.items()):
                if key not in fields:
                    hint = did_you_mean(key, fields) or f"the keys here are {', '.join(fields)}"
                    raise self.error((*place, key), f'unknown key "{key}"', hint)
                # Taken as no condition, an empty one would fit everything.
                if not value and _takes_names(fields[key]):
                    raise self.error((*place, key), f'"{key}" is empty', "fill it in or remove it")
                if value is None:
                    del data[key]
                elif isinstance(value, str) and (words := _words_of(fields[key])):
                    data[key] = value.lower()
                    if data[key] not in words:
                        hint = did_you_mean(value, words) or f"the choices are {', '.join(words)}"
                        raise self.error((*place, key), f'"{key}" cannot be "{value}"', hint)
                self._check_words(fields[key], value, (*place, key))
