"""Descriptions of a run of mouth crops, and ways to spoil one for training."""

import cv2
import numpy as np

from ostend_services.fusion.bands import cosines
from ostend_services.fusion.clips import Floats
from ostend_services.fusion.mouth import HEIGHT, WIDTH, redness

_SIDE = np.array([0.05, 0.1, 0.16, 0.23, 0.31, 0.4, 0.5])
WIDE = np.concatenate([-_SIDE[::-1], [0], _SIDE])
"""Seconds from a token's middle at which the mouth is sampled, like NEAR and PAPER."""
NEAR = np.linspace(-0.12, 0.12, 7)
PAPER = (np.arange(10) - 4.5) * 0.04
LOOK_PARTS = (slice(0, 47), slice(47, 49), slice(49, 50), slice(50, 51), slice(51, 52))
"""Of a look: the mouth's form, its colour, and the logs of its contrast, motion and sharpness."""

_DOWN = np.pad(cosines(12, HEIGHT - 4), ((0, 0), (2, 2)))
_ACROSS = np.pad(cosines(8, WIDTH - 8)[::2], ((0, 0), (4, 4))).T  # Even terms: no left or right.
_Y, _X = np.indices((HEIGHT, WIDTH), np.float32) - np.array([[[HEIGHT - 1]], [[WIDTH - 1]]]) / 2
_CENTRAL = np.exp(-((_X / 19) ** 8) - (_Y / 13) ** 8)


def motion(crops: Floats) -> tuple[Floats, Floats]:
    """The default: how the mouth's cosine transform changes. Also its look, as LOOK_PARTS."""
    green = crops[..., 1]
    form = (_DOWN @ green @ _ACROSS).reshape(len(crops), -1)[:, 1:]
    lips = (_DOWN[:7] @ (crops[..., 0] - green) @ _ACROSS[:, :2]).reshape(len(crops), -1)[:, 1:]
    contrast = np.sqrt((form**2).sum(axis=1).mean()) + 1
    both = np.hstack([form, lips]) / contrast
    usual, middle = both.mean(axis=0), crops[len(crops) // 2]
    colour = np.log(middle.reshape(-1, 3).mean(axis=0) + 4)
    sharpness = np.linalg.norm(np.diff(middle[..., 1], 2, axis=0)) / contrast
    sizes = np.log([contrast, (both - usual).std() + 1e-4, sharpness + 1e-3])
    return (both - usual).ravel(), np.concatenate([usual[:47], np.diff(colour), sizes])


def measures(crops: Floats) -> tuple[Floats, Floats]:
    """The paper's 40: outer height and width, and the middle third's grey and saturation."""
    red = redness(crops)
    lips = np.clip((red - red.mean() - 0.5 * red.std()) / (red.std() + 1e-6), 0, 1) * _CENTRAL
    rows = (lips[:, :, WIDTH // 3 : -WIDTH // 3].mean(axis=2) * 2).clip(0, 1)
    columns = (lips.sum(axis=1) / 2).clip(0, 1)
    inside = _filled(rows)[:, :, None] * (np.abs(_X) < WIDTH / 10) + 1e-6
    brightest = crops.max(axis=3)
    shades = (crops.mean(axis=3), (brightest - crops.min(axis=3)) / (brightest + 1))
    means = [(shade * inside).sum(axis=(1, 2)) / inside.sum(axis=(1, 2)) for shade in shades]
    sizes = [_filled(rows).sum(axis=1), _filled(columns).sum(axis=1)]
    return np.column_stack(sizes + means).ravel(), np.zeros(0)


def _filled(profiles: Floats) -> Floats:
    """With the gap of an open mouth filled in, so that only the outer contour counts."""
    rising = np.maximum.accumulate(profiles, axis=1)
    return np.asarray(np.minimum(rising, np.maximum.accumulate(profiles[:, ::-1], axis=1)[:, ::-1]))


def spoiled(crops: Floats, harm: float, rng: np.random.Generator) -> Floats:
    """A little out of place and, by `harm` from 0 to 1, blurred, dark, tinted, askew or covered."""
    kind = rng.integers(6)
    askew = 1 + 6 * harm * (kind == 0)
    (xx, xy, x), (yx, yy, y) = rng.normal(0, askew * np.array([[0.03, 0.03, 1], [0.03, 0.03, 0.6]]))
    across = (_X * (1 + xx) + _Y * xy + x + (WIDTH - 1) / 2).astype(np.float32)
    down = (_X * yx + _Y * (1 + yy) + y + (HEIGHT - 1) / 2).clip(0, HEIGHT - 1)
    rows = (down + HEIGHT * np.arange(len(crops))[:, None, None]).astype(np.float32)
    tall = cv2.remap(
        crops.reshape(-1, WIDTH, 3),
        np.tile(across, (len(crops), 1)),
        rows.reshape(-1, WIDTH),
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    if harm and kind == 1:
        tall = cv2.GaussianBlur(tall, (0, 0), 0.3 + 5 * harm)
    crops = tall.reshape(crops.shape).astype(np.float32, copy=False)
    if harm and kind == 2:
        grain = rng.standard_normal((*crops.shape[:3], 1), np.float32)
        crops = crops * np.float32(30**-harm) + 1.5 * grain
    if harm and kind == 3:
        crops = (crops * rng.lognormal(0, 0.4 * harm, 3).astype(np.float32)).clip(0, 255)
    if harm > 0.3 and kind >= 4:  # By a hand or a mask, or else by a picture that has frozen.
        still = crops[0] if kind == 4 else rng.uniform(0.2, 1.3) * crops[0].mean(axis=(0, 1))
        top = round(HEIGHT * max(0, 0.7 - harm))
        crops[:, top:] = still[top:] if kind == 4 else still
        crops += rng.standard_normal((*crops.shape[:3], 1), np.float32)
    return crops
