"""The text and JSON reports as a terminal or a script meets them."""
import json
import os
import pty
import re
import shlex
import subprocess

import pytest

from conftest import DEMO, PROGRAM
from mixed import lengthened, mixed
from perf_editor import COMM, Recording
from truth import cause, layers, scene, taken_in

HOSTILE = b"\x1b]0;title\x07\x1b[2J\r\n\"\\\xff\xc2\x9b\xe2\x80\xae$(touch gotcha)'`touch gotcha`"
UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


def views(here):
    """The summary, the list, and a sample of each cause with and without its trace."""
    examples = ",".join(str(row["example"]) for row in here.summary()["causes"])
    return [[], ["--all"], ["--list"], ["--sample", examples], ["--sample", examples, "--trace"]]


def test_hostile_names_stay_text(here):
    run = layers(here)
    with Recording(run.path) as recording:
        recording.rename("liblayers.so", b"/lib/" + HOSTILE)
        recording.notes(COMM)[0].name = HOSTILE[:15]
    for view in views(here):
        done = here.run(*view, text=False, errors=None)
        assert not UNSAFE.search((done.stdout + done.stderr).decode("utf-8")), view
        output = here.run(*view, "--json", text=False, errors=None).stdout.decode("utf-8")
        assert not UNSAFE.search(output) and all(map(json.loads, output.splitlines()))
    sample = taken_in(here.samples(), "leaf")[0]
    assert sample["comm"] == HOSTILE[:15].decode()
    assert sample["verdict"]["module"].endswith("\x9b\u202e$(touch gotcha)'`touch gotcha`")
    assert len(here.run("--list").stdout.splitlines()) == 1 + len(run.truths)


def test_suggested_commands_can_be_pasted(here):
    name = "-it's $(touch gotcha).data"
    mixed(here).rename(here.folder / name)
    number = here.samples(f"./{name}", "--cause", "no-cfi")[-1]["sample"]
    text = here.run("--", name).stdout + here.run("--sample", number, "--", name).stdout
    commands = re.findall(r"  unwind-replay (.*--list.*)", text)
    assert commands
    for command in commands:
        assert "no-cfi" in here.tool("bash", "-c", f"{shlex.quote(str(PROGRAM))} {command}").stdout
    assert not (here.folder / "gotcha").exists()


def test_lines_fit_in_100_columns(here):
    scene(here, "without_cfi", "unrecorded_push", "false_end", "undefined_opcode", "red_zone_cfa",
          "cfa_in_rbx", "deep", "huge_frame", "switched_stack", "overwrites_return",
          "generated_code", "alternate_stack")
    # The list is for grep: it has one line a sample, and cuts no name.
    for view in [view for view in views(here) if view != ["--list"]] + [["--help"]]:
        for line in here.run(*view).stdout.splitlines():
            # A path or a command is never broken, so that it can be copied.
            whole = "unwind-replay " in line or str(here.folder.parent) in line
            assert len(line) <= 100 or whole, line


def on_terminal(here, *arguments, **variables):
    ours, theirs = pty.openpty()
    output = b""
    with subprocess.Popen([PROGRAM, *arguments], cwd=here.folder, stdout=theirs,
                          env=here.env | {"TERM": "xterm"} | variables) as process:
        os.close(theirs)
        try:
            while chunk := os.read(ours, 1 << 16):
                output += chunk
        except OSError:  # how a terminal says that the other side has closed
            pass
    os.close(ours)
    assert process.returncode == 0
    return output.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("view", [[], ["--sample", "40"]], ids=str)
def test_colour_is_only_for_a_terminal_and_adds_nothing_else(here, view):
    mixed(here)
    plain, coloured = here.run(*view).stdout, on_terminal(here, *view)
    assert "\x1b" not in plain and "\x1b[" in coloured
    assert re.sub("\x1b\\[[0-9;]*m", "", coloured) == plain
    assert on_terminal(here, *view, NO_COLOR="1") == plain
    assert on_terminal(here, *view, TERM="dumb") == plain
    assert "\x1b" not in on_terminal(here, *view, "--json")
    on_terminal(here, *view, "-o", "report")
    assert (here.folder / "report").read_text() == plain


def test_a_trace_shows_each_rule_and_the_word_that_it_reads(here):
    sample = taken_in(scene(here, "with_cfi").replay(), "leaf", "with_cfi")[0]
    text = here.run("--sample", sample["sample"], "--trace").stdout
    # At leaf's first instruction; with_cfi has pushed two words and taken 24 bytes.
    step = text[text.index("\nframe 1 "):text.index("\nframe 2 ")]
    assert re.search(r"cfa +rsp\+48", step) and re.search(r"rbx +at cfa-16 +\[sp\+40\]", step)
    assert re.search(rf"rip +at cfa-8 +\[sp\+48\] -> {sample['truth'][2]:#x}", step)
    assert all(word in step for word in ["FDE", "libdw", "libunwind"])

    trace = json.loads(here.run("--sample", sample["sample"], "--trace", "--json").stdout)["trace"]
    assert f"{sample['truth'][2]:#x}" in json.dumps(trace)


def test_a_trace_shows_the_code_and_the_stack_at_the_stop(here):
    sample = taken_in(scene(here, "unrecorded_push").replay(), "leaf")[0]
    assert cause(sample) == "bad-cfi"
    text = here.run("--sample", sample["sample"], "--trace").stdout
    assert re.search(r"push\w* +\$0x2a", text, re.IGNORECASE) and "000000000000002a" in text


@pytest.mark.parametrize("view", [[], ["--json"], ["--list"], ["--list", "--json", "--disagree"]],
                         ids=str)
def test_the_output_is_the_same_for_any_number_of_jobs(here, view):
    lengthened(here, 8)
    assert len({here.run(*view, "--jobs", jobs).stdout for jobs in [1, 2, 7]}) == 1


def test_the_counts_line_up_under_a_long_backend_name(here):
    folder = here.tool("pkg-config", "--variable=libdir", "libdw").stdout.strip()
    lines = here.run(*DEMO, "--backend", f"libdw,libdw@{folder}").stdout.splitlines()
    rows = [line for line in lines if line.startswith(("  Complete", "  Repaired", "  Broken"))]
    assert len(rows) == 5
    assert len({row.index("%") for row in rows}) == 1
