"""Load addresses, and finding the right file, on single-stepped programs."""
import os
import shutil
import struct

import pytest

from perf_editor import COMM, MISC_SYNTHESIZED, MMAP2, Note, Recording, fork
from truth import (Stepped, assert_backends_agree, assert_stops, assert_whole, build_id,
                   build_library, cause, describe, layers, pcs, scene, taken_in)

LEAF = ["leaf", "library_inner", "library_outer", "caller", "main"]


@pytest.mark.parametrize("linker, flags", [
    ("ld", "-Wl,-z,separate-code"), ("ld", "-Wl,-z,noseparate-code"),
    ("ld", "-Wl,--section-start=.text=0x234560"), ("ld", "-Wl,-z,max-page-size=0x200000"),
    ("ld.lld", "-fuse-ld=lld"), ("ld.lld", "-fuse-ld=lld -Wl,--no-rosegment"),
    ("ld.lld", "-fuse-ld=lld -Wl,--section-start=.text=0x234560"),
    ("mold", "-fuse-ld=mold"), ("mold", "-fuse-ld=mold -Wl,--no-rosegment"),
    ("ld", "-Wl,--no-eh-frame-hdr"),
])
def test_any_layout_of_segments(here, linker, flags):
    here.need(linker)
    samples = layers(here, both=flags.split()).replay()
    samples = taken_in(samples, *LEAF) + taken_in(samples, *LEAF[1:])
    assert_whole(samples)
    assert_backends_agree(samples)


def test_only_debug_frame(here):
    run = layers(here, both=["-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"])
    samples = taken_in(run.replay(), *LEAF)
    assert_whole(samples)
    for sample in samples:
        libdw, libunwind = sample["backends"]
        assert pcs(libdw) == sample["truth"]
        assert pcs(libunwind) == sample["truth"] or libunwind["stop"]["reason"] == "no-debug-frame"


def make_symfs(here, run):
    """A copy of every file that the recording maps. Returns where the library is in it."""
    for note in Recording(run.path).notes(MMAP2):
        path = os.fsdecode(note.name)
        if os.path.isfile(path):
            os.makedirs(here.folder / f"symfs{os.path.dirname(path)}", exist_ok=True)
            shutil.copy(path, here.folder / f"symfs{path}")
    return here.folder / f"symfs{here.folder}/liblayers.so"


REBUILDS = ["-DLOCALS=56", "-DLOCALS=8", "-DLOCALS=400", "-DEXTRA_FUNCTION=3", "-O0", "-Os",
            "-fno-omit-frame-pointer", "-falign-functions=256", "-Wl,-z,noseparate-code"]


@pytest.mark.parametrize("flag", ["-DLOCALS=56", "-O0"])
def test_another_build_in_the_symfs_is_refused_by_its_build_id(here, flag):
    run = layers(here)
    right = build_id(here, "liblayers.so")
    with Recording(run.path) as recording:
        recording.set_build_id("liblayers.so", right)
    library = make_symfs(here, run)
    good = taken_in(run.replay("--symfs", "symfs"), *LEAF)
    assert_whole(good)
    assert [frame["identity"] for frame in good[0]["frames"][:2]] == ["unverified", "build-id"]

    build_library(here, flag, output=library)
    samples = taken_in(run.replay("--symfs", "symfs"), "leaf")
    assert_stops(samples, "file-mismatch", frames=2)
    why = samples[0]["verdict"]["why"]
    assert right.hex()[:8] in why and build_id(here, library).hex()[:8] in why
    assert_whole(taken_in(run.replay("--symfs", "symfs", "--search-path", "."), "leaf"))


@pytest.mark.parametrize("flag", REBUILDS)
def test_a_caller_from_another_build_is_suspected_without_a_build_id(here, flag):
    run = layers(here)
    build_library(here, flag, output=make_symfs(here, run))
    numbers = ",".join(str(s["sample"]) for s in taken_in(here.samples(), "leaf"))
    for sample in run.replay("--symfs", "symfs", "--sample", numbers):
        if cause(sample) != "complete":  # its frames may happen to fit
            assert cause(sample) == "file-mismatch", describe(sample)
            assert sample["verdict"]["module"].endswith("/liblayers.so")
            assert "--buildid-mmap" in sample["verdict"]["why"] + sample["verdict"]["fix"]


def test_paths_that_belong_to_a_container(here):
    run = layers(here)
    library = make_symfs(here, run)
    with Recording(run.path) as recording:
        recording.rename("liblayers.so", b"/container/lib/liblayers.so")
    samples = taken_in(run.replay(), "leaf")
    assert_stops(samples, "file-missing", frames=2)
    assert "--symfs" in samples[0]["verdict"]["fix"]
    assert_whole(taken_in(run.replay("--search-path", "."), *LEAF))
    (here.folder / "symfs/container/lib").mkdir(parents=True)
    library.rename(here.folder / "symfs/container/lib/liblayers.so")
    assert_whole(taken_in(run.replay("--symfs", "symfs"), *LEAF))


def test_a_symfs_hides_this_machine(here):
    run = layers(here)
    make_symfs(here, run).unlink()
    assert_stops(taken_in(run.replay("--symfs", "symfs"), "leaf"), "file-missing", frames=2)


def test_the_vdso_of_this_kernel_needs_no_cache(here):
    samples = scene(here, "ask_time").replay()
    samples = [sample for sample in samples if sample["frames"][0]["module"] == "[vdso]"]
    assert_whole(samples)
    assert_backends_agree(samples[:1])


def test_the_vdso_of_another_kernel_is_not_guessed(here):
    run = scene(here, "ask_time")
    with Recording(run.path) as recording:
        recording.features[0] = struct.pack("<I64s", 64, b"3.2.1-other")
    samples = run.replay("--no-repair")
    assert_stops([s for s in samples if s["frames"][0]["module"] == "[vdso]"], "file-missing", 1)


@pytest.mark.parametrize("name", ["text_remapped", "text_mapped_over"])
def test_text_moved_to_anonymous_memory(here, name):
    samples = taken_in(scene(here, name).replay(), "leaf", "movable")
    assert_whole(samples)
    assert_backends_agree(samples)


def test_a_synthesized_fork_leaves_the_mappings_alone(here):
    run = layers(here)
    with Recording(run.path) as recording:
        pid, notes = recording.samples[0].pid, recording.notes(MMAP2)
        for note in notes + recording.notes(COMM):
            note.time = note.misc = 0
        decoys = [Note(MMAP2, 1, 0, note.fields, b"/sbin/parent") for note in notes]
        at = recording.records.index(recording.samples[0])
        recording.records[at:at] = [*decoys, fork(pid, 1, 0, MISC_SYNTHESIZED)]
    assert_whole(taken_in(run.replay(), *LEAF))


def test_a_static_program(here):
    program = here.compile("static", "layers.c", "layers_library.c", "-static")
    samples = Stepped(here, program, every=3).replay()
    assert_whole(taken_in(samples, *LEAF))
