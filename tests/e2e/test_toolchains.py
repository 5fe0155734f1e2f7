"""Which toolchains and config files of the home directory a session sees."""

import pytest
from support.home import OTHER_SECRET, SECRET
from support.machine import UID, root

SCRIPT = "#!/bin/sh\necho started\n"


def list_shown_paths(home):
    return [entry["path"].removeprefix(f"{home.path}/") for entry in home.policy()["view"]
            if entry["mode"] == "shown" and entry["path"] != str(home.project)]


def prepend_to_path(home, *names):
    home.env["PATH"] = ":".join([*(str(home.path / name) for name in names), home.env["PATH"]])


# The directory on PATH, the programs, the other files, and the expected entries.
INSTALLATIONS = {
    "nvm": (".nvm/versions/node/v26.0.0/bin", [".nvm/versions/node/v26.0.0/bin/node"], [".nvm/.cache/a"], [".nvm/versions"]),
    "rustup": (".cargo/bin", [".cargo/bin/cargo", ".rustup/toolchains/stable/bin/rustc"], [".cargo/credentials.toml", ".cargo/registry/a"],
               [".cargo/bin", ".rustup/toolchains"]),
    "pip --user": (".local/bin", [".local/bin/black"], [".local/lib/python3.13/site-packages/black.py", ".local/share/app/token"],
                   [".local/bin", ".local/lib"]),
    "pnpm": (".local/share/pnpm", [".local/share/pnpm/pnpm"], [".local/share/pnpm/store/a", ".local/share/pnpm/global/5/a"],
             [".local/share/pnpm/global", ".local/share/pnpm/pnpm"]),
    "conda": ("conda/condabin", ["conda/condabin/conda", "conda/bin/python"], ["conda/conda-meta/history", "conda/pkgs/urls.txt"],
              ["conda/bin", "conda/conda-meta", "conda/condabin"]),
    "another project": ("other/bin", ["other/bin/tool"], ["other/lib/tool.rb", "other/.env", "other/src/main.c"],
                        ["other/bin", "other/lib"]),
    "scripts beside secrets": ("bin", ["bin/tool"], ["bin/credentials.json"], ["bin/tool"]),
    "the home": (".", ["tool"], ["notes", "lib/a"], ["tool"]),
    "~/.config": (".config", [], [".config/app/token", ".config/lib/a"], []),
    "~/.local": (".local", [], [".local/share/app/token"], []),
    "~/.cargo": (".cargo", [], [".cargo/credentials.toml"], []),
}


@pytest.mark.parametrize("kind", INSTALLATIONS)
def test_path_entry_shows_its_installation_and_nothing_else(home, kind):
    directory, programs, other_files, expected = INSTALLATIONS[kind]
    for name in programs:
        home.write(name, SCRIPT, 0o755)
    for name in other_files:
        home.write(name)
    prepend_to_path(home, directory)
    assert list_shown_paths(home) == expected


def test_link_on_path_shows_its_program_and_not_a_data_file(home):
    home.write("apps/tool/bin/tool", SCRIPT, 0o755)
    home.write("apps/tool/pyvenv.cfg")
    home.write("apps/tool/notes")
    home.write("private/token")
    home.bare("mkdir ~/bin; ln -s ~/apps/tool/bin/tool ~/private/token ~/private ~/bin")
    prepend_to_path(home, "bin")
    assert list_shown_paths(home) == ["apps/tool/bin", "apps/tool/pyvenv.cfg", "bin"]


def test_link_outside_a_project_is_followed_and_one_inside_is_not(home):
    home.write("private/bin/tool", SCRIPT, 0o755)
    home.bare("mkdir bin; ln -s ~/private/bin/tool bin/tool; ln -s ~/private/bin tools; ln -s ~/private/bin ~/tools")
    prepend_to_path(home, "project/bin", "project/tools")
    assert list_shown_paths(home) == []
    prepend_to_path(home, "tools")
    assert list_shown_paths(home) == ["private/bin", "tools"]


def test_file_that_only_the_project_names_is_not_shown(home):
    home.write("private.sh")
    home.write("project/.envrc", "source ~/private.sh\n")
    assert list_shown_paths(home) == []
    home.write(".bashrc", "source ~/private.sh\n")
    assert list_shown_paths(home) == [".bashrc", "private.sh"]


CONFIG_FILES = {
    ".m2/settings.xml": f"<settings><server><id>kept</id><password>{OTHER_SECRET[4:]}</password></server>\n"
                        f"<!-- <passphrase><![CDATA[{OTHER_SECRET[4:]}]]></passphrase> -->\n"
                        f"<property><name>Private-Token</name><value>{OTHER_SECRET[4:]}</value></property></settings>\n",
    ".m2/toolchains.xml": f"<kept><password>{{{OTHER_SECRET[4:]}}}</password></kept>",
    ".gradle/gradle.properties": f"org.gradle.jvmargs=-Dkept\nrepoPassword={OTHER_SECRET[4:]}\n",
    ".cargo/config.toml": f'[registries.kept]\ntoken = "{SECRET}"\n',
    ".config/go/env": f"GOPROXY=https://user:{SECRET}@kept.example.com,direct\n",
    ".config/uv/uv.toml": f'[[index]]\nurl = "https://user:{SECRET}@kept.example.com/simple"\n',
    ".gemrc": f":sources:\n- https://user:{SECRET}@kept.example.com/\n",
    ".vimrc": f"set kept\nlet g:service_api_key = '{OTHER_SECRET[4:]}'\n",
    ".nvm/versions/node/v26.0.0/etc/npmrc": f"registry=https://kept.example.com/\n//kept.example.com/:_authToken={SECRET}\n",
}


