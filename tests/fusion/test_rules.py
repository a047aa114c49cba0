"""The paper's rules on worked numbers, and the numerical parts against plain references."""

import numpy as np
import pytest

from ostend import InputError
from ostend_services.fusion import bands, noise, rules, table, weighting
from ostend_services.fusion.clips import Token
from ostend_services.fusion.nets import Net, log_softmax, to_onnx
from ostend_services.fusion.training import evaluation, paper
from ostend_services.inference import session_of
from support import RATE

LABELS = ["p", "b", "t", "d"]
AUDIO, VIDEO = [[0.1, 0.2, 0.6, 0.1]], [[0.4, 0.4, 0.1, 0.1]]
# So labial is 0.3 by ear and 0.8 by eye, and unvoiced is 0.7 by ear and 0.5 by eye.


def mean_of(labial, unvoiced):
    sums = [place + voice for place in (labial, 1 - labial) for voice in (unvoiced, 1 - unvoiced)]
    return np.array(sums) / 4


def product(audio, video, share):
    yes, no = audio**share * video ** (1 - share), (1 - audio) ** share * (1 - video) ** (1 - share)
    return yes / (yes + no)


# At 7 dB the audio's confidence is 7/21 of (1.0, 0.8, 1.0), against (0.9, 0.95, 0.8).
LABEL_SHARE, PLACE_SHARE, VOICING_SHARE = 10 / 37, 16 / 73, 5 / 17
WEIGHTED = np.power(AUDIO[0], LABEL_SHARE) * np.power(VIDEO[0], 1 - LABEL_SHARE)


@pytest.mark.parametrize(
    "system, wanted",
    [
        ("audio-only", AUDIO[0]),
        ("video-only", VIDEO[0]),
        ("late", np.array([4, 8, 6, 1]) / 19),
        ("df-1", mean_of(0.8, 0.7)),
        ("df-2", mean_of(24 / 38, 0.7)),
        ("df-3", mean_of(24 / 38, 0.7)),
        ("weighted-late", WEIGHTED / WEIGHTED.sum()),
        ("weighted-df-2", mean_of(product(0.3, 0.8, PLACE_SHARE), 0.7)),
        (
            "weighted-df-3",
            mean_of(product(0.3, 0.8, PLACE_SHARE), product(0.7, 0.5, VOICING_SHARE)),
        ),
    ],
)
def test_each_rule(client, system, wanted):
    (decision,) = client.fusion.fuse(LABELS, AUDIO, VIDEO, snr_db=[7], system=system)
    assert list(decision.probabilities.values()) == pytest.approx(wanted, abs=1e-4)
    assert decision.audio_label == "t"


def test_only_df_3_lets_the_lips_speak_on_voicing(client):
    video = [[0.1, 0.7, 0.0, 0.2]]
    two, three = (client.fusion.fuse(LABELS, AUDIO, video, system=s)[0] for s in ("df-2", "df-3"))
    assert (two.label, three.label) == ("p", "b")
    assert list(three.probabilities.values()) == pytest.approx(mean_of(24 / 38, 7 / 34), abs=1e-4)
    assert (two.features["voicing"].video_weight, three.features["voicing"].video_weight) == (0, 1)


def test_the_snr_is_clamped():
    assert rules.equation_2(np.array([-9.0, 1, 21, 60]), "label")[:, 0] == pytest.approx(
        [1 / 21, 1 / 21, 1, 1]
    )


def test_a_row_of_zeros_is_a_missing_stream(client):
    lone, neither = client.fusion.fuse(LABELS, [*AUDIO, [0] * 4], [[0] * 4] * 2, system="df-1")
    assert (lone.label, lone.probability, lone.video_label, lone.video_weight) == (
        "t",
        0.6,
        None,
        0,
    )
    assert neither.reason == "NO_STREAMS"


def test_a_table_of_ones_own(client):
    rows = {"Stop": {"place": "lips", "tone": "high"}, "go": {"place": "throat", "tone": "low"}}
    (decision,) = client.fusion.fuse(
        ["stop", "go"], [[0.4, 0.6]], [[0.9, 0.1]], system="df-1", table=rows
    )
    assert (decision.label, decision.probability, decision.features["tone"].value) == (
        "stop",
        0.65,
        "high",
    )


@pytest.mark.parametrize(
    "labels, audio, options, cause",
    [
        (LABELS, [[0.5, 0.5]], {}, "every token"),
        (list("ppbt"), AUDIO, {}, "distinct label"),
        (LABELS, [[np.nan] * 4], {}, "NaN"),
        (LABELS, AUDIO, {"snr_db": [1, 2]}, "snr_db"),
        (LABELS, AUDIO, {"system": "early"}, "must be trained"),
        (LABELS, AUDIO, {"system": "df-4"}, "no system"),
        (list("abcd"), AUDIO, {"system": "df-1"}, "needs a table"),
        (list("pbts"), AUDIO, {"table": "paper"}, "no label 's'"),
    ],
)
def test_bad_posteriors_are_refused(client, labels, audio, options, cause):
    with pytest.raises(InputError, match=cause):
        client.fusion.fuse(labels, audio, VIDEO, **options)


