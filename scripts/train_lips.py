"""Train the built-in fusion model: python scripts/train_lips.py GRID_FOLDER

The folder holds videos, and consonants.csv with the columns video, start, end and label. The lips
learn only each consonant's place, from a quarter of a second, so that they cannot learn the
corpus's grammar as well. The sound is heard by the shipped phoneme model.
"""

import dataclasses
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

import ostend
from ostend_services.fusion import builtin, mouth, rules, weighting
from ostend_services.fusion.clips import Clip, Token
from ostend_services.fusion.nets import Net, log_softmax
from ostend_services.fusion.table import ENGLISH
from ostend_services.fusion.training import default, material
from ostend_services.fusion.training.material import serial
from ostend_services.media import audio, video

CLIPS, NOISY_VERSIONS, SPOILED_VERSIONS = 600, 3, 4
LEAST_SLOPES = (2.5, 0.7, 0.3, 0.3, 0.3)
"""One talker cannot show how badly another face is read, so unfamiliar looks are made to count."""


def read_clips(folder: Path) -> list[Clip]:
    tokens = defaultdict(list)
    for token in ostend.read_tokens(folder / "consonants.csv"):
        tokens[token.video].append(Token(token.start, token.end, token.label))
    clips = []
    for path in np.random.default_rng(0).permutation(sorted(tokens))[:CLIPS]:
        data = path.read_bytes()
        mouths = mouth.track(video.decode_file(data), lambda _: True)
        clips.append(Clip(audio.join(audio.decode_file(data)), mouths, tokens[path]))
    return clips


def main() -> None:
    clips, columns = read_clips(Path(sys.argv[1])), ENGLISH.columns(builtin.LABELS)
    truth = np.array([builtin.LABELS.index(token.label) for c in clips for token in c.tokens])
    count, noises = len(builtin.LABELS), material.backgrounds(clips)
    log_prior = np.full(count, -np.log(count))

    with ostend.Client() as client:

        def hear(clip: Clip, rng: np.random.Generator) -> list:
            versions = []
            for samples in material.noisy(clip, NOISY_VERSIONS, noises, rng):
                heard = client.analyse(ostend.Pcm(samples, audio.RATE))
                noisy = dataclasses.replace(clip, samples=samples)
                versions.append(builtin.hear(noisy, heard.posteriors, heard.symbols))
            return [[v for some in token for v in some] for token in zip(*versions, strict=True)]

        sounds = material.over("hearing", clips, hear, serial)

    sights = default.sights(clips, builtin.KINDS[1], SPOILED_VERSIONS, serial)
    places, place_truth = np.unique(np.array(columns[rules.PLACE])[truth], return_inverse=True)
    lips, place_logs = default.classifier(sights, place_truth, True, serial)
    # From places to consonants. A place that the corpus lacks gets the mean of the others.
    spread = np.equal.outer(places, columns[rules.PLACE]).astype(float)
    spread[:, ~spread.any(axis=0)] = 1 / len(places)
    shift = -np.log(np.bincount(place_truth) / len(truth)) @ spread

    familiar = weighting.Familiar.of(sights.signs[0, sights.present])
    trials = [
        weighting.Trial(
            weighting.evidence(log_softmax(sounds.features), log_prior, columns),
            weighting.noise_faults(sounds.signs),
            sounds.present,
        ),
        weighting.Trial(
            weighting.evidence(log_softmax(place_logs @ spread + shift), log_prior, columns),
            familiar.faults(sights.signs),
            sights.present,
            LEAST_SLOPES,
            most_base=[0 if name == rules.PLACE else -30 for name in (*columns, rules.LABEL)],
        ),
    ]
    nets = {
        ("audio", rules.LABEL): Net.linear(np.eye(count), np.zeros(count)),
        ("video", rules.LABEL): lips.outputs(spread, shift),
    }
    terms = weighting.fit(trials, truth, log_prior)
    file = default.export(nets, builtin.LABELS, columns, builtin.KINDS, log_prior, familiar, terms)
    builtin.FILE.write_bytes(file)


if __name__ == "__main__":
    main()
