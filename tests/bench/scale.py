"""Time and memory on synthetic recordings, at a usual size and at ten times that."""
import contextlib
import json
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.bench import synthetic

GROWTH = 10
# Time may grow as the input does; the rest is room for noise.
MAX_TIME_GROWTH = 1.25 * GROWTH
MAX_MEGABYTES = 256
POLL_SECONDS = 0.005

SHAPES: dict[str, tuple[Callable[[synthetic.Recorder, int], Iterator[bytes]], int]] = {
    "samples": (synthetic.many_samples, 25_000),
    "processes": (synthetic.many_processes, 1_000),
    "mappings": (synthetic.many_mappings, 10_000),
}


@dataclass
class Cost:
    seconds: float
    megabytes: float


def family(pid: int) -> Iterator[int]:
    yield pid
    with contextlib.suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from family(int(child))


def private_megabytes(pid: int) -> float:
    """Anonymous memory of the process and its workers, and once the memory that they share."""
    anonymous = shared = 0
    for member in family(pid):
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{member}/status").read_text()
            kilobytes = dict(re.findall(r"Rss(\w+):\s*(\d+)", status))
            anonymous += int(kilobytes.get("Anon", 0))
            shared = max(shared, int(kilobytes.get("Shmem", 0)))
    return (anonymous + shared) * 1024 / 1e6


def measure(program: Path, data: Path, piped: bool, samples: int) -> Cost:
    with contextlib.ExitStack() as stack:
        output = stack.enter_context(tempfile.TemporaryFile())
        start = time.perf_counter()
        source = stack.enter_context(
            subprocess.Popen(["cat", data], stdout=subprocess.PIPE)).stdout if piped else None
        replay = stack.enter_context(subprocess.Popen(
            [program, "-" if piped else data, "--symfs", synthetic.SYSROOT, "--json"],
            stdin=source, stdout=output))
        peak = 0.0
        while replay.poll() is None:
            peak = max(peak, private_megabytes(replay.pid))
            time.sleep(POLL_SECONDS)
        cost = Cost(time.perf_counter() - start, peak)
        output.seek(0)
        if replay.returncode or json.load(output)["samples"] != samples:
            raise SystemExit(f"{data}: not all {samples} samples were replayed")
    return cost


def measure_forms(program: Path, shape: str, factor: int, folder: Path) -> dict[str, Cost]:
    generate, count = SHAPES[shape]
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        data, packed = Path(scratch, "perf.data"), Path(scratch, "perf.data.zst")
        recorder = synthetic.Recorder()
        recorder.write(data, generate(recorder, count * factor))
        subprocess.run(["zstd", "--quiet", "-1", data, "-o", packed], check=True)
        print(f"  {count * factor:,} {shape}: {data.stat().st_size / 1e6:,.0f} MB", flush=True)
        return {"file": measure(program, data, False, recorder.samples),
                "piped": measure(program, data, True, recorder.samples),
                "zstd": measure(program, packed, False, recorder.samples)}


def report(form: str, small: Cost, large: Cost) -> bool:
    growth = large.seconds / small.seconds
    met = growth <= MAX_TIME_GROWTH and max(small.megabytes, large.megabytes) <= MAX_MEGABYTES
    print(f"  {form:6}{small.seconds:7.2f} s ->{large.seconds:7.2f} s {growth:6.1f}x"
          f"{small.megabytes:9.0f} MB ->{large.megabytes:5.0f} MB   {'met' if met else 'MISSED'}")
    return met


def run(program: Path, names: list[str], folder: Path) -> bool:
    print(f"Goals at {GROWTH} times the input: at most {MAX_TIME_GROWTH} times the time, "
          f"and {MAX_MEGABYTES} MB of private memory")
    met = []
    for shape in names:
        print(f"\n{shape}")
        small, large = (measure_forms(program, shape, factor, folder) for factor in (1, GROWTH))
        met += [report(form, small[form], large[form]) for form in small]
    return all(met)