def test_the_english_table_tells_every_consonant_apart():
    assert len({tuple(row) for row in table.ENGLISH.rows.values()}) == 24


def test_the_papers_audio_features_number_260(speech):
    assert bands.mfcc(bands.powers_of(speech), Token(0.5, 0.6), np.ones(24)).shape == (260,)


@pytest.mark.parametrize("snr_db", [-5, 0, 5, 10, 20])
@pytest.mark.parametrize("padding", [0, RATE])
def test_the_snr_is_estimated(speech, snr_db, padding):
    loud = np.flatnonzero(np.abs(speech) > 0.01)
    said, rng = speech[loud[0] : loud[-1]], np.random.default_rng(0)
    white = rng.standard_normal(10 * RATE, np.float32)
    mixed = noise.mixed(np.pad(said, RATE), said.var(), white, snr_db, rng)
    levels = noise.measure(bands.powers_of(np.pad(mixed, (padding, 0))))
    assert levels.snr_db == pytest.approx(snr_db, abs=2)
    assert levels.unsteady < 0.3


def test_an_exported_net_is_the_sum_of_its_members():
    rng = np.random.default_rng(0)
    nets = [Net(*map(rng.standard_normal, [(5, 3), 3, (5, 4), 4, (4, 3)])) for _ in range(2)]
    x, mean, scale = rng.standard_normal((7, 5), np.float32), rng.random(5), 1 + rng.random(5)
    z = (x - mean) / scale
    a, b = (z @ n.direct + (z @ n.inner + n.inner_bias).clip(0) @ n.outer + n.bias for n in nets)
    file = to_onnx({("audio", "label"): Net.sum(nets, [0.3, 2]).on_raw(mean, scale)}, {})
    (found,) = session_of(file, "it").run(None, {"audio": x})
    assert found == pytest.approx(log_softmax(0.3 * a + 2 * b), abs=1e-4)


@pytest.mark.parametrize("shapes", [[(5, 3), 3], [(5, 4), 4, (4, 3), 3]])
def test_the_papers_gradients(shapes):
    rng = np.random.default_rng(0)
    weights, nudges = (list(map(rng.standard_normal, shapes)) for _ in range(2))
    x, y = rng.standard_normal((9, 5)), np.eye(3)[rng.integers(3, size=9)]
    loss, slopes = paper._loss_and_slopes(weights, x, y)
    moved, _ = paper._loss_and_slopes(
        [w + 1e-7 * n for w, n in zip(weights, nudges, strict=True)], x, y
    )
    along = sum((s * n).sum() for s, n in zip(slopes, nudges, strict=True))
    assert (moved - loss) / 1e-7 == pytest.approx(along, rel=1e-4)


def test_weights_follow_what_each_stream_knows():
    """The lips know place and guess voicing with great confidence. A fault ruins the sound."""
    rng, columns, prior = np.random.default_rng(0), table.PAPER.columns(LABELS), np.log([0.25] * 4)
    truth, faults = rng.integers(4, size=600), np.repeat([[[0.0]], [[1.0]]], 600, axis=1)
    heard = np.stack([3 * np.eye(4)[truth], np.zeros((600, 4))]) + 1.7 * rng.standard_normal(
        (2, 600, 4)
    )
    seen = 4 * (np.arange(4) // 2 == truth[:, None] // 2) + np.tile(
        5 * rng.standard_normal((2, 600, 2)), 2
    )
    trials = [
        weighting.Trial(
            weighting.evidence(log_softmax(logits), prior, columns), fault, np.ones(600, bool)
        )
        for logits, fault in ((heard, faults), (seen, 0 * faults))
    ]
    audio, video = (weighting.weights(t, faults[:, 0]) for t in weighting.fit(trials, truth, prior))
    assert audio[0].sum() > 0.8 > 0.15 > audio[1].sum()
    assert video[0, 0] > 0.8 > 0.1 > video[0, 1:].sum()


def test_catastrophic_fusion_is_flagged():
    def right(count):
        return (np.arange(100) < count)[None, None]

    counts = {"audio-only": 90, "video-only": 50, "late": 70, "df-1": 89, "df-2": 91}
    found = {
        a.system: a for a in evaluation.summarise({s: right(n) for s, n in counts.items()}, [5])
    }
    assert [s for s, a in found.items() if a.catastrophic] == ["late"]
    assert [s for s, a in found.items() if a.best] == ["df-2"]
    assert [s for s, a in found.items() if a.near_best] == ["audio-only", "df-1", "df-2"]
