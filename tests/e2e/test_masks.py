"""Which part of a variable or a file becomes a sentinel."""

import base64
import json

import pytest
from support.home import EXAMPLE, OTHER_SECRET, SECRET, denying

SEND = 'curl -sS https://api.github.com/ -o /dev/null -H "Authorization: Bearer {}"'
CLAIMS = {"sub": "made-up-subject-0123456789", "aud": "tests", "exp": 1900000000, "roles": ["admin"]}


def encoded(value):
    return base64.urlsafe_b64encode(json.dumps(value, separators=(",", ":")).encode()).decode().rstrip("=")


JWT = f"{encoded({'alg': 'HS256'})}.{encoded(CLAIMS)}.MadeUp0Signature1For2The3Tests4Only5aBcDeFg"


def claims_of(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


def masking(path="~/file", **keys):
    return EXAMPLE | {"credentials": {"files": [{"path": path, "mode": "mask", **keys}]}}


def masking_variable(**keys):
    return EXAMPLE | {"credentials": {"envVars": [{"name": "VALUE", "mode": "mask", **keys}]}}


@pytest.mark.parametrize("before, after", [("", ""), ("", "\n"), ("\ufeff", "\r\n")])
def test_a_whole_file_is_one_secret(home, web, before, after):
    home.write("file", before + SECRET + after)
    home.settings(masking())
    sentinel = home.output(f"grep -o 'ghp_\\w*' ~/file; {SEND.format('$(grep -o ghp_[[:alnum:]]* ~/file)')}; wc -c <~/file")
    assert SECRET not in sentinel and int(sentinel.split()[1]) == len((before + SECRET + after).encode())
    assert web.last.headers["Authorization"] == f"Bearer {SECRET}"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_extract_masks_group_one_of_every_match(home, web, ending):
    home.write("file", ending.join([f"token: {SECRET}", "user: zoë", f"token: {OTHER_SECRET}", ""]))
    home.settings(masking(extract="^token: (.*)$"))
    lines = home.output(f"cat ~/file; {SEND.format('$(grep -o npm_[[:alnum:]]* ~/file)')}").splitlines()
    assert [line[:10] for line in lines] == ["token: ghp", "user: zoë", "token: npm"] and SECRET not in lines[0]
    assert web.last.headers["Authorization"] == f"Bearer {OTHER_SECRET}"


@pytest.mark.parametrize("secret, keys, copies", [
    (SECRET, {}, 0), (SECRET, {"maskDuplicates": False}, 1), ("hunter2", {}, 1), ("hunter2", {"maskDuplicates": True}, 0),
])
def test_further_copies_follow_mask_duplicates(home, secret, keys, copies):
    home.write("file", f"# was {secret}\ntoken={secret}\n")
    home.settings(masking(extract=r"token=(\S+)", **keys))
    assert home.output("cat ~/file").count(secret) == copies


@pytest.mark.parametrize("keys, status, words", [
    ({}, 1, "denied, not masked"), ({"onExtractNoMatch": "warn"}, 0, "left readable"), ({"onExtractNoMatch": "error"}, 125, "cannot mask"),
])
def test_a_file_without_a_match_follows_on_extract_no_match(home, keys, status, words):
    home.write("file", SECRET)
    home.settings(masking(extract="token=(.*)", **keys))
    done = home.run("cat ~/file")
    assert (done.returncode, done.stdout) == (status, "" if status else SECRET) and f"{words}" in done.stderr


@pytest.mark.parametrize("content, path, cause", [
    ("token".encode("utf-16"), "~/file", "UTF-16"), (b"x" * (9 << 20), "~/file", "over 8 MiB"), (b"x" * 70000, "~/file", "over 64 KiB"),
    (b"x", "~/fi*", "a pattern"), (b"x", "~/store", "a directory"),
], ids=lambda value: str(value)[:12])
def test_what_cannot_be_masked_is_denied(home, content, path, cause):
    home.write("file", content)
    home.write("store/file", content)
    home.settings(masking(path, onExtractNoMatch="warn"))
    assert cause in home.refuses(f"wc -c {'~/store/file' if 'store' in path else '~/file'}").stderr


@pytest.mark.parametrize("pattern, cause", [("token=.*", "needs a (group)"), ("(", "missing closing parenthesis")])
def test_a_bad_pattern_stops_credguard(home, pattern, cause):
    path = home.settings(masking(extract=pattern))
    done = home.run("true")
    assert done.returncode == 125 and str(path) in done.stderr and cause in done.stderr


@pytest.mark.parametrize("scope, deny", [
    ("project", denying("~/store")), ("local", {"filesystem": {"denyRead": ["~/**/file"]}}), ("managed", {"filesystem": {"denyRead": ["~/store"]}}),
])
def test_deny_beats_mask(home, scope, deny):
    home.write("store/file", SECRET)
    home.settings(masking("~/store/file"))
    home.settings(deny, scope)
    assert "denies it" in home.refuses("cat ~/store/file").stderr


def test_a_repository_cannot_mask_a_file_or_lead_a_mask_to_another(home):
    home.write("file", SECRET)
    home.write(".pgpass", f"token=1\n{SECRET}")
    home.bare("ln -s ../.pgpass .env")
    home.settings(masking(".env", extract="token=(.*)"))
    home.settings(masking(), "project")
    assert "cannot mask" in home.refuses("cat ~/file").stderr
    assert "a link in a writable directory" in home.refuses("cat .env").stderr


def test_a_copy_in_a_variable_gets_the_file_s_sentinel(home):
    home.write("file", SECRET)
    home.env["COPY"] = SECRET
    home.settings(masking())
    in_file, in_variable = home.output("echo $(<~/file) $COPY").split()
    assert in_file == in_variable != SECRET
    assert {"mask"} == {entry["mode"] for entry in home.policy()["files"] if entry["path"] == str(home.path / "file")}


def test_extract_masks_part_of_a_variable(home, web):
    home.env["VALUE"] = f"https://me:{SECRET}@api.github.com/user"
    home.settings(masking_variable(extract=r"//\w+:([^@]+)@"))
    output = home.output("echo $VALUE; curl -sS $VALUE")
    assert "octo" in output and "https://me:ghp_" in output and SECRET not in output
    home.env["VALUE"] = SECRET
    assert home.output("echo ${VALUE-unset}") == "unset\n"


@pytest.mark.parametrize("keys", [{}, {"decode": "jwt"}])
def test_a_jwt_s_stand_in_is_a_jwt_that_says_nothing(home, web, keys):
    home.env["VALUE"] = JWT
    home.settings(masking_variable(**keys))
    stand_in, echo = home.output('echo $VALUE; curl -sS -H "Authorization: Bearer $VALUE" https://api.github.com/mirror').splitlines()
    claims = claims_of(stand_in)
    assert len(stand_in) == len(JWT) and echo == f"Bearer {stand_in}" and web.saw(JWT)
    assert claims.keys() == CLAIMS.keys() and all(claims[name] != CLAIMS[name] for name in CLAIMS)


def test_mask_claims_changes_only_those_and_the_signature(home, web):
    home.write("file", json.dumps({"id_token": JWT, "note": "eyJ.not.one"}))
    home.settings(masking(decode="jwt", maskClaims=["sub"]))
    shown = json.loads(home.output(f"cat ~/file; {SEND.format('$(jq -r .id_token ~/file)')}"))
    claims = claims_of(shown["id_token"])
    assert claims["sub"] != CLAIMS["sub"] and claims | {"sub": CLAIMS["sub"]} == CLAIMS and shown["note"] == "eyJ.not.one"
    assert JWT.split(".")[2] not in shown["id_token"] and web.last.headers["Authorization"] == f"Bearer {JWT}"
