"""Make the demo's lesson again: `python scripts/lesson/make.py`. Needs `pip install piper-tts`.

The speech is synthetic, from Piper's LJSpeech voice, whose training data is in the public domain.
"""

import csv
import random
import shutil
from pathlib import Path

import av
import numpy as np
import toys
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

LESSON = Path(__file__).parents[2] / "services/ostend_services/commands/lesson"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
TOYS = (toys.dog, toys.ball, toys.fish, toys.rocket, toys.flower, toys.umbrella)
NAMING = (
    "Look at the little {}.",
    "Can you give the {} to me?",
    "This {} is yours to keep.",
    "Where did my {} go?",
    "What a pretty {} that is!",
    "Put your {} on the table.",
    "Here comes another {} for you.",
    "Do you want this {} now?",
    "I think that {} came from the shop.",
    "Shall we hide our {} somewhere?",
    "One {} just for you.",
    "Hold the big {} with both hands.",
)
CHATTER = (
    "Oh, look at that!",
    "Do you like it?",
    "It is nearly time for lunch.",
    "Be gentle with it, please.",
    "Let me have a turn.",
    "Was that fun?",
)
NEW = (
    "yesterday a dog sat under my chair",
    "who threw the ball so far",
    "grandma painted a fish and a flower",
    "his rocket went up very fast",
    "take an umbrella when it rains",
    "nobody is naming anything here",
)


def speak(voice: PiperVoice, text: str, path: Path, rng: random.Random) -> None:
    pace = SynthesisConfig(length_scale=rng.uniform(1, 1.2))
    spoken = [chunk.audio_float_array for chunk in voice.synthesize(text, pace)]
    samples = 0.7 * np.pad(np.concatenate(spoken), 3000)
    frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    frame.sample_rate = voice.config.sample_rate
    with av.open(path, "w") as container:
        stream = container.add_stream("libopus", 16_000, layout="mono", bit_rate=20_000)
        container.mux([*stream.encode(frame), *stream.encode(None)])


def place(name: str) -> Path:
    (LESSON / name).parent.mkdir(parents=True, exist_ok=True)
    return LESSON / name


def main() -> None:
    model, config = (hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json"))
    voice, rng = PiperVoice.load(model, config), random.Random(0)
    shutil.rmtree(LESSON, ignore_errors=True)
    events = [("audio", "images")]
    for number, toy in enumerate(TOYS):
        name = toy.__name__
        sentences = [text.format(name) for text in rng.sample(NAMING, 9)] + rng.sample(CHATTER, 3)
        rng.shuffle(sentences)
        for one in range(3):
            folder = f"toys/{name}/{one + 1}"
            for view in range(3):
                picture = toys.render(toy, 10 * number + one, view)
                picture.save(place(f"{folder}/{view + 1}.jpg"), quality=85)
            for sentence in sentences[one::3]:
                events.append((f"speech/{len(events):02}.opus", folder))
                speak(voice, sentence, place(events[-1][0]), rng)
    for number, toy in enumerate((*TOYS, toys.ladder)):
        toys.render(toy, 100 + number, 0).save(place(f"new/{toy.__name__}.jpg"), quality=85)
    for sentence in NEW:
        speak(voice, f"{sentence}.", place(f"new/{sentence.replace(' ', '-')}.opus"), rng)
    with place("events.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(events)


if __name__ == "__main__":
    main()