def test_config_files_keep_their_settings_and_lose_their_secrets(home):
    for name, text in CONFIG_FILES.items():
        home.write(name, text)
    copies = home.output(f"cd; for name in {' '.join(CONFIG_FILES)}; do cat $name; printf '\\0'; done").split("\0")
    for name, copy in zip(CONFIG_FILES, copies):
        assert "kept" in copy, name
        assert SECRET not in copy and OTHER_SECRET[4:] not in copy, name


def test_git_finds_its_includes_and_its_ignore_file_through_links(home):
    home.write("dotfiles/gitconfig", "[include]\npath = ~/.config/work/git\n")
    home.write(".config/work/git", "[user]\nname = Work Name\n[core]\nexcludesFile = ~/ignored-names\n")
    home.write("ignored-names", "*.log\n")
    home.bare("ln -s dotfiles/gitconfig ~/.gitconfig; git init -q")
    assert home.output("git config user.name; git check-ignore a.log") == "Work Name\na.log\n"
    assert list_shown_paths(home) == [".config/work/git", ".gitconfig", "dotfiles/gitconfig", "ignored-names"]


def test_pyenv_can_rewrite_its_shims_and_gets_the_host_s_new_ones(home):
    host_shim = home.write(".pyenv/shims/python", SCRIPT, 0o755)
    prepend_to_path(home, ".pyenv/shims")
    assert home.output("python; echo changed >~/.pyenv/shims/python") == "started\n"
    assert host_shim.read_text() == SCRIPT
    home.write(".pyenv/shims/black", SCRIPT, 0o755)
    assert home.output("black") == "started\n"


def test_fnm_s_link_in_the_runtime_directory_still_finds_node(home):
    node = home.write(".local/share/fnm/node-versions/v26/installation/bin/node", SCRIPT, 0o755)
    root(f"install -d -o {UID} -m 700 /run/fnm-runtime; ln -sfn {node.parent.parent} /run/fnm-runtime/shell")
    home.env.update(XDG_RUNTIME_DIR="/run/fnm-runtime", PATH=f"/run/fnm-runtime/shell/bin:{home.env['PATH']}")
    assert home.output("node") == "started\n"


def test_homebrew_in_another_home_is_shown(home):
    prefix = "/home/linuxbrew/.linuxbrew"
    root(f"""mount -t tmpfs -o mode=755 tmpfs /home; mkdir -p {prefix}/{{bin,Cellar/tool/bin}}; touch /home/linuxbrew/token
        install /dev/stdin {prefix}/Cellar/tool/bin/tool; ln -s ../Cellar/tool/bin/tool {prefix}/bin""", input=SCRIPT)
    try:
        prepend_to_path(home, f"{prefix}/bin")
        assert home.output("tool; test ! -e /home/linuxbrew/token") == "started\n"
    finally:
        root("umount /home")


def test_node_below_nvm_runs_a_project_and_is_read_only(home):
    prefix = home.path / ".nvm/versions/node/v26.0.0"
    home.bare(f"""mkdir -p {prefix}/{{bin,lib/node_modules/tool}}; cd {prefix}; ln -s $(command -v node) bin
        printf '#!/usr/bin/env node\\nconsole.log("started")' >lib/node_modules/tool/cli.js; chmod +x lib/node_modules/tool/cli.js
        ln -s ../lib/node_modules/tool/cli.js bin/tool""")
    home.write("project/package.json", '{"scripts": {"test": "tool"}}')
    prepend_to_path(home, prefix / "bin")
    assert home.output("npm test --silent --no-update-notifier") == "started\n"
    home.refuses(f"touch {prefix}/bin/new", "Read-only")


def test_nix_profile_and_claude_code_s_launcher_work_through_their_links(home):
    home.write(".local/share/claude/versions/2.1.0", SCRIPT, 0o755)
    home.write("store/environment/bin/hello", SCRIPT, 0o755)
    home.bare("""cd; mkdir -p .local/bin .local/state/nix/profiles; ln -s ~/.local/share/claude/versions/2.1.0 .local/bin/claude
        ln -s .local/state/nix/profiles/profile .nix-profile; cd .local/state/nix/profiles
        ln -s profile-1-link profile; ln -s ~/store/environment profile-1-link""")
    prepend_to_path(home, ".nix-profile/bin", ".local/bin")
    assert home.output("hello; claude") == "started\nstarted\n"
