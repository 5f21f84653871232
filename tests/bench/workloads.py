"""Three real workloads, recorded with perf: an interpreter, one long compile, many short ones."""
import resource
import subprocess
from collections.abc import Callable
from pathlib import Path

TARGET_SAMPLES = 20_000
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}

PYTHON_SCRIPT = """
import ast, difflib, json, pickle, re, zlib
source = open(difflib.__file__).read()
for turn in range(70):
    tree = ast.parse(source)
    compile(tree, "difflib", "exec")
    words = re.findall(r"\\w+", ast.unparse(tree))
    table = [{"word": word, "at": [at, turn]} for at, word in enumerate(sorted(words))]
    zlib.compress(pickle.dumps(json.loads(json.dumps(table))))
"""

CXX_SOURCE = """
#include <bits/stdc++.h>
template <int N> struct Item {
    std::string name;
    std::array<int, N> values;
    bool operator<(const Item &other) const { return values < other.values; }
};
template <int N> size_t work(const std::string &text) {
    std::map<std::string, std::vector<Item<N>>> groups;
    std::regex word("[a-z]+");
    for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
        groups[at->str()].push_back({text, {}});
    for (auto &group : groups)
        std::stable_sort(group.second.begin(), group.second.end());
    if constexpr (N > 1)
        return groups.size() + work<N - 1>(text);
    return groups.size();
}
int main(int, char **argv) { return work<4>(argv[0]); }
"""

C_SOURCE = """
#include <stdio.h>
#include <string.h>
int count(FILE *file, const char *word) {
    char line[256];
    int found = 0;
    while (fgets(line, sizeof line, file))
        found += strstr(line, word) != NULL;
    return found;
}
"""


def python_command(folder: Path) -> list[str]:
    (folder / "work.py").write_text(PYTHON_SCRIPT)
    return ["python3", "work.py"]


def compile_command(folder: Path) -> list[str]:
    (folder / "long.cc").write_text(CXX_SOURCE)
    return ["g++", "-std=c++17", "-O2", "-S", "long.cc"]


def many_compiles_command(folder: Path) -> list[str]:
    (folder / "short.c").write_text(C_SOURCE)
    return ["sh", "-c", "for turn in $(seq 250); do gcc -O2 -c short.c; done"]


WORKLOADS: dict[str, Callable[[Path], list[str]]] = {
    "py": python_command,
    "cc": compile_command,
    "many": many_compiles_command,
}


def processor_seconds(command: list[str], folder: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder, env=ENVIRONMENT, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def recording(name: str, folder: Path) -> Path:
    """Records the workload, unless an earlier run has left its recording in the folder."""
    data = folder / f"{name}.data"
    if data.exists():
        return data
    command = WORKLOADS[name](folder)
    # A dry run finds the rate that gives the same number of samples on any machine.
    rate = round(TARGET_SAMPLES / processor_seconds(command, folder))
    print(f"Recording {name} at {rate} Hz", flush=True)
    partial = data.with_suffix(".partial")
    if subprocess.call(["perf", "record", "--quiet", "-e", "cpu-clock", "-F", str(rate),
                        "--call-graph", "dwarf", "-o", partial.name, "--", *command],
                       cwd=folder, env=ENVIRONMENT | {"HOME": str(Path.home())}):
        raise SystemExit("perf cannot record here; `unwind-replay doctor` says why")
    return partial.rename(data)
