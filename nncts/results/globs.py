"""Finds, among thousands of globs, those that match a name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase

_PIECE = 4


class GlobIndex:
    """Each glob is filed under its rarest literal piece, which any name that it matches has too."""

    def __init__(self, globs: Iterable[tuple[str, int]]) -> None:
        """Each glob comes with the number to give for it. Letter case is ignored."""
        self._plain: dict[str, list[int]] = defaultdict(list)
        wild = []
        for glob, number in globs:
            if set(glob) & set("*?["):
                literals = re.split(r"[*?]", glob.lower().partition("[")[0])
                wild.append((glob.lower(), number, set().union(*map(_pieces, literals))))
            else:
                self._plain[glob.lower()].append(number)
        uses = Counter(piece for _, _, pieces in wild for piece in pieces)
        self._by_piece: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for glob, number, pieces in wild:
            self._by_piece[min(pieces, key=uses.__getitem__, default="")].append((glob, number))

    def matching(self, name: str) -> set[int]:
        name = name.lower()
        found = set(self._plain.get(name, ()))
        for piece in self._by_piece.keys() & {"", *_pieces(name)} if self._by_piece else ():
            found.update(n for glob, n in self._by_piece[piece] if fnmatchcase(name, glob))
        return found


def _pieces(text: str) -> set[str]:
    return {text[start : start + _PIECE] for start in range(len(text) - _PIECE + 1)}
