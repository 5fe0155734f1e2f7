"""No process in the session holds a real value, under any name or in any file that it starts with."""

import pathlib

import pytest
from support.home import EXAMPLE, OTHER_SECRET, SECRET

DENIED = "ghp_DeniedAndMadeUp0123456789"


@pytest.fixture(autouse=True)
def example(home):
    home.settings(EXAMPLE)
    home.env.update(GH_TOKEN=SECRET, GITHUB_TOKEN=DENIED)


def memory_of(pid):
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in pathlib.Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            if line.split()[1].startswith("rw"):
                memory.seek(start)
                yield memory.read(end - start)


def descendants(pid):
    for child in pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        yield child
        yield from descendants(child)


def test_only_the_supervisor_has_a_secret_in_memory(home, sessions):
    home.write(".bashrc", f"export NPM_TOKEN={OTHER_SECRET}\nexport COPY={SECRET}\n")
    home.settings(EXAMPLE, env={"GH_TOKEN": SECRET})
    home.env["URL"] = f"https://x:{SECRET}@example.com"
    supervisor = sessions.start().process.pid
    inside = list(descendants(supervisor))
    assert len(inside) == 2  # PID 1 and the shell
    for secret in SECRET, DENIED, OTHER_SECRET:
        assert not any(secret[4:].encode() in region for pid in inside for region in memory_of(pid))
    assert any(SECRET.encode() in region for region in memory_of(supervisor))


def test_the_supervisor_is_out_of_reach(home, sessions):
    shell = sessions.start()
    assert shell.allows("cat /proc/[0-9]*/comm").split().count("credguard") == 1
    assert shell("cat /proc/1/environ")[0] != 0
    assert home.execute("cat", f"/proc/{shell.process.pid}/environ").returncode != 0


def test_a_copy_under_another_name_is_masked_or_withheld(home):
    home.env.update(REMOTE=f"https://x:{SECRET}@example.com/", ALIAS=DENIED)
    sentinel, remote, alias = home.output('echo $GH_TOKEN $REMOTE ${ALIAS-unset}').split()
    assert (remote, alias) == (f"https://x:{sentinel}@example.com/", "unset")


def test_a_copy_on_the_command_line_is_masked_or_refused(home):
    assert home.output(f'test {SECRET} = "$GH_TOKEN" && echo same') == "same\n"
    done = home.run(f"echo {DENIED}")
    assert done.returncode == 125 and DENIED not in done.stdout + done.stderr


def test_a_start_up_file_gives_no_secret(home):
    home.write(".bashrc", f"alias ll=ls\r\nexport GH_TOKEN='{SECRET}'\nexport NPM_TOKEN=\"{OTHER_SECRET}\"\n")
    shown = home.output("cat ~/.bashrc")
    assert "alias ll=ls" in shown and SECRET not in shown and OTHER_SECRET not in shown


def test_the_settings_env_block_gives_no_secret(home):
    home.settings(EXAMPLE, env={"NPM_TOKEN": OTHER_SECRET, "EDITOR": "vi"})
    assert home.output("jq -c .env ~/.claude/settings.json") == '{"NPM_TOKEN":"","EDITOR":"vi"}\n'


def test_npmrc_is_shown_without_its_secrets(home):
    home.write(".npmrc", f"fund=false\n//packages.example.com/:_authToken={OTHER_SECRET}\n")
    assert home.output("cat ~/.npmrc") == "fund=false\n"


def test_the_preset_withholds_well_known_variables_and_names_them(home):
    home.env["AWS_SECRET_ACCESS_KEY"] = "madeUpAwsSecretKey"
    assert "AWS_SECRET_ACCESS_KEY" in home.refuses("printenv AWS_SECRET_ACCESS_KEY").stderr


def test_descriptors_are_closed_unless_kept(home):
    home.write("note")
    assert home.execute("bash", "-c", "credguard run -c 'cat <&7' 7<~/note").returncode == 1
    assert home.bare("credguard run --keep-fd 7 -c 'cat <&7' 7<~/note") == "content\n"
