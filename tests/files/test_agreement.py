"""Random trees and policies get the same verdicts from user/policy, the namespace sandbox and the kernel."""

import random

from support.home import denying

NAMES = ["a", "b", ".env", "key.pem", "id_1", "config.json", "a-name-that-is-longer-than-32-bytes.pem"]
WILDCARDS = ["*", "**", "*.pem", "id_?", "[ab]", ".e*", "*o*"]


def make_tree(chance, home):
    files, directories = [], ["project", "outside"]
    for directory in directories:
        for name in chance.sample(NAMES, 4):
            is_directory = directory.count("/") < 3 and chance.random() < 0.4
            (directories if is_directory else files).append(f"{directory}/{name}")
    for name in files:
        home.write(name)
    links = {f"{chance.choice(directories)}/link{number}": chance.choice(files + directories[2:]) for number in range(3)}
    for link, target in links.items():
        (home.path / link).symlink_to(home.path / target)
        (files if target in files else directories).append(link)
    return files, directories


def make_pattern(chance, paths):
    parts = chance.choice(paths).split("/")
    return "/".join(["~", parts[0], *(chance.choice(WILDCARDS) if chance.random() < 0.3 else part for part in parts[1:])])


def make_policy(chance, paths, **counts):
    return {key: [make_pattern(chance, paths) for _ in range(chance.randint(0, most))] for key, most in counts.items()}


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.option.seeds))


def test_every_back_end_agrees_with_the_policy(home, sessions, seed):
    chance = random.Random(seed)
    files, directories = make_tree(chance, home)
    for scope in "managed", "user", "project":
        rules = make_policy(chance, files + directories, denyRead=2, allowRead=3, denyWrite=1, allowWrite=2, files=1)
        home.settings({**denying(*rules.pop("files")), "filesystem": rules}, scope)
    paths = " ".join(f"~/{name}" for name in files)

    assert home.bare(f"print_access system {paths}") == "w" * len(files)
    wanted = dict(zip(files, home.bare(f"print_access policy {paths}"), strict=True))
    assert dict(zip(files, home.output(f"print_access system {paths}"))) == wanted
    if sessions.backend == "bpf":  # as root, `run` leaves every deny to the kernel
        done = sessions.run_as_root("--backend", "bpf", "-c", f"print_access system {paths}")
        assert dict(zip(files, done.stdout)) == wanted, done.stderr
