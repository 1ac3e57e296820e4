"""Drivers in which one case spoils a later one. A case is known by its input's first value."""

import os
import time
from pathlib import Path
from typing import ClassVar

from nncts.backends.ref import Reference


class Stateful(Reference):
    known_options: ClassVar = {
        "victim": "The case that fails.",
        "after": "The cases that it needs, between commas.",
        "count": "How many models it needs to have been converted.",
        "once": "A file, whose existence mends the driver.",
        "crashes": "It dies, in place of giving wrong values.",
        "starts": "A file that gets a line for each start.",
        "seconds": "What the victim takes.",
    }

    def __init__(self, options):
        super().__init__(options)
        self.seen = []
        if "starts" in options:
            with Path(options["starts"]).open("a") as stream:
                stream.write("start\n")

    def convert(self, model, inputs):
        option, first = self.options.get, str(int(inputs[0].flat[0]))
        needed = set(filter(None, option("after", "").split(",")))
        self.is_wrong = first == option("victim") and needed <= set(self.seen)
        self.is_wrong &= len(set(self.seen)) >= int(option("count", 0))
        self.seen.append(first)
        if self.is_wrong and option("once"):
            self.is_wrong = not Path(option("once")).exists()
            Path(option("once")).touch()
        if self.is_wrong and option("crashes"):
            os.abort()
        time.sleep(self.is_wrong * float(option("seconds", 0)))
        return model

    def prepare(self, program):
        prepared = super().prepare(program)
        if self.is_wrong:
            right = prepared.execute
            prepared.execute = lambda *given: [output + 1 for output in right(*given)]
        return prepared
