"""The cases that a backend declined, by the reason that it gave."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from nncts.report.text import counted, one_line, shortened
from nncts.results.messages import cause_lines
from nncts.results.records import Outcome, Result

_LONGEST_REASON = 300
_MOST_NAMED = 3
_WORDS_OF_A_REASON = 4
_RARE = 0.25
_NAME = (
    r"""(?:"[^"]*"|(?<!\w)'[^']*'|`[^`]*`|\[[-\d?,. ]*\]|\([-\d?,. ]*\)"""
    r"|(?<!\w)-?(?:[\w.]*[\d_]|[A-Za-z]+[A-Z]|[a-z]+\.[A-Z])(?:[\w./]*\w)?"
    # A capital that starts a sentence marks no name, unless "is" or the like comes next.
    r"|(?<=[a-z,] )[A-Z]\w*|\b[A-Z]\w*(?= (?:is|has|does|needs|on|with)\b)"
    r"|\b(?:bool|boolean|float|double|half|int)\b)"
)
# A list counts as one name, however long it is.
_NAMES = re.compile(rf"({_NAME}(?:(?:, ?| and | or |(?=[\[(])){_NAME})*)")

Wording = tuple[str, ...]
"""What a text says between its names and numbers."""


class Reason(Struct, frozen=True):
    text: str
    """Where its cases' messages differ, it has the few names, or else `*`."""
    members: Sequence[Result]

    @property
    def scope(self) -> str:
        """Such as "ADD, MUL on float16", or "65 operations on 4 types"."""
        operations = Counter(name for result in self.members for name in result.case.subjects)
        types = Counter(result.case.type for result in self.members)
        return " on ".join(filter(None, [_named(operations, "operation"), _named(types, "type")]))

    def __str__(self) -> str:
        return f"{self.text} ({self.scope})" if self.scope else self.text


def _named(counts: Counter[str], noun: str) -> str:
    if len(counts) > _MOST_NAMED:
        return counted(len(counts), noun)
    return one_line(", ".join(name for name, _ in counts.most_common()))


def unsupported_reasons(results: Iterable[Result]) -> list[Reason]:
    """The commonest first. Messages that differ only in names or numbers give one reason."""
    by_message = defaultdict(list)
    for result in results:
        if result.observed.outcome is Outcome.UNSUPPORTED:
            by_message[result.observed.message].append(result)
    texts = {m: cause_lines(m)[0] for m in by_message}
    leads = _sufficient_leads({texts[m]: len(members) for m, members in by_message.items()})
    alike: dict[Wording, list[str]] = defaultdict(list)
    for message, text in texts.items():
        texts[message] = leads.get(text, text)
        alike[_wording(texts[message])].append(message)
    reasons = [
        Reason(_merged([texts[m] for m in messages]), [r for m in messages for r in by_message[m]])
        for messages in alike.values()
    ]
    return sorted(reasons, key=lambda reason: (-len(reason.members), reason.text))


def _wording(text: str) -> Wording:
    return tuple(_NAMES.split(text)[::2])


def _sufficient_leads(counts: Mapping[str, int]) -> dict[str, str]:
    """The first clause of those texts that it sums up, since what follows is seldom the same.

    An adapter gives its reason and then the runtime's words, which differ for each kernel.
    """
    leads = {text: text.partition(": ")[0] for text in counts}
    texts_by_lead = defaultdict(list)
    for text, lead in leads.items():
        if len(lead.split()) >= _WORDS_OF_A_REASON:
            texts_by_lead[_wording(lead)].append(text)
    found: dict[str, str] = {}
    for texts in texts_by_lead.values():
        wordings = {text: _wording(text) for text in texts}
        cases: Counter[Wording] = Counter()
        for text, wording in wordings.items():
            cases[wording] += counts[text]
        rare = {wording for wording, count in cases.items() if count < _RARE * cases.total()}
        if len(rare) > _MOST_NAMED:
            found |= {text: leads[text] for text in texts if wordings[text] in rare}
    return found


def _merged(texts: Sequence[str]) -> str:
    """One text for several of the same wording."""
    choices = map(Counter, zip(*map(_NAMES.split, texts), strict=True))
    text = "".join(map(_either, choices))
    return one_line(shortened(text, _LONGEST_REASON)) or "no reason was given"


def _either(names: Counter[str]) -> str:
    (usual, count), *others = ranked = sorted(names.items(), key=lambda n: (-n[1], n[0]))
    if not others:
        return usual
    if not all(name.isidentifier() for name in names):
        return "*"
    if len(names) <= _MOST_NAMED:
        return "/".join(name for name, _ in ranked)
    return f"{usual}/*" if count > (1 - _RARE) * names.total() else "*"
