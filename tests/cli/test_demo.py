from conftest import DEMO


def test_the_summary_adds_up(here):
    summary = here.summary(*DEMO)
    samples = here.samples(*DEMO)
    assert [sample["sample"] for sample in samples] == list(range(summary["samples"]))
    assert summary["complete"] + sum(row["samples"] for row in summary["causes"]) == len(samples)
    assert {"stack-truncated", "no-cfi"} <= {row["cause"] for row in summary["causes"]}


def test_a_disagreement_lists_the_backends_that_are_right(here):
    [row] = here.summary(*DEMO)["differences"]
    assert (row["right"], row["wrong"], row["reason"]) == (["libunwind"], "libdw", "rbx-cfa")
