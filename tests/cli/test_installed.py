"""What `meson install` leaves, as its users meet it. Runs under with-installed-tree."""
import json
import os
import re
from pathlib import Path

import pytest
from conftest import DEMO, ROOT

if "INSTALLED" not in os.environ:
    pytest.skip("needs an installed tree: run it with meson test", allow_module_level=True)

PREFIX = Path(os.environ["INSTALLED"])
LIBRARY = Path(os.environ["LD_LIBRARY_PATH"], "libunwind-replay.so")
COMPILER = [*os.environ["USERS_COMPILER"].split(), "-Wall", "-Wextra", "-Werror", "-pedantic"]
EXAMPLE = ROOT / "examples/print-stacks.c"


def flags(here, *arguments):
    return here.tool("pkg-config", *arguments).stdout.split()


def test_the_example_is_short():
    assert len(EXAMPLE.read_text().splitlines()) < 60


def test_the_example_says_what_the_program_does(here):
    here.tool(*COMPILER, "-std=c99", "-o", "example", EXAMPLE,
              *flags(here, "--cflags", "--libs", "unwind-replay"))
    listing = here.tool(PREFIX / "bin/unwind-replay", *DEMO, "--list", "--json").stdout
    expected = []
    for sample in map(json.loads, listing.splitlines()):
        verdict = sample["verdict"]
        if verdict["cause"] == "complete":
            continue
        expected.append(f"sample {sample['sample']}: {verdict['cause']}")
        expected += [f"  {f['pc']} {f['method']} {'' if f['trusted'] else '(untrusted) '}"
                     f"{f['function'] or '-'}" for f in sample["frames"]]
        expected += [f"  {b['name']} {b['status']}: {len(b['frames'])} frames"
                     for b in sample["backends"]]
        expected += [f"  why: {verdict['why']}", f"  fix: {verdict['fix'] or '-'}"]
    done = here.tool("./example", DEMO[0], DEMO[2])
    assert done.stdout.splitlines() == expected
    assert "libdw ran" in done.stdout and not done.stderr

    done = here.tool("./example", EXAMPLE, status=3)
    assert not done.stdout and done.stderr.startswith(f"print-stacks: {EXAMPLE}")


def test_both_headers_serve_one_cxx_program(here):
    (here.folder / "both.cc").write_text("""
        #include <unwind-replay-backend.h>
        #include <unwind-replay.h>
        #include <stdio.h>
        int main() { puts(ur_replay_version()); }
    """)
    here.tool(*COMPILER, "-std=c++11", "-o", "both", "both.cc",
              *flags(here, "--cflags", "--libs", "unwind-replay", "unwind-replay-backend"))
    assert here.tool("./both").stdout.split() == flags(here, "--modversion", "unwind-replay")


def test_the_library_exports_its_header_and_nothing_else(here):
    header = (PREFIX / "include/unwind-replay.h").read_text()
    declared = re.findall(r"^\w.*\b(ur_\w+)\(", header, re.MULTILINE)
    lines = here.tool("nm", "--dynamic", "--defined-only", LIBRARY).stdout.splitlines()
    exported = {line.split()[-1] for line in lines} - {"UNWIND_REPLAY_1"}
    assert exported == {f"{name}@@UNWIND_REPLAY_1" for name in declared}
    assert len(exported) == 8

    dynamic = here.tool("readelf", "--dynamic", LIBRARY).stdout
    assert "[libunwind-replay.so.1]" in dynamic and "NODELETE" in dynamic
    # It would take over the host's C++ exceptions and backtrace().
    assert "libunwind.so" not in dynamic


def test_the_manual_and_the_completions_are_installed():
    assert (PREFIX / "share/bash-completion/completions/unwind-replay").is_file()
    assert (PREFIX / "share/zsh/site-functions/_unwind-replay").is_file()
    page = PREFIX / "share/man/man1/unwind-replay.1"
    if not page.exists():
        pytest.skip("built without scdoc")
    assert ".SH OPTIONS" in page.read_text()
