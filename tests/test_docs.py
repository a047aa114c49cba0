"""The manual's examples, run as they are written, on the demo's lesson."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import faces
from ostend_services.media.audio import to_int16
from support import (
    DOG_SENTENCE,
    LESSON,
    NO_NAME_SENTENCE,
    in_chunks,
    samples_of,
    served,
    sound_file,
)

ROOT = Path(__file__).parent.parent
PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    *ROOT.glob("docs/*.md"),
]


@pytest.fixture
def follow(tmp_path, events, sayings, speech, monkeypatch, capfd):
    """Runs a page's shell and Python examples in order, and gives what they printed."""
    monkeypatch.chdir(tmp_path)
    for name, file in (("new.opus", DOG_SENTENCE), ("new.jpg", LESSON / "new/dog.jpg")):
        shutil.copy(file, name)
    for toy in ("dog", "fish"):
        shutil.copytree(LESSON / f"toys/{toy}/1", f"photos/{toy}")
    for n, saying in enumerate(sayings["dog"][:3], 1):
        Path(f"dog-{n}.wav").write_bytes(sound_file(saying.samples))
    Path("room.wav").write_bytes(sound_file(samples_of(NO_NAME_SENTENCE)))
    Path("new.raw").write_bytes(to_int16(speech).tobytes())
    Path("clients").symlink_to(ROOT / "clients")
    rows = (f"{event.audio},{event.images[0].parent}" for event in events[:48])
    Path("events.csv").write_text("\n".join(["audio,images", *rows]))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("ostend.microphone.record", lambda stop: in_chunks(speech))

    def follow(page, address):
        monkeypatch.setenv("OSTEND_SERVER", address)
        text = (ROOT / "docs" / page).read_text("utf-8").replace("127.0.0.1:7350", address)
        for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
            if language == "sh":
                subprocess.run(["sh", "-ec", code], check=True)
            else:
                exec(code, {})
        return capfd.readouterr().out

    return follow


@pytest.fixture
def empty(tmp_path):
    with served(tmp_path / "home") as client:
        yield client._connection._address


def test_the_tutorial(follow, empty, events):
    Path("lesson.mp4").write_bytes(faces.film(events[:48]))
    printed = follow("tutorial.md", empty)
    assert re.search(r"new.opus +dog", printed) and printed.endswith("Woof\n")
    assert Path("words.html").read_text().count("<section") == 4


@pytest.mark.parametrize(
    "page, expected",
    [
        ("sdk.md", r"word='dog'.*\n.*HeardWord.*SeenWord"),
        ("phoneme.md", r'\u0261[\s\S]*"phone": "D"'),
        ("segment.md", r"new.opus +1\.\d+ [\s\S]*dog-2.wav"),
        ("shape.md", r"new.jpg +photos/dog"),
        ("lexicon.md", r"\nnew.jpg\n[\s\S]*49 +done"),
    ],
)
def test_a_page(follow, empty, page, expected):
    assert re.search(expected, follow(page, empty))


def test_node_and_grpcurl(follow, address, name_of):
    if not (shutil.which("grpcurl") and (ROOT / "clients/node/node_modules").exists()):
        pytest.skip("needs grpcurl, and npm install in clients/node")
    printed = follow("clients.md", address)
    assert f" s  {name_of['dog']}  0." in printed and f'"word": "{name_of["dog"]}"' in printed
    assert "rpc StreamingListen" in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles]
