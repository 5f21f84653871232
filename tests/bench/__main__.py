"""Times unwind-replay against its peers on real recordings, or alone on huge synthetic ones.

The exit status is 1 if a goal is missed."""
import argparse
import sys
from pathlib import Path

from tests.bench import peers, scale
from tests.bench.workloads import WORKLOADS


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("program", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--scale", action="store_true",
                        help="measure time and memory on synthetic recordings (needs 5 GB of disk)")
    parser.add_argument("--only", action="append", choices=[*WORKLOADS, *scale.SHAPES],
                        help="just this workload, or this shape of synthetic recording")
    parser.add_argument("--runs", type=int, default=5, help="timed runs against the peers")
    parser.add_argument("--folder", type=Path, default=Path("build-bench"),
                        help="where the recordings are kept")
    options = parser.parse_args()
    known = list(scale.SHAPES) if options.scale else list(WORKLOADS)
    names = options.only or known
    if not set(names) <= set(known):
        parser.error(f"--only takes {', '.join(known)} here")
    if options.runs < 1:
        parser.error("--runs takes 1 or more")
    options.folder.mkdir(parents=True, exist_ok=True)
    program, folder = options.program.resolve(), options.folder.resolve()
    if options.scale:
        return 0 if scale.run(program, names, folder) else 1
    return 0 if peers.run(program, names, folder, options.runs) else 1


if __name__ == "__main__":
    sys.exit(main())
