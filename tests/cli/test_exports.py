"""`export` and `--format markdown`: each output is given to the tool that it is for."""
import os
import platform
import pty
import re
import subprocess

import pytest

from conftest import DEMO, PROGRAM, ROOT

CASES = sorted((ROOT / "fixtures/cases").glob("*.json"))
LAZY_BINDING = ROOT / "fixtures/cases/libdw-rbx-lazy-binding.json"
LIBRARIES = ["libdw", "libunwind"]
DEBIAN_FOLDERS = {"arm": "arm-linux-gnueabihf", "aarch64": "aarch64-linux-gnu",
                  "i386": "i386-linux-gnu", "x86_64": "x86_64-linux-gnu"}
SECRET = b"hunter2-hunter2"
# The demo's call_aligned bases its CFA on rbx. Its source has these callers.
RBX_SAMPLE = ["--sample", 41]
RBX_STACK = ["dither", "call_aligned", "encode_frame", "main", "_start"]
on_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the demo is for x86-64")


def pcs(frames):
    return [int(frame["pc"], 16) for frame in frames]


def printed_pcs(output):
    return [int(pc, 16) for pc in re.findall(r"^#\d+ +(0x[0-9a-f]+)", output, re.M)]


def export(here, *arguments):
    """Returns the commands that it prints."""
    lines = here.run("export", *arguments, "--force").stderr.splitlines()
    return [line for line in lines if not line.startswith(("unwind-replay: ", "#"))]


def backtraces(here, *arguments):
    """Exports a core, and returns what gdb and eu-stack print by the commands given."""
    gdb, stack = export(here, *arguments, "--as", "core", "-o", "a core")
    here.need(re.search(r"gdb\S*", gdb)[0], "eu-stack")
    here.env["TMPDIR"] = str(here.folder)
    return [here.tool("sh", "-c", command, status=None).stdout
            for command in (gdb + " -nx -batch", stack)]


def functions(backtrace):
    frames = dict(re.findall(r"^#(\d+) +(?:0x\w+ )?(?:in )?([\w?]*)", backtrace, re.M))
    return list(frames.values())


def record_chain(here, *before):
    here.compile("libchain.so", "-shared", "-fPIC", "export_library.c")
    here.compile("chain", "export_main.c", "-L.", "-lchain", f"-Wl,-rpath,{here.folder}")
    here.record(*before, "./chain", options=["-F", "500"])
    return here.samples("perf.data", "--through", "fill", "--cause", "complete")


def test_core_is_unwound_through_shared_libraries(here):
    sample = next(s for s in record_chain(here) if "libc" in s["frames"][0]["module"])
    gdb, stack = backtraces(here, "perf.data", "--sample", sample["sample"])
    assert printed_pcs(stack) == pcs(sample["frames"])
    for backtrace in gdb, stack:
        assert functions(backtrace)[1:4] == ["fill", "through_library", "main"]


def test_perf_data_keeps_what_perf_makes_of_the_sample(here):
    # Each exec leaves perf 6.1 a stale mapping of libc. It goes wrong if one lies below the last.
    record_chain(here, "sh", "-c", "for i in 1 2 3 4; do env env env env env env env $0; done")
    samples = here.samples("perf.data", "--through", "fill", "--backend", "perf")
    sample = max(samples, key=lambda s: s["backends"][0]["stop"]["reason"] == "perf-stale-maps")
    (command,) = export(here, "--sample", sample["sample"], "--as", "perf-data", "-o", "one.data")
    script = here.tool("sh", "-c", command + " --no-inline -F ip").stdout
    assert len(script.split()) == len(sample["backends"][0]["frames"])
    (copy,) = here.samples("one.data", "--backend", "perf")
    assert (copy["frames"], copy["backends"]) == (sample["frames"], sample["backends"])


@pytest.mark.parametrize("arguments, message", [
    (["--as", "core"], "several are selected: give --sample 0"),
    (["--as", "core", "--sample", "3-4"], "several are selected: give --sample 3"),
    (["--as", "core", "--sample", 3, "--pid", 1], "passes the filters"),
    (["--as", "core", "--sample", 99999], "has no sample 99999"),
    (["--sample", 3], "needs --as"),
    (["--sample", 3, "--as", "elf"], "--as takes"),
    (["--sample", 3, "--as", "core", "--format", "json"], "one --format"),
    (["--sample", 3, "--as", "perf-data", "--anonymize"], "--anonymize does not go"),
    (["--sample", 3, "--format", "markdown", "--whole-stack"], "--whole-stack needs --as"),
])
def test_refusals_leave_no_file(here, arguments, message):
    assert message in here.run("export", *DEMO, *arguments, "-o", "out", status=2).stderr
    assert not os.listdir(here.folder)


def test_filters_may_choose_the_sample(here):
    time = here.samples(*DEMO, *RBX_SAMPLE)[0]["time"]
    export(here, *DEMO, *RBX_SAMPLE, "--as", "perf-data", "-o", "by-number")
    export(here, *DEMO, "--time", f"{time // 10**9}.{time % 10**9:09}", "--as", "perf-data",
           "-o", "by-time")
    assert (here.folder / "by-time").read_bytes() == (here.folder / "by-number").read_bytes()


@pytest.mark.parametrize("form", ["core", "perf-data"])
def test_binary_output_is_not_for_a_terminal(here, form):
    ours, theirs = pty.openpty()
    done = subprocess.run([PROGRAM, "export", *DEMO, "--sample", "3", "--as", form], env=here.env,
                          stdout=theirs, stderr=subprocess.PIPE, text=True)
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 2 and "not for a terminal" in done.stderr


def test_markdown_summary_and_list(here):
    summary = here.summary(*DEMO)
    report = here.run(*DEMO, "--format", "markdown").stdout
    assert report.startswith(f"# {summary['complete']} of {summary['samples']} stacks are complete")
    assert re.search(r"\| no-cfi \| `checksum` in `encoder` \|", report)
    rows = here.run(*DEMO, "--list", "--format", "markdown").stdout.splitlines()
    assert len(rows) == summary["samples"] + 2
    assert len({row.count("|") for row in rows}) == 1
