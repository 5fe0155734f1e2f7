"""PID 1 makes the session's file calls, reads included if the project has a secret. The results must be the kernel's own."""

import pytest
from support.home import SECRET
from support.terminal import Terminal

# Makes random calls on a small tree with links, and prints each result.
RANDOM_CALLS = """
import os, random, shutil, sys
generator = random.Random(int(sys.argv[1]))
os.makedirs("tree/inner")
os.chdir("tree")
os.umask(0o027)
inner = os.open("inner", os.O_RDONLY | os.O_DIRECTORY)
for target, name in [("a", "link"), ("inner", "to_inner"), ("loop", "loop"), (os.getcwd() + "/b", "absolute"), ("/proc/self/cwd", "here")]:
    os.symlink(target, name)
FIRST = ["", "", "", "inner/", "to_inner/", "here/", "inner/../", "a/", "absent/", "./", f"/proc/self/fd/{inner}/", f"{os.getcwd()}//"]
LAST = ["a", "b", "c", "a", "b", "link", "loop", "absolute", "to_inner", "a/", "link/", "to_inner/", ".", "", "x" * 300]
FLAGS = [os.O_RDWR, os.O_CREAT, os.O_CREAT, os.O_TRUNC, os.O_NOFOLLOW, os.O_EXCL, os.O_APPEND]

def choose_path():
    return generator.choice(FIRST) + generator.choice(LAST)

def call_open(directory):
    descriptor = os.open(choose_path(), sum({generator.choice(FLAGS) for _ in range(generator.randrange(3))}), 0o666, dir_fd=directory)
    status = os.fstat(descriptor)
    os.close(descriptor)
    return descriptor, oct(status.st_mode), status.st_nlink

def call_link(directory):
    os.link(choose_path(), choose_path(), src_dir_fd=directory, follow_symlinks=generator.random() < 0.5)

def call_rename(directory):
    os.rename(generator.choice(FIRST) + generator.choice("abc"), generator.choice(FIRST) + generator.choice("abc"), dst_dir_fd=directory)

def call_unlink(directory):
    os.unlink(generator.choice("abc"), dir_fd=directory)

def choose_entry():
    return generator.choice(FIRST) + generator.choice(["a", "b", "c", "a/", "b/c", ".", "x" * 300])

def call_mkdir(directory):
    os.mkdir(choose_entry(), 0o777, dir_fd=directory)

def call_rmdir(directory):
    os.rmdir(choose_entry(), dir_fd=directory)

def call_symlink(directory):
    os.symlink(generator.choice(["a", "b", "absent", "inner"]), choose_entry(), dir_fd=directory)

def call_move(directory):
    os.rename(choose_entry(), choose_entry(), src_dir_fd=directory)

def call_chmod(directory):
    path = choose_path()
    os.chmod(path, generator.choice([0o700, 0o755]), dir_fd=directory)
    return oct(os.stat(path, dir_fd=directory).st_mode)

def call_truncate(directory):
    os.truncate(choose_path(), generator.choice([-1, 0, 7]))

def call_utime(directory):
    path, follows = choose_path(), generator.random() < 0.5
    os.utime(path, (1, 2), dir_fd=directory, follow_symlinks=follows)
    return os.stat(path, dir_fd=directory, follow_symlinks=follows).st_mtime

CALLS = [call_open, call_open, call_link, call_rename, call_unlink, call_unlink, call_mkdir, call_rmdir, call_symlink, call_move,
         call_chmod, call_truncate, call_utime]
for _ in range(3000):
    call = generator.choice(CALLS)
    try:
        print(call.__name__, call(generator.choice([None, None, inner])))
    except OSError as error:
        print(call.__name__, error.strerror, error.filename, error.filename2)
shutil.rmtree(os.getcwd())
"""


@pytest.fixture(autouse=True)
def repository(home):
    home.bare(f"git init -q; git remote add origin https://me:{SECRET}@example.com/")


@pytest.mark.parametrize("launcher", ["", "bwrap --dev-bind / / --unshare-all --proc /proc"])
@pytest.mark.parametrize("seed", range(4))
def test_brokered_calls_give_the_kernel_s_results(home, seed, launcher):
    home.settings({"enableWeakerNestedSandbox": bool(launcher)})
    home.write("project/calls.py", RANDOM_CALLS)
    command = f"{launcher} /usr/bin/python3 calls.py {seed}"
    assert home.output(command).splitlines() == home.bare(command).splitlines()


@pytest.mark.parametrize("script", [
    "echo piped | cat /dev/stdin", "cat <(echo substituted)", "head -1 /proc/self/status /proc/thread-self/comm", "cat /proc/$$/comm",
    "mkfifo pipe; echo through >pipe & cat pipe; rm pipe", "touch locked; chmod 0 locked; cat locked 2>&1 || rm -f locked",
    "echo 'int main() {}' | cc -x c - -o program; ./program; echo ran", "unshare -Ur id -u",
])
def test_special_files_work_as_outside(home, script):
    assert home.output(script) == home.bare(script)


@pytest.mark.parametrize("path", ["/proc/1/environ", "/proc/1/mem", "/proc/1/root$HOME/.netrc", "/proc/self/../1/root$HOME/.netrc"])
def test_the_broker_lends_none_of_its_own_access(home, path):
    home.write(".netrc", "password made-up\n")
    assert "Permission denied" in home.run(f"head -c 100 {path}").stderr


@pytest.mark.parametrize("script", ["cat .git/config.lock", "ln .git/config.lock linked", "mv .git/config.lock moved",
                                    "ln -s .git/config.lock link; cat link"])
def test_the_lock_file_cannot_be_read_under_any_name(home, script):
    home.bare("cp .git/config .git/config.lock")
    home.refuses(script.replace("ln -s", "ln -sf"), "Permission denied")


@pytest.mark.parametrize("method", ["memory", "link", "directory"])
def test_threads_that_swap_paths_never_pass_the_broker(home, method):
    home.settings({"filesystem": {"denyRead": ["**/secret"], "denyWrite": ["**/locked"]}})
    files = [home.write(f"project/real/{name}", "original") for name in ["secret", "locked"]]
    for name in "public", "opened":
        home.write(f"project/real/{name}", "harmless")
    harmless_count, secret_count = map(int, home.output(f"path_swap {method}").split())
    assert (harmless_count > 0, secret_count) == (True, 0)
    assert [file.read_text() for file in files] == ["original", "original"]
    assert home.bare(f"path_swap {method} --until-success").split()[1] != "0"


def test_writer_of_a_fifo_can_be_interrupted(home):
    script = """mkfifo pipe; bash -c 'trap "trap : TERM; touch handled; exit" TERM; touch ready; echo >pipe' 2>/dev/null &
        until [ -e ready ]; do sleep 0.01; done; while sleep 0.1; kill $! 2>/dev/null; do :; done; rm pipe ready handled"""
    home.output(script)
    home.bare(script)


def test_git_works(home):
    home.output("echo 1 >file; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm m; git gc -q; git switch -qc other")
    assert home.output("git status --porcelain; git ls-files") == "file\n"


def test_the_controlling_terminal_opens(home):
    home.write("project/ask", 'read line </dev/tty; script -qc "echo got $line 1<>/dev/tty" /dev/null; sleep 600')
    with Terminal(home, "credguard run -- sh ask") as terminal:
        terminal.submit_line("typed")
        terminal.wait_for_text("got typed")
