"""`trusted` and `complete`, at every instruction. Stepped.replay checks both on each sample."""
import pytest

from truth import SCENES, Stepped, assert_whole, cause, functions, scene, taken_in

COMPILED = ["dynamic_frames", "tail_calls", "signals", "long_jumps", "ends_in_call"]


def below_main(samples):
    return [sample for sample in samples if len(sample["truth"] or []) > 4]


@pytest.mark.parametrize("compiler, flags", [
    ("cc", []), ("cc", ["-O0"]), ("cc", ["-Os", "-fno-omit-frame-pointer", "-no-pie"]),
    ("cc", ["-fcf-protection", "-fno-plt", "-fstack-clash-protection"]), ("clang", []),
], ids=str)
def test_compiled_code_is_unwound_at_nearly_every_instruction(here, compiler, flags):
    here.need(compiler)
    program = here.compile("scenes", *SCENES, *flags, compiler=compiler)
    samples = Stepped(here, program, *COMPILED, dump=32768).replay("--backend", "none")
    samples = [sample for sample in below_main(samples) if "play" in functions(sample)
               or cause(sample) != "complete"]
    assert sum(cause(sample) == "complete" for sample in samples) > 0.98 * len(samples) > 500
    for caller in ["with_alloca", "tail_calls", "on_trap", "jump_out", "never_returns"]:
        if "-O0" not in flags or caller != "tail_calls":
            assert_whole(taken_in(samples, "leaf", caller))


def test_a_signal_adds_the_trampoline_and_the_interrupted_pc(here):
    samples = taken_in(scene(here, "signals", dump=32768).replay(), "leaf", "on_trap")
    assert_whole(samples)
    for sample in samples:
        assert functions(sample)[3:5] == ["trap_at_entry", "on_signal"]
        assert [frame["method"] for frame in sample["frames"]].count("signal") == 2


def test_lazy_binding(here):
    program = here.compile("scenes", *SCENES, "-Wl,-z,lazy")
    samples = below_main(Stepped(here, program, "deep", every=3, dump=32768).replay())
    in_loader = [sample for sample in samples if "/ld-" in sample["frames"][0]["module"]]
    assert_whole(in_loader)


def test_an_exception_in_flight(here):
    here.need("g++")
    program = here.compile("throw", "exceptions.cc", "-Wl,-z,now", compiler="g++")
    samples = Stepped(here, program, every=7, dump=16384).replay("--backend", "none")
    known = below_main(samples)
    assert sum(cause(sample) == "complete" for sample in known) > 0.99 * len(known) > 500
    assert any("_Unwind_RaiseException" in functions(sample) for sample in known)
    assert_whole(taken_in(samples, "Guard::~Guard"))
    # libgcc overwrites its own frame to land, which is nobody's fault.
    assert set(map(cause, samples)) <= {"complete", "no-cfi", "stack-switched"}


@pytest.mark.parametrize("options", [[], ["--no-repair"]], ids=str)
def test_wrong_and_missing_cfi_never_gives_a_trusted_wrong_frame(here, options):
    routines = ["without_cfi", "unrecorded_push", "false_end", "undefined_opcode", "red_zone",
                "red_zone_cfa", "framed_without_cfi", "opaque_without_cfi", "generated_code"]
    # The first scenes leave old return addresses on the stack, as bait.
    samples = scene(here, "tail_calls", "dynamic_frames", *routines).replay(*options)
    assert {"complete", "no-cfi", "bad-cfi", "below-sp", "jit-code"} <= set(map(cause, samples))
