"""Export and import, the report, and the measures."""

import io
import json
import random
import re
import stat
import zipfile

import pytest

from ostend import InputError, NotFoundError, OstendError
from support import DOG_SENTENCE, FISH_SENTENCE, LESSON, ostend

DOG = LESSON / "new/dog.jpg"


@pytest.fixture(scope="module")
def small(client, sayings, events, tmp_path_factory):
    lexicon, file = client.lexicon("small"), tmp_path_factory.mktemp("export") / "small.ostend"
    lexicon.teach([("<script>=1+1", sayings["dog"][0], [DOG])])
    lexicon.observe(events[:1])
    lexicon.save(file)
    return file.read_bytes()


def rewritten(data, change=lambda manifest: None, compression=zipfile.ZIP_STORED, **members):
    with zipfile.ZipFile(io.BytesIO(data)) as old:
        manifest = json.loads(old.read("lexicon.json"))
        change(manifest)
        files = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as new:
        for name, content in (files | {"lexicon.json": json.dumps(manifest)} | members).items():
            new.writestr(name, content)
    return file.getvalue()


def test_an_imported_lexicon_is_the_same_in_every_way(client, toys, events, sayings, tmp_path):
    toys.save(tmp_path / "toys")
    first, second = client.lexicon("first copy"), client.lexicon("second copy")
    first.load(tmp_path / "toys")
    assert first.listen(FISH_SENTENCE) == toys.listen(FISH_SENTENCE)
    rejected, kept, *_ = first.words()
    first.forget(rejected.word)
    first.confirm(kept.word)
    first.set_threshold(kept.word, 0.6)
    first.teach([("mine", sayings["ball"][0])])
    first.calibrate([sayings["ball"][1]], word=kept.word)
    first.save(tmp_path / "toys")
    assert stat.S_IMODE((tmp_path / "toys").stat().st_mode) == 0o600
    second.load(tmp_path / "toys")
    assert [(w, w.id) for w in second.words()] == [(w, w.id) for w in first.words()]
    assert second.look(DOG) == first.look(DOG)
    assert second.report() == first.report().replace("first copy", "second copy")
    assert second.observe(events) == 0
    assert rejected.id not in [word.id for word in second.learn().words]
    with pytest.raises(OstendError, match="give another name"):
        second.load(tmp_path / "toys")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:500] + b"x" + data[501:],
        lambda data: rewritten(data, compression=zipfile.ZIP_DEFLATED, padding=bytes(9_000_000)),
        lambda data: rewritten(data, **{"recordings/0.wav": b"RIFF"}),
        lambda data: rewritten(data, **{"lexicon.json": b"[" * 10_000}),
        lambda data: rewritten(data, lambda m: m["events"][0].update(recording=-1)),
        lambda data: rewritten(data, lambda m: m["words"][0].update(radius="NaN")),
        lambda data: rewritten(data, lambda m: m["words"].append(m["words"][0])),
        lambda data: rewritten(data, lambda m: m["words"][0]["examples"][0].update(end="99s")),
        lambda data: rewritten(data, lambda m: m["pictures"][0].update(features="AAAA")),
    ],
)
def test_a_damaged_file_is_refused_and_leaves_nothing(fresh, small, spoil):
    with pytest.raises(InputError, match="not an exported lexicon, or is damaged"):
        fresh.load(spoil(small))
    with pytest.raises(NotFoundError):
        fresh.words()


def test_a_manifest_with_any_part_missing_is_refused_or_works(client, small):
    def drop(node, rng):
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if node[key] and isinstance(node[key], dict | list) and rng.random() < 0.8:
            return drop(node[key], rng)
        del node[key]

    for seed in range(25):
        lexicon = client.lexicon(f"part missing {seed}")
        try:
            lexicon.load(rewritten(small, lambda m, s=seed: drop(m, random.Random(s))))
            lexicon.listen(DOG_SENTENCE), lexicon.report(), lexicon.look(DOG)
        except OstendError as error:
            assert error.reason in ("BAD_LEXICON", "NO_WORDS"), error.message


def test_a_newer_file_is_named(fresh, small):
    with pytest.raises(OstendError, match="newer Ostend"):
        fresh.load(rewritten(small, lambda manifest: manifest.update(format=2, more=1)))


def test_the_report_stands_alone_and_keeps_text_as_text(client, toys, small):
    page = toys.report()
    assert page.count("<audio") == 18 and page.count("image/svg+xml") == 6
    assert not re.search(r'(src|href)="(?!data:)', page)
    lexicon = client.lexicon("<b>")
    lexicon.load(small)
    assert "&lt;script&gt;=1+1" in lexicon.report()
    assert "<script" not in lexicon.report() and "<b>" not in lexicon.report()


def test_eval_gives_the_three_measures(toys, address, tmp_path):
    truth, names = ["audio,word,start,end"], ["class,word"]
    for n, word in enumerate(toys.words()):
        toy = word.images[0].split("/")[-3]
        names.append(f"{toy},{toy}")
        said, slip = "other" if n == 0 else toy.upper(), [0, 0.08, 0.08, 0.08, 0.2, 0][n]
        truth.append(f"{word.audio},{said},{word.start},{word.end + slip}")
    for name, lines in (("truth", truth), ("names", names)):
        (tmp_path / f"{name}.csv").write_text("\n".join(lines))
    (found,) = ostend(
        "eval", tmp_path / "truth.csv", "-l", "toys", "--server", address, "--json"
    ).lines
    assert (found["m1"], found["m2"], found["m3"]) == (33.3, 83.3, 66.7)
