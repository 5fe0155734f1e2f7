"""Settings files from public repositories. They are not part of this project, so these tests exist only
where ../shared/data does."""

import pathlib

from support.home import SECRET

DATA = pathlib.Path(__file__).resolve().parents[3] / "shared/data/settings"
__test__ = DATA.is_dir()


def install(home, source, directory):
    home.write(f"{directory}/.claude/settings.json", (DATA / source / "settings.json").read_bytes())


def test_a_project_that_denies_the_home_cannot_reopen_the_preset(home, web):
    install(home, "apache-magpie", "project")
    for name in "notes", ".gitconfig", ".cache/item", ".gnupg/key", "project/source":
        home.write(name, "")
    home.env["TWINE_PASSWORD"] = SECRET
    home.output("cat ~/.gitconfig source; curl -sS https://api.github.com/")
    for script in "cat ~/notes", "cat ~/.cache/item", "cat ~/.gnupg/key", "touch ~/.cache/new", "printenv TWINE_PASSWORD":
        home.refuses(script)


def test_a_project_s_relative_denies_are_in_the_project(home, web):
    install(home, "hoangsonww-Claude-Code-Agent-Monitor", "project")
    for name in ".env", "secrets/a", "sub/.env", ".env.example":
        home.write(f"project/{name}")
    home.output("cat sub/.env .env.example")
    for script in "cat .env", "cat secrets/a", "curl -sS https://api.github.com/":
        home.refuses(script)


def test_a_user_s_file_applies_although_it_is_not_enabled(home, web):
    install(home, "ikuwow-dotfiles", ".")
    for name in ".ssh/known_hosts", ".ssh/config":
        home.write(name)
    home.output("cat ~/.ssh/known_hosts; curl -sS https://api.github.com/")
    home.refuses("cat ~/.ssh/config")


def test_a_user_s_credential_files_have_no_exceptions(home):
    install(home, "yutkat-dotfiles", ".")
    home.env["CACHIX_AUTH_TOKEN"] = SECRET
    for name in ".ssh/known_hosts", ".npmrc":
        home.write(name)
        home.refuses(f"cat ~/{name}")
    home.refuses("printenv CACHIX_AUTH_TOKEN")
