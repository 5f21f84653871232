"""Wall time against perf script and samply, on the same recordings in the same run."""
import json
import os
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from tests.bench.workloads import recording

Command = list[str | Path]


@dataclass
class Race:
    ours: str
    peer: str
    goal: float


RACES = [Race("summary", "perf script", 5), Race("--backend none", "samply import", 5),
         Race("--sample LAST", "perf script", 15)]


def find_samply(folder: Path) -> Path | None:
    if on_path := shutil.which("samply"):
        return Path(on_path)
    installed = folder / "samply/bin/samply"
    if not installed.exists() and shutil.which("micromamba"):
        print(f"Installing samply from conda-forge in {folder / 'samply'}", flush=True)
        subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", folder / "samply",
                        "--channel", "conda-forge", "samply"], stdout=subprocess.DEVNULL)
    return installed if installed.exists() else None


def seconds(command: Command) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                          env=os.environ | {"DEBUGINFOD_URLS": ""})
    elapsed = time.perf_counter() - start
    if done.returncode:
        raise SystemExit(f"{command[0]} failed: {done.stderr.decode(errors='replace')}")
    return elapsed


def medians(commands: dict[str, Command], runs: int) -> dict[str, float]:
    """The commands take turns, so that a busy spell costs all alike. Round one warms the cache."""
    rounds = [{name: seconds(command) for name, command in commands.items()}
              for _ in range(1 + runs)]
    return {name: statistics.median(times[name] for times in rounds[1:]) for name in commands}


def describe(program: Path, data: Path) -> int:
    """Prints what the recording holds and what each library did, and returns the sample count."""
    summary = json.loads(subprocess.check_output([program, data, "--json"]))
    work = {backend["name"]: backend["frames"] for backend in summary["backends"]}
    if not (work.get("libdw") and work.get("libunwind")):
        raise SystemExit(f"a library unwound nothing, so the times would mean nothing: {work}")
    print(f"\n{data.name}: {data.stat().st_size / 1e6:.0f} MB, {summary['samples']:,} samples, "
          f"{work['libdw']:,} frames from libdw, {work['libunwind']:,} from libunwind", flush=True)
    return int(summary["samples"])


def report(race: Race, times: dict[str, float]) -> bool:
    row = f"  {race.ours:15}{times[race.ours]:7.3f} s   {race.peer:14}"
    if race.peer not in times:
        print(f"{row}skipped: neither samply nor a micromamba that installs it is on the PATH")
        return True
    ratio = times[race.peer] / times[race.ours]
    print(f"{row}{times[race.peer]:7.3f} s {ratio:7.1f}x   goal {race.goal:2}x   "
          f"{'met' if ratio >= race.goal else 'MISSED'}", flush=True)
    return ratio >= race.goal


def run(program: Path, names: list[str], folder: Path, runs: int) -> bool:
    if not shutil.which("perf"):
        raise SystemExit("this benchmark needs perf; --scale does not")
    samply = find_samply(folder)
    recordings = [recording(name, folder) for name in names]
    print(f"Medians of {runs} runs on {len(os.sched_getaffinity(0))} processors")
    met = []
    for data in recordings:
        commands: dict[str, Command] = {
            "summary": [program, data],
            "perf script": ["perf", "script", "--no-inline", "-F", "tid,ip", "-i", data],
            "--backend none": [program, data, "--backend", "none"],
            "--sample LAST": [program, data, "--sample", str(describe(program, data) - 1)],
        }
        if samply:
            commands["samply import"] = [samply, "import", "--save-only", data,
                                         "-o", folder / "profile.json.gz"]
        times = medians(commands, runs)
        met += [report(race, times) for race in RACES]
    return all(met)
