"""What the tests of the routes to a user's driver share."""

import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from conftest import NNCTS, ROOT

STRICT = ["-std=c11", "-g", "-O1", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
SANITIZED = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

MUST_FAIL = """
    x, y = Input("x", ("TENSOR_FLOAT32", [3])), Output("y", ("TENSOR_FLOAT32", [3]))
    Model().Operation("{operation}", x, x).To(y)
    Example({{x: [1, 2, 3], y: [0, 0, 0]}}).DisableLifeTimeVariation().ExpectFailure()
"""
ENDLESS_LOOP = """
    FLAG = "TENSOR_BOOL8", [1]
    def keep():
        flag = Input("flag", FLAG)
        return Model().Operation("LOGICAL_OR", flag, flag).To(Output("same", FLAG))
    x, y = Input("x", FLAG), Output("y", FLAG)
    model = Model().Operation("WHILE", keep(), keep(), x).To(y)
    Example({x: [True], y: [True]}, model=model).DisableLifeTimeVariation().ExpectFailure()
"""
LIBANDROID = b"""
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
int ASharedMemory_create(const char *name, size_t size) {
    FILE *trace = fopen(getenv("TRACE"), "a");
    fputs("ASharedMemory_create\\n", trace);
    fclose(trace);
    int file = memfd_create(name, 0);
    return ftruncate(file, (off_t)size) ? -1 : file;
}
"""


def require(available, what):
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this needs {what}")


class Built:
    """The C driver and the test libraries, each compiled when it is first asked for."""

    def __init__(self, folder):
        require(shutil.which("cc"), "a C compiler")
        self._folder = folder

    def library(self, first_level=False):
        flags = ["-shared", "-fPIC", *["-DFIRST_LEVEL"] * first_level]
        name = "libfirst.so" if first_level else "libfull.so"
        return self._compiled(name, lambda: (ROOT / "tests/nnapi_library.c").read_bytes(), flags)

    def android(self):
        """A folder with a libandroid.so, which adds its calls to the trace."""
        return self._compiled("libandroid.so", lambda: LIBANDROID, ["-shared", "-fPIC"]).parent

    def driver(self):
        flags = [*SANITIZED, "-Wconversion", "-ldl"]
        return self._compiled(
            "driver", lambda: subprocess.check_output([*NNCTS, "c-driver"]), flags
        )

    def _compiled(self, name, source, flags):
        path = self._folder / name
        if not path.exists():
            command = ["cc", *STRICT, "-x", "c", "-", *flags, "-o", path]
            subprocess.run(command, input=source(), check=True)
        return path


def through_exec(*words):
    return ["-b", "exec", "-o", "command=" + shlex.join(map(str, words))]


def messages(run):
    return [observed.get("message", "") for observed in run.observed]


def assert_group_ends(log):
    """The process group that a hanging driver named in its log must soon be empty."""
    group = re.search(r"hanging in group (\d+)", log)[1]
    for _ in range(400):
        if not any(_lives_in(process, group) for process in Path("/proc").glob("[0-9]*")):
            return
        time.sleep(0.05)
    pytest.fail(f"group {group} was left behind")


def _lives_in(process, group):
    try:
        state, _, its_group = (process / "stat").read_text().rpartition(")")[2].split()[:3]
    except OSError:
        return False
    return its_group == group and state != "Z"
