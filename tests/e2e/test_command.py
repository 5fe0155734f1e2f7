"""`run` as a launcher: arguments, exit statuses, signals and the terminal."""

import signal
import subprocess

import pytest
from support.machine import USER, eventually
from support.sessions import as_root


@pytest.mark.parametrize("script, status", [("true", 0), ("exit 42", 42), ("kill -TERM $$", 143)])
def test_it_exits_as_the_command_does(home, script, status):
    assert home.run(script).returncode == status


def test_it_exits_as_a_shell_does_when_nothing_can_run(home):
    home.write("project/text")
    assert home.execute("credguard", "run", "no-such-program").returncode == 127
    assert home.execute("credguard", "run", "./text").returncode == 126


@pytest.mark.parametrize("arguments", [[], ["--nonsense", "true"], ["-c", "true", "true"], ["--keep-fd", "9", "true"],
                                       ["--settings", "missing.json", "true"], ["--project"], ["--audit", "true"],
                                       ["--backend", "bpf", "true"], ["--backend", "other", "true"]])
def test_its_own_failure_is_125(home, arguments):
    done = home.execute("credguard", "run", *arguments)
    assert done.returncode == 125 and done.stderr.startswith("credguard: ")


@pytest.mark.parametrize("arguments", [[], ["nonsense"], ["policy", "extra"], ["policy", "--json=1"], ["attach"],
                                       ["detach", "--cgroup", "/no/such"]])
def test_bad_usage_is_2(home, arguments):
    done = home.execute("credguard", *arguments)
    assert done.returncode == 2 and done.stderr and not done.stdout


def test_help_lists_the_options(home):
    assert "--keep-fd N" in home.bare("credguard run --help")
    assert "attach" in home.bare("credguard --help")


def test_flags_after_the_command_go_to_it(home):
    assert home.bare("credguard run printf '%s ' --json -c --help") == "--json -c --help "


def test_streams_identity_and_directory_are_kept(home):
    done = home.run("cat; id -un; pwd; umask; echo error >&2", input="input\n", umask=0o027)
    assert (done.stdout, done.stderr) == (f"input\n{USER}\n{home.project}\n0027\n", "error\n")


def test_root_runs_the_command_as_the_user_it_acts_for(home):
    home.write(".ssh/id")
    done = as_root("run", "--backend", "ns", "--user", USER, "-c", "id -un; cat ~/.ssh/id", cwd=home.project)
    assert done.stdout == f"{USER}\n" and "Permission denied" in done.stderr


def test_root_itself_is_refused_too(home):
    home.write(".ssh/id")
    done = as_root("run", "--backend", "ns", "-c", "id -u; umount ~/.ssh; cat ~/.ssh/id", cwd=home.project, env=home.env)
    assert done.stdout == "0\n" and "Permission denied" in done.stderr, done.stderr


def start(home, script):
    process = subprocess.Popen(["credguard", "run", "-c", script], **home.as_user(stdout=subprocess.PIPE))
    assert process.stdout.readline() == "ready\n"
    return process


def test_sigterm_runs_the_command_s_trap(home):
    process = start(home, "trap 'exit 7' TERM; echo ready; sleep 100 & wait")
    process.terminate()
    assert process.wait(30) == 7


def test_sigkill_leaves_no_process_and_no_trace(home):
    process = start(home, "setsid sleep 100 & echo ready; wait")
    process.send_signal(signal.SIGKILL)
    process.communicate(timeout=30)  # the pipe ends only when its last holder has
    eventually(lambda: not list(home.project.iterdir()))


def test_an_interactive_shell_behaves_as_a_plain_one(home):
    def screen_after(keys, wanted):
        home.bare(f"tmux send-keys {keys}")
        eventually(lambda: wanted in home.bare("tmux capture-pane -p"))

    home.env["TMUX_TMPDIR"] = str(home.path)
    home.bare("tmux new-session -d -x 100 -y 50 'credguard run -- bash --norc'")
    try:
        screen_after("'echo $((6 * 7)) >/dev/tty' Enter", "42")
        screen_after("'(echo started$((1 + 1)); exec sleep 100)' Enter", "started2")
        screen_after("C-z", "Stopped")
        screen_after("'clear; fg' Enter", "( echo started")
        screen_after("C-c", "^C")
        screen_after("'echo status $?' Enter", "status 130")
        home.bare("tmux resize-window -x 77 -y 40")
        screen_after("'stty size' Enter", "40 77")
    finally:
        home.execute("tmux", "kill-server")
