"""Nonsense in many languages, spoken by espeak-ng, so that the embedding meets their sounds too."""

import shutil
import subprocess
from collections.abc import Iterator

import numpy as np

from ostend_services.errors import Conflict
from ostend_services.media import audio

_LATIN = ("bcdfghjklmnprstvwyzkmnlrst", "aaeiou")
_LETTERS = {
    **dict.fromkeys(
        ["ca", "cs", "cy", "de", "es", "eu", "fi", "fr", "hr", "hu", "id", "it", "lv"], _LATIN
    ),
    **dict.fromkeys(
        ["mi", "mt", "nl", "om", "pl", "pt", "qu", "ro", "sv", "sw", "tn", "tr"], _LATIN
    ),
    "ar": ("بتثجحخدذرزسشصضطظعغفقكلمنهوي", ["َ", "ِ", "ُ", "َا", "ِي", "ُو"]),
    "el": ("βγδζθκλμνξπρστφχ", "αεηιο"),
    "hi": ("कखगघचछजझटठडढणतथदधनपफबभमयरलवशसह", "ािीुूेो"),
    "hy": ("բգդզթժլխծկհձղճմյնշչպջռսվտրցփք", "աեիոը"),
    "ka": ("ბგდვზთკლმნპჟრსტფქღყშჩცძწჭხჯჰ", "აეიოუ"),
    "ru": ("бвгджзклмнпрстфхцчшщ", "аеиоуыяю"),
    "ta": ("கஙசஞடணதநபமயரலவழளறன", "ாிீுூெொ"),
}
"""Each language's consonants and vowels."""
_VOICES = ("m1", "m2", "m3", "m4", "m7", "f1", "f2", "f3", "f4", "klatt", "klatt3")


def check() -> None:
    if not shutil.which("espeak-ng"):
        raise Conflict("NOT_INSTALLED", "synthetic speech needs espeak-ng; install it")


def phrases(rng: np.random.Generator) -> Iterator[audio.Samples]:
    """Without end. Each is about five words."""
    while True:
        language = str(rng.choice(list(_LETTERS)))
        consonants, vowels = map(list, _LETTERS[language])

        def syllable(consonants: list[str] = consonants, vowels: list[str] = vowels) -> str:
            onset, coda = rng.choice(consonants, 2)
            return f"{onset}{rng.choice(vowels)}{coda * (rng.random() < 0.4)}"

        text = " ".join("".join(syllable() for _ in range(rng.integers(1, 4))) for _ in range(5))
        voice, speed = f"{language}+{rng.choice(_VOICES)}", str(rng.integers(110, 170))
        file = subprocess.check_output(["espeak-ng", "--stdout", "-v", voice, "-s", speed, text])
        samples = audio.join(audio.decode_file(file))
        yield samples * np.float32(0.05 / samples.std())
