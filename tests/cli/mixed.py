"""One recording with several causes and tasks, for the tests of the command line."""
import copy
import shutil

from conftest import Workplace
from perf_editor import COMM, Note, Recording, fork
from truth import scene

PARENT, CHILD, THREAD = 100, 200, 201


def mixed(here):
    """Copies it to perf.data. Its samples go by turns to a parent, its child, and a thread."""
    shared = Workplace(here.folder.parent)
    path = shared.folder / "mixed.data"
    if not path.exists():
        scene(shared, "with_cfi", "without_cfi", "deep", "cfa_in_rbx", "unrecorded_push", every=3,
              dump=2048, output=path.name)
        with Recording(path) as recording:
            for record in recording.records:
                record.pid = record.tid = PARENT
            first = recording.samples[0]
            at = recording.records.index(first)
            recording.records[at:at] = [fork(CHILD, PARENT, first.time - 2),
                                        Note(COMM, CHILD, first.time - 1, b"", b"child")]
            for sample in recording.samples[1::3]:
                sample.pid = sample.tid = CHILD
            for sample in recording.samples[2::3]:
                sample.pid, sample.tid = CHILD, THREAD
    return shutil.copy(path, here.folder / "perf.data")


def lengthened(here, times):
    """The same, with its samples over and over. Returns how many there are."""
    with Recording(mixed(here)) as recording:
        samples = recording.samples
        for turn in range(1, times):
            for sample in map(copy.copy, samples):
                sample.time += turn * samples[-1].time
                recording.records.append(sample)
    return len(samples) * times
