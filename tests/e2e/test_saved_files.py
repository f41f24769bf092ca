"""Configuration files as people really save them, and the limits on them."""
import os
import re

import pytest

from harness.daemon import run_pmud

CLEAN = """\
[daemon]
interval = 500ms
max_age = 1500ms
watch = no
[soft:a]
interval = 2s
events = cs, faults,
  migrations
cgroups = /a
"""


@pytest.fixture
def check(tmp_path):
    def check(text):
        (tmp_path / "pmud.conf").write_bytes(text if isinstance(text, bytes) else text.encode())
        return run_pmud("check", "--config", tmp_path / "pmud.conf")

    return check


SAME = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": "\ufeff" + CLEAN,
    "no final newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(" ", "\t"),
    "indented keys": re.sub(r"(?m)^(?=\w)", "    ", CLEAN),
    "all indented": re.sub(r"(?m)^", "\t", CLEAN),
    "# comments": CLEAN.replace("\n", "  # it's = \"so\"\n"),
    "; comments": CLEAN.replace("\n", " ; [x], y\n"),
    "a comment within a list": CLEAN.replace("faults,\n", "faults,\n# minor-faults,\n\n"),
    "very long comments": CLEAN.replace("\n", " #" + "x" * 200000 + " watch = yes\n"),
    "Latin-1 comments": CLEAN.encode().replace(b"\n", b" # caf\xe9 \xa0\x85\n"),
    "Shift JIS comments": CLEAN.replace("\n", " ; 設定表\n").encode("shift_jis"),
    "upper case": re.sub(r"(?m)^(\[.*|\w+)|no$", lambda word: word[0].upper(), CLEAN),
    "quotes": re.sub(r"= ([\w/]+)\n", '= "\\1"\n', CLEAN).replace("cs", "'cs'"),
    "a quoted list": CLEAN.replace("cs, faults,", '"cs, faults",'),
    "trailing commas": CLEAN.replace("migrations", "migrations,").replace("/a", "/a, ")
    .replace("2s", "2s,"),
    "durations": CLEAN.replace("1500ms", "1.5s").replace("500ms", "500 ms").replace("2s", "2"),
    "a repeated section": CLEAN.replace("watch = no\n", "") + "[daemon]\nwatch = off\n",
    "empty sections": "[http]\n[daemon]\n" + CLEAN + "[soft:a]",
}


@pytest.mark.parametrize("kind", SAME)
def test_it_means_the_same(check, kind):
    result = check(SAME[kind])
    assert (result.returncode, result.stderr, result.stdout) == (0, "", check(CLEAN).stdout)


def test_editors_files_among_the_drop_ins_are_ignored(check, tmp_path):
    expected = check(CLEAN).stdout
    (tmp_path / "pmud.conf.d").mkdir()
    for name in ("a.conf~", ".a.conf.swp", "#a.conf#", "a.conf.bak", "a.conf.dpkg-old",
                 "a.conf.rpmnew", "._a.conf"):
        (tmp_path / "pmud.conf.d" / name).write_text("[daemon]\nwatch = yes\n")
    (tmp_path / "pmud.conf.d/.#a.conf").symlink_to("nobody@nowhere")
    assert expected and check(CLEAN).stdout == expected


def test_drop_ins_that_cannot_be_right_are_refused(check, tmp_path):
    directory = tmp_path / "pmud.conf.d"
    directory.symlink_to("elsewhere")
    assert "pmud.conf.d: No such file" in check("").stderr
    (tmp_path / "elsewhere").mkdir()
    os.mkfifo(directory / "pipe.conf")
    assert "a pipe" in check("").stderr
    for i in range(256):
        (directory / f"{i}.conf").touch()
    assert "more than 256" in check("").stderr


def numbered(form, n, separator=""):
    return separator.join(form.format(i) for i in range(n))


REFUSED = {
    "UTF-16": (CLEAN.encode("utf-16"), ":1: .*UTF-16"),
    "UTF-16 without a mark": (CLEAN.encode("utf-16-be"), ":1: .*UTF-16"),
    "a colon": (CLEAN.replace("watch =", "watch:"), ":4: write 'key = value'"),
    "an indented colon": (CLEAN + "  per: cpu\n", ":10: .*key"),
    "an indented key without =": (CLEAN + "  per cpu\n", ":10: .*neither"),
    "an indented, open header": (CLEAN + "  [soft:b\n", ":10: .*lacks its"),
    "a comment without a space": ("[daemon]\nsysfs = /sys# c", ":2: .*space before"),
    "addresses": ("[http]\n" + numbered("listen = :{}\n", 17), ":18: more than 16"),
    "a decimal comma": (CLEAN.replace("2s", "1,5s"), ":6: .*decimal mark"),
    "a non-breaking space": (CLEAN.replace("= no", "=\u00a0no"), ":4: .*non-breaking"),
    "curly quotes": (CLEAN.replace("/a", "“/a”"), ":9: .*curly"),
    "a long section name": (CLEAN.replace(":a", ":" + "a" * 300), ":5: .*at most"),
    "size": ("#" * (4 << 20) + "\n\n", ": .*larger than 4 MiB"),
    "line length": ("[soft]\ncgroups = /" + "a" * (128 << 10), ":2: .*longer than 128 KiB"),
    "sections": (numbered("[soft:s{}]\n", 1025), ":1025: more than 1024"),
    "items": ("[soft]\n" + numbered("cgroups = /{}\n", 4097), ":4098: .*more than 4096"),
    "names": ("[soft]\n" + numbered("event.e{} = cs\n", 4097), ":4098: .*more than 4096"),
    "depth": ("[soft]\nderived.a = " + "(" * 33 + "cs" + ")" * 33, ":2: .*32"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_it_is_refused_with_its_cause(check, kind):
    text, message = REFUSED[kind]
    result = check(text)
    assert result.returncode == 1 and re.search("pmud.conf" + message, result.stderr), result.stderr
