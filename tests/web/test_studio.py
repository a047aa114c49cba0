"""The studio in real Chromium, with files for its microphone and camera."""

import contextlib
import http.client
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from ostend_services.runtime.server import Server
from ostend_services.runtime.settings import Settings
from support import DOG_SENTENCE, LESSON, RATE, command, eventually, samples_of, sound_file

DOG = LESSON / "new/dog.jpg"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
expect.set_options(timeout=120_000)


@contextlib.contextmanager
def studio(address, lexicon):
    arguments = ["--server", address, "-l", lexicon, "--listen", "127.0.0.1:0", "--no-browser"]
    with subprocess.Popen(command("studio", *arguments), stdout=subprocess.PIPE, text=True) as run:
        try:
            yield run, run.stdout.readline().split()[-1]
        finally:
            run.terminate()


@pytest.fixture
def browse(tmp_path):
    """Opens a link. With no sound, the devices are there but are not allowed."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:

        def browse(link, sound=None):
            flags = [*QUIET, "--use-fake-device-for-media-stream"]
            if sound is not None:
                (tmp_path / "mic.wav").write_bytes(sound_file(sound))
                Image.open(DOG).resize((480, 480)).save(tmp_path / "cam.mjpeg", "JPEG", quality=95)
                flags += [
                    f"--use-file-for-fake-audio-capture={tmp_path}/mic.wav",
                    f"--use-file-for-fake-video-capture={tmp_path}/cam.mjpeg",
                ]
            flags.append("--use-fake-ui-for-media-stream" + "=deny" * (sound is None))
            page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
            page.on("request", lambda request: requested.append(request.url))
            page.on("pageerror", errors.append)
            page.on("dialog", lambda dialog: dialog.accept())
            page.goto(link)
            return page

        requested, errors = [], []
        yield browse
    assert errors == []
    assert all(url.startswith(("http://127.0.0.1:", "data:")) for url in requested)


def test_a_word_appears_as_one_shows_and_talks(browse, address, client, events):
    """The other toys were shown before. The dog is shown, and talked about, in the page."""
    fresh = client.lexicon("playroom")
    fresh.learn(events[12:])
    named = [e.audio for e in events[:12]][:11]
    sound = np.concatenate([np.pad(samples_of(path), (RATE // 2, 0)) for path in named])
    with studio(address, fresh.name) as (_, link):
        page = browse(link, sound)
        expect(page.locator("article")).to_have_count(5)
        page.click("#start")
        expect(page.locator("#final")).to_contain_text(re.compile(r"[A-Z]+ [A-Z]+ [A-Z]+"))
        expect(page.locator("#view polygon")).to_have_attribute("points", re.compile(r"\d+,\d+ "))
        expect(page.locator("article")).to_have_count(6)
        card = page.locator("article").last
        expect(card.locator(".surface")).to_be_visible()
        card.locator(".name").fill("<b>Rex")
        card.locator(".name").press("Enter")
        eventually(lambda: "<b>Rex" in [word.word for word in fresh.words()])
        card.locator(".confirm").click()
        expect(card.locator(".confirm")).to_have_text("Confirmed")
        page.get_by_text("Try", exact=True).click()
        expect(page.locator("#answer figcaption")).to_have_text("<b>Rex")
        if path := os.environ.get("STUDIO_SCREENSHOT"):
            card.locator(".name").fill("Rex")
            card.locator(".name").blur()
            expect(page.locator("#answer figcaption")).to_have_text("Rex")
            page.screenshot(path=path, full_page=True)
    assert "Rex" in fresh.look(DOG)[0].word == fresh.listen(DOG_SENTENCE)[0].word


def test_one_word_is_taught_by_voice_and_then_heard(browse, address, fresh, sayings):
    with studio(address, fresh.name) as (_, link):
        page = browse(
            link, np.concatenate([s.samples[RATE // 2 : -RATE // 2] for s in sayings["dog"]])
        )
        expect(page.locator("#empty")).to_contain_text("No words yet")
        page.get_by_text("Teach one word", exact=True).click()
        page.fill("#label", "chien")
        page.click("#start")
        expect(page.locator("#note")).to_contain_text("now choose Try")
        page.evaluate("document.querySelector('video').pause(); 0")
        page.check("#background")  # The dog is now part of the scene, so only its name can answer.
        expect(page.locator("#sight")).to_contain_text("No object")
        page.get_by_text("Try", exact=True).click()
        expect(page.locator("#answer figcaption")).to_have_text("chien")
        expect(page.locator("#answer img")).to_be_visible()


def test_files_do_for_denied_devices_and_a_lost_server_is_named(browse, home, fresh, sayings):
    server = Server(Settings(home, listen="127.0.0.1:0"))
    with studio(server.address, fresh.name) as (process, link):
        page = browse(link)
        page.click("#start")
        expect(page.locator("#problem")).to_contain_text("The microphone was not allowed. Allow it")
        page.set_input_files("#files", DOG)
        expect(page.locator("#problem")).to_contain_text("recordings and its pictures together")
        page.set_input_files("#files", [DOG, DOG_SENTENCE])
        expect(page.locator("#status")).to_contain_text("1 events")
        page.get_by_text("Teach one word", exact=True).click()
        page.fill("#label", "dog")
        files = [sound_file(saying.samples) for saying in sayings["dog"][:3]]
        page.set_input_files(
            "#files", [{"name": "a.wav", "mimeType": "audio/wav", "buffer": f} for f in files]
        )
        expect(page.locator("article")).to_have_count(1)
        page.get_by_text("Try", exact=True).click()
        page.set_input_files("#files", DOG_SENTENCE)
        expect(page.locator("#answer figcaption")).to_have_text("dog")
        page.click(".play")
        page.click(".forget")
        expect(page.locator("#empty")).to_be_visible()
        server.drain(0)
        expect(page.locator("#lost")).to_contain_text("that `ostend serve` is running")
        process.terminate()
        expect(page.locator("#lost")).to_contain_text("Run “ostend studio”")


def test_only_its_own_page_with_its_key_is_answered(address):
    with studio(address, "toys") as (_, link):
        port, key = re.fullmatch(r"http://127.0.0.1:(\d+)/#(.+)", link).groups()

        def status(path, **headers):
            upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": 13}
            upgrade["Sec-WebSocket-Key"] = "A" * 22 + "=="
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                connection.request("GET", path, headers=upgrade | headers)
                return connection.getresponse().status

        assert (status("/"), status(f"/socket?key={key}")) == (200, 101)
        assert status("/socket") == status("/socket?key=%C3%A9") == 403
        assert status(f"/socket?key={key}", Origin="http://example.test") == 403
        assert status("/", Host=f"example.test:{port}") == 403
