import contextlib
import os
import re
import subprocess
import sys

import pytest
from PIL import Image

from support import (
    BLANK_IMAGE,
    COMPILING,
    DOG_SENTENCE,
    FISH_SENTENCE,
    LESSON,
    command,
    ostend,
    serving,
)

EVENTS, DOG = LESSON / "events.csv", LESSON / "new/dog.jpg"


@pytest.fixture
def cli(address):
    return lambda *arguments, **options: ostend(*arguments, OSTEND_SERVER=address, **options)


def main_job(**env):
    jobs = (["learn", EVENTS], ["listen", DOG_SENTENCE, FISH_SENTENCE], ["look", DOG])
    runs = [ostend(*job, "--lexicon", "toys", "--json", **env) for job in jobs]
    assert [(run.status, run.err) for run in runs] == [(0, "")] * 3
    return [[{**line, "id": None} for line in run.lines] for run in runs]


def test_the_main_job_is_the_same_with_no_server_and_with_four(tmp_path):
    words, heard, seen = alone = main_job(OSTEND_HOME=tmp_path / "alone")
    (dog,) = (word["word"] for word in words if "dog" in word["images"][0].split("/")[-3])
    assert heard[0]["file"] == str(DOG_SENTENCE)
    assert heard[0]["words"][0]["word"] == seen[0]["words"][0]["word"] == dog
    with contextlib.ExitStack() as stack:
        peers = []
        for name in ("phoneme", "shape", "segment", "lexicon"):
            _, entry = stack.enter_context(serving(name, *peers, "--home", tmp_path / "four"))
            peers += [f"--{name}", entry["address"]]
        assert main_job(OSTEND_SERVER=entry["address"]) == alone


def test_the_demo_names_what_it_learns_and_keeps_nothing(tmp_path):
    run = ostend("demo", OSTEND_HOME=tmp_path / "home")
    assert run.status == 0 and "It found 6 words" in run.out
    name = re.search(r"^rocket +(\w+)", run.out, re.MULTILINE)[1]
    assert re.search(rf"his rocket went up very fast +{name} at", run.out)
    assert not (tmp_path / "home").exists()
    assert sum(path.stat().st_size for path in LESSON.rglob("*")) < 3_000_000


@pytest.mark.parametrize(
    "row, cause",
    [
        (f"gone.wav,{DOG}", "line 2: there is no file"),
        (f"notes.wav,{DOG}", "notes.wav: the file is not audio"),
        (f"{DOG_SENTENCE},blank.png", "blank.png: no object was found"),
    ],
    ids=["missing", "not audio", "no object"],
)
def test_a_bad_lesson_gives_one_line(cli, toys, client, tmp_path, row, cause):
    (tmp_path / "notes.wav").write_text("words")
    (tmp_path / "blank.png").write_bytes(BLANK_IMAGE)
    (tmp_path / "events.csv").write_text(f"audio,images\n{row}\n", "utf-8")
    before = client.lexicons(), toys.words()
    run = cli("learn", tmp_path / "events.csv", "--lexicon", "toys")
    assert (run.status, run.out, run.err.count("\n")) == (1, "", 1) and cause in run.err
    assert (client.lexicons(), toys.words()) == before


@pytest.mark.parametrize(
    "job", [["learn", EVENTS], ["listen", DOG_SENTENCE, FISH_SENTENCE], ["look", DOG]]
)
def test_an_unreachable_server_gives_one_line(tmp_path, job):
    run = ostend(*job, "--server", f"unix:{tmp_path}/none")
    assert (run.status, run.out, run.err.count("\n")) == (1, "", 1)
    assert "cannot be reached" in run.err


def test_an_unknown_lexicon_gives_one_line(cli):
    run = cli("listen", DOG_SENTENCE, FISH_SENTENCE, "--lexicon", "typo")
    assert (run.status, run.err) == (
        1,
        "ostend: there is no lexicon 'typo'; learn or teach it first\n",
    )


@pytest.mark.parametrize(
    "name, good, key",
    [
        ("phones", DOG_SENTENCE, "phones"),
        ("listen", DOG_SENTENCE, "words"),
        ("look", DOG, "words"),
        ("shapes", DOG, "nearest"),
    ],
)
def test_a_bad_file_takes_its_place_and_the_rest_are_done(cli, toys, tmp_path, name, good, key):
    (tmp_path / "text").write_text("words")
    files = ["./gone", str(good), "text", ".", str(good)]
    run = cli(name, *files, "--json", cwd=tmp_path, OSTEND_LEXICON="toys")
    assert run.status == 1 and [line["file"] for line in run.lines] == files
    assert [bool(line.get(key)) for line in run.lines] == [False, True, False, False, True]
    assert run.lines[0]["error"] == "no such file or directory"


def test_shapes_lists_the_others_nearest_first(cli):
    files = ["new/dog.jpg", "new/fish.jpg", "toys/fish/1/1.jpg", "toys/dog/1/1.jpg"]
    lines = cli("shapes", *files, "--nearest", 2, "--json", cwd=LESSON).lines
    assert [line["nearest"][0]["file"] for line in lines] == files[::-1]
    assert {len(line["nearest"]) for line in lines} == {2}


