"""The console's tables. Rich's own would take longer to import and draw than a small run takes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from nncts.report.tally import Tally, by_family, matrix, total, types_by_use
from nncts.report.terminal import Line, Tone
from nncts.report.text import counted, one_line
from nncts.results.records import Result

_GAP = 2
_BLOCK_GAP = 5
_MOST_BLOCKS = 2
_MOST_OPERATIONS = 20
_LEGEND = "Each cell counts cases: passed, F failed, U unsupported."
_SHORT_TYPES = {
    "quant8_asymm": "quant8",
    "quant8_asymm_signed": "q8 signed",
    "quant8_symm_per_channel": "q8 channel",
    "quant8_symm": "q8 symm",
    "quant16_asymm": "q16 asymm",
    "quant16_symm": "q16 symm",
}

Columns = dict[str, dict[str, Line]]
"""By heading, the cells by the name of their row."""


def family_table(results: Sequence[Result], width: int, most_lines: int) -> list[Line]:
    """For a green run, whose failures are known ones. Its halves stand side by side if they fit."""
    tallies = by_family(results)
    if not tallies or most_lines < 2:
        return []
    ranked = sorted(tallies, key=lambda name: (-tallies[name].failed, -tallies[name].cases, name))
    for blocks in range(_MOST_BLOCKS if len(ranked) >= most_lines else 1, 0, -1):
        rows = _lumped({name: tallies[name] for name in ranked}, blocks * (most_lines - 1))
        names, height = list(rows), -(-len(rows) // blocks)
        parts = [names[start : start + height] for start in range(0, len(names), height)]
        tables = [list(_table("family", part, _counts(rows, part))) for part in parts]
        lines = [_beside([t[n] for t in tables if n < len(t)]) for n in range(height + 1)]
        if _length(lines[0]) <= width:
            break
    return lines


def _lumped(tallies: Mapping[str, Tally], most: int) -> dict[str, Tally]:
    rows = list(tallies.items())
    if len(rows) <= most:
        return dict(rows)
    rest = [tally for _, tally in rows[most - 1 :]]
    return dict(rows[: most - 1]) | {
        f"{len(rest):,} {'others' if most > 1 else 'families'}": total(rest)
    }


def _counts(rows: Mapping[str, Tally], names: Sequence[str]) -> Columns:
    kinds = (
        ("passed", {name: tally.passed for name, tally in rows.items()}, Tone.GOOD),
        ("known", {name: tally.failed for name, tally in rows.items()}, Tone.NOTE),
        ("unsupported", {name: tally.unsupported for name, tally in rows.items()}, Tone.DIM),
    )
    return {
        heading: {name: [(f" {counts[name]:,}", tone)] for name in names if counts[name]}
        for heading, counts, tone in kinds
        if any(counts.values())
    }


def _beside(lines: Sequence[Line]) -> Line:
    return [piece for line in lines for piece in ((" " * _BLOCK_GAP, Tone.PLAIN), *line)][1:]


def failure_table(results: Sequence[Result], failing: Sequence[Result], width: int) -> list[Line]:
    """Only the operations and types that fail the build; the worst, if they do not all fit."""
    operations = Counter(name for result in failing for name in result.case.subjects)
    if not operations:
        return []
    names = sorted(sorted(operations, key=lambda n: (-operations[n], n))[:_MOST_OPERATIONS])
    rows = matrix(results)
    types = types_by_use(r for r in failing if any(name in names for name in r.case.subjects))
    columns: Columns = {}
    for heading, cells in _columns({name: rows[name] for name in names}, types).items():
        if not columns or sum(_widths("operation", names, columns | {heading: cells})) <= width:
            columns[heading] = cells
    lines = list(_table("operation", names, columns))
    if more := len(operations) - len(names):
        lines.append([(f"... and {counted(more, 'more operation')}", Tone.DIM)])
    return [*lines, [(f"{_LEGEND} -v shows all.", Tone.DIM)]]


def whole_matrix(results: Sequence[Result], width: int) -> list[Line]:
    """Columns that do not fit the width go on in another table, of the operations that use them."""
    rows = matrix(results)
    if not rows:
        return []
    tables: list[Columns] = [{}]
    for heading, cells in _columns(rows, types_by_use(results)).items():
        wider = tables[-1] | {heading: cells}
        if tables[-1] and sum(_widths("operation", _names(wider), wider)) > width:
            tables.append({})
        tables[-1][heading] = cells
    lines = [line for table in tables for line in (*_table("operation", _names(table), table), [])]
    return [*lines, [(_LEGEND, Tone.DIM)]]


def _columns(rows: Mapping[str, Mapping[str, Tally]], types: Sequence[str]) -> Columns:
    columns = {
        _SHORT_TYPES.get(type, one_line(type)): {
            name: _cell(row[type]) for name, row in rows.items() if type in row
        }
        for type in types
    }
    if len({type for row in rows.values() for type in row}) == 1:
        return columns
    return {"all": {name: _cell(total(row.values())) for name, row in rows.items()}, **columns}


def _cell(tally: Tally) -> Line:
    kinds = (
        (tally.passed, "", Tone.GOOD),
        (tally.failed, "F", Tone.FAILURE),
        (tally.unsupported, "U", Tone.DIM),
    )
    return [(f" {count}{mark}", tone) for count, mark, tone in kinds if count]


def _names(columns: Columns) -> list[str]:
    return sorted({name for cells in columns.values() for name in cells})


def _length(line: Line) -> int:
    return sum(len(text) for text, _ in line)


def _widths(corner: str, names: Sequence[str], columns: Columns) -> list[int]:
    widths = [
        max([len(heading) + _GAP, *(_length(cell) + _GAP - 1 for cell in cells.values())])
        for heading, cells in columns.items()
    ]
    return [max(len(one_line(name)) for name in (corner, *names)), *widths]


def _table(corner: str, names: Sequence[str], columns: Columns) -> Iterator[Line]:
    first, *widths = _widths(corner, names, columns)
    yield [(corner.ljust(first) + "".join(map(str.rjust, columns, widths)), Tone.HEADING)]
    for name in names:
        line = [(one_line(name).ljust(first), Tone.PLAIN)]
        for cells, width in zip(columns.values(), widths, strict=True):
            cell = cells.get(name, [(".", Tone.DIM)])
            line += [(" " * (width - _length(cell)), Tone.PLAIN), *cell]
        yield line
