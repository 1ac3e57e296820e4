"""Changes a YAML file's data by editing its lines, so that comments and layout stay."""

import re
from collections import defaultdict
from typing import Any

import yaml

from nncts.yaml_file import Place, YamlFile

_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_LINE = re.compile(".*?(?:\r\n|[\r\n\x85\u2028\u2029])", re.DOTALL)  # As YAML counts them.


def edited(text: str, file: YamlFile, data: dict[str, Any]) -> str:
    """`text`, which `file` was read from, with `data` in place of the file's mapping.

    A list in `data` keeps each old item's index, with None for one to delete. A new key goes after
    the key that comes before it in `data`. A comment moves with its key, or else stays behind.
    """
    editor = _Editor(text, file)
    editor.change((), file.data, data)
    return editor.text()


def _without_gaps(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _without_gaps(value) for key, value in data.items() if value is not None}
    if isinstance(data, list):
        return [_without_gaps(item) for item in data if item is not None]
    return data


class _Editor:
    def __init__(self, text: str, file: YamlFile) -> None:
        self._file = file
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._lines: list[str] = _LINE.findall(text.rstrip("\r\n") + self._newline)
        self._before: dict[int, list[str]] = defaultdict(list)
        self._loose: dict[str, list[tuple[int, str]]] = defaultdict(list)
        """By key: the number and the comment of each deleted line that had one."""

    def text(self) -> str:
        for added in self._before.values() if self._loose else ():
            for index, line in enumerate(added):
                if loose := self._loose.get(line.strip().partition(": ")[0]):
                    number, comment = loose.pop()
                    self._lines[number] = ""
                    added[index] = f"{line.rstrip()}  {comment}{self._newline}"
        lines = enumerate([*self._lines, ""])
        return "".join("".join(self._before.get(number, ())) + line for number, line in lines)

    def change(self, place: Place, old: Any, new: Any) -> None:
        if old == new:
            return
        if place not in self._file.block_columns or not _without_gaps(new):
            self._replace(place, new)
            return
        olds, news = (dict(enumerate(x)) if isinstance(x, list) else x for x in (old, new))
        column = self._file.block_columns[place]
        at = self._first_line((*place, next(iter(olds))))
        for key, value in news.items():
            if key not in olds:
                self._before[at] += self._rendered(key, value, column)
                continue
            at = self._file.last_lines[*place, key] + 1
            if value is not None:
                self.change((*place, key), olds[key], value)
        for key, value in olds.items():
            if value is not None and news.get(key) is None:
                self._delete((*place, key), column)

    def _first_line(self, place: Place) -> int:
        line = self._file.first_lines[place]
        if place and isinstance(place[-1], int):  # An item may start below its dash.
            while not self._lines[line].lstrip().startswith("-"):
                line -= 1
        return line

    def _comment(self, number: int) -> str:
        rest = self._lines[number][self._file.text_ends.get(number, 0) :]
        return "".join(rest.partition("#")[1:]).rstrip()

    def _delete(self, place: Place, column: int) -> None:
        for number in range(self._first_line(place), self._file.last_lines[place] + 1):
            line, comment = self._lines[number], self._comment(number)
            said = line[: self._file.text_ends.get(number, 0)].strip()
            if comment and said:
                self._loose[said.partition(": ")[0]].append((number, comment))
                comment += f" (was on {said.partition(': ')[0].strip('-: ')})"
            self._lines[number] = comment and " " * column + comment + self._newline

    def _replace(self, place: Place, value: Any) -> None:
        first, last = self._first_line(place), self._file.last_lines[place]
        column = self._file.block_columns[place[:-1]] if place else 0
        lines = self._rendered(place[-1] if place else None, value, column)
        # What stands before a key may be the dash of its item.
        lines[0] = self._lines[first][:column] + lines[0][column:]
        comments = list(filter(None, map(self._comment, range(first, last + 1))))
        if comments and first == last:
            lines[0] = f"{lines[0].rstrip()}  {comments.pop()}{self._newline}"
        lines[:0] = [" " * column + comment + self._newline for comment in comments]
        self._lines[first : last + 1] = ["".join(lines), *[""] * (last - first)]

    def _rendered(self, key: str | int | None, value: Any, column: int) -> list[str]:
        data = value if key is None else [value] if isinstance(key, int) else {key: value}
        text = yaml.dump(
            _without_gaps(data), Dumper=_DUMPER, sort_keys=False, allow_unicode=True, width=2**20
        )
        return [" " * column + line + self._newline for line in text.split("\n")[:-1]]