def test_teach_label_list_and_delete_keep_text_as_text(cli):
    lexicon, label = "../[bold]'; --", "[red]<b>=1+1"
    assert cli("teach", DOG_SENTENCE, "--word", "a", "-l", lexicon).status == 0
    assert cli("label", "a", label, "-l", lexicon).status == 0
    assert label in cli("words", "-l", lexicon).out
    assert cli("delete", lexicon).status == 1  # Nobody answers the question.
    assert lexicon in cli("lexicons").out
    assert cli("delete", lexicon, "--yes").status == 0
    assert lexicon not in cli("lexicons").out


def test_a_file_name_cannot_steer_the_terminal(cli):
    assert cli("phones", "a\x1b[2J\nb").err == "ostend: a\\x1b[2J\\nb: no such file or directory\n"


def test_phones_writes_ipa_a_textgrid_and_a_plot(cli, client, tmp_path):
    arguments = ["phones", DOG_SENTENCE, "--ipa", "--textgrid", tmp_path]
    run = cli(*arguments, "--plot", tmp_path)
    assert run.status == 0 and "tʃ" in run.out
    assert Image.open(tmp_path / f"{DOG_SENTENCE.stem}.phones.png").width > 800
    grid, heard = tmp_path / f"{DOG_SENTENCE.stem}.TextGrid", client.phones(DOG_SENTENCE)
    tier = grid.read_text("utf-8").split('name = "phones"')[1]
    starts, ends, texts = zip(
        *re.findall(r'xmin = (\S+)\s+xmax = (\S+)\s+text = "(.*)"', tier), strict=True
    )
    assert starts[1:] == ends[:-1] and (float(starts[0]), float(ends[-1])) == (0, heard.duration)
    spoken = [float(start) for start, text in zip(starts, texts, strict=True) if text]
    assert spoken == [phone.start for phone in heard.phones if phone.phone != "SIL"]

    grid.write_text("corrected by its owner")
    assert "--force" in cli(*arguments).err and grid.read_text() == "corrected by its owner"
    assert cli(*arguments, "--force").status == 0 and "ooTextFile" in grid.read_text("utf-8")


def test_help_loads_neither_grpc_nor_numpy():
    arguments = [sys.executable, "-X", "importtime", *command("--help")[1:]]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "learn" in done.stdout and not re.search(r"\| +(grpc|numpy)$", done.stderr, re.MULTILINE)


def test_only_the_first_run_says_what_it_prepares(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [
        subprocess.run(command("phones", DOG_SENTENCE), env=env, capture_output=True, text=True)
        for _ in range(2)
    ]
    assert [run.stderr for run in runs] == [COMPILING, ""]


def test_a_table_lines_up_wide_scripts(cli, fresh):
    fresh.teach([("水水水", DOG_SENTENCE), ("abcdef", FISH_SENTENCE)])
    head, _, wide, narrow = cli("words", "-l", fresh.name).out.splitlines()
    assert head.index("score") == narrow.index("1.00") == wide.index("1.00") + 3


def test_compare_goes_on_past_a_bad_file(cli):
    files = [str(DOG_SENTENCE), "gone.wav", str(DOG), str(FISH_SENTENCE)]
    run = cli("compare", *files, "--json")
    assert run.status == 1
    assert [(line["file"], line.get("reason"), line.get("other")) for line in run.lines] == [
        (files[1], "NO_FILE", None),
        (files[2], "NOT_AUDIO", None),
        (files[0], None, files[3]),
    ]


def test_a_name_is_printed_even_where_the_terminal_lacks_its_script(cli, fresh):
    fresh.teach([("水", DOG_SENTENCE)])
    assert "\\u6c34" in cli("words", "-l", fresh.name, PYTHONIOENCODING="ascii").out


def test_names_of_files_and_words_stay_text(cli, fresh, tmp_path):
    name, lexicon = "=1+1 <script> é 水", ("-l", fresh.name)
    (sound := tmp_path / f"{name}.opus").write_bytes(DOG_SENTENCE.read_bytes())
    (picture := tmp_path / f"{name} [1].jpg").write_bytes(DOG.read_bytes())
    assert cli("teach", sound, "--word", "../x", "--image", picture, *lexicon).status == 0
    (heard,) = cli("listen", sound, "--json", *lexicon).lines[0]["words"]
    assert (heard["word"], heard["image"]) == ("../x", str(picture))
    assert cli("confirm", "../x", *lexicon).status == 0
    assert cli("sound", "../x", tmp_path / "out.wav", *lexicon).status == 0
    assert cli("phones", sound, "--textgrid", tmp_path).status == 0
    written = {path.name for path in tmp_path.iterdir()} - {sound.name, picture.name}
    assert written == {"out.wav", f"{name}.TextGrid"}
    assert "<script>" not in fresh.report()
