"""--help, the manual page and the completions know all that the program does."""
import os
import pty
import re
import select
import subprocess

import pytest
from conftest import ROOT

SOURCE = (ROOT / "replay/cli/options.c").read_text()
OPTIONS = set(re.findall(r'\{"(-[-\w]+)", [A-Z]', SOURCE))
COMMANDS = re.findall(r'"(\w+)"', re.search(r"command_names\[\w+\] = \{(.*?)\}", SOURCE, re.S)[1])
MANUAL = (ROOT / "packaging/unwind-replay.1.scd").read_text()

# Each shell is asked on a terminal, by a key, and prints its matches between two marks.
BASH = r"""
source "$ROOT/packaging/unwind-replay.bash"
_spy() { _unwind_replay "$@"; printf '%s\n' '<''<' "${COMPREPLY[@]}" '>''>'; COMPREPLY=(); }
complete -F _spy unwind-replay
"""
ZSH = r"""
ln -s "$ROOT/packaging/unwind-replay.zsh" ~/_unwind-replay
fpath=(~ $fpath)
autoload -U compinit && compinit -u -D
compadd() {
  if [[ -z ${(M)@:#-[ODA]} ]]; then
    local -a found
    builtin compadd -O found "$@"
    matches+=($found)
  fi
  builtin compadd "$@"
}
_spy() { local -aU matches; _main_complete; print -l '<''<' $matches '>''>'; compstate[list]= }
zle -C spy complete-word _spy
bindkey -e && bindkey '^I' spy
"""


def words_of(text):
    return set(re.findall(r"[-\w]+", text))


def causes(here):
    return set(here.run("--cause", "?", status=2).stderr.split("there are:")[1].strip().split(", "))


@pytest.fixture(params=["bash", "zsh"])
def complete(here, request):
    """Gives the matches for a command line, less the program's name."""
    here.need(request.param)
    (here.folder / "setup").write_text(BASH if request.param == "bash" else ZSH)
    ours, theirs = pty.openpty()
    shell = subprocess.Popen(
        ["bash", "--norc", "-i"] if request.param == "bash" else ["zsh", "-f", "-i"],
        stdin=theirs, stdout=theirs, stderr=theirs, cwd=here.folder, start_new_session=True,
        env=here.env | {"ROOT": str(ROOT), "TERM": "dumb", "LC_ALL": "C", "INPUTRC": "/dev/null"})
    os.close(theirs)

    def answer(keys):
        os.write(ours, keys.encode())
        output = ""
        while not (found := re.search(r"<<(.*)>>", output, re.S)):
            assert select.select([ours], [], [], 60)[0], output
            output += os.read(ours, 4096).decode()
        return set(found[1].split())

    answer("source ./setup; echo '<''<>''>'\n")
    yield lambda line: answer(f"\x15unwind-replay {line}\t")
    shell.kill()
    shell.wait()
    os.close(ours)


def test_the_source_was_understood():
    assert {"--sample", "-o", "--call-graph"} <= OPTIONS and "doctor" in COMMANDS


def test_help_names_every_option(here):
    assert (OPTIONS | set(COMMANDS)) - words_of(here.run("--help").stdout) == set()


def test_the_manual_has_an_entry_for_every_option_command_and_cause(here):
    entries = words_of(" ".join(re.findall(r"^(\*.*)\n\t", MANUAL, re.MULTILINE)))
    assert {entry for entry in entries if re.match(r"-+[a-z]", entry)} == OPTIONS
    assert (set(COMMANDS) | causes(here)) - entries == set()


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_completion_offers_the_options_that_a_command_takes(here, complete, command):
    # The option that follows keeps the command from running.
    taken = {option for option in OPTIONS if "does not apply" not in
             here.run(*command.split(), option, "--none", "--none", status=2).stderr}
    assert complete(f"{command} -") == taken


def test_completion_offers_commands_values_and_paths(here, complete):
    (here.folder / "some.data").touch()
    (here.folder / "some-root").mkdir()
    assert complete("") >= {*COMMANDS, "some.data"}
    assert complete("perf.data --cause ") == causes(here)
    assert complete("--format h") == complete("--format=h") == {"html"}
    assert complete("check --format j") == {"junit"}
    assert complete("--backend libdw,libu") in ({"libunwind"}, {"libdw,libunwind"})
    assert complete("--symfs some") == {"some-root"}
    assert complete("export some.") == {"some.data"}
    assert complete("--sample ") == set()
