"""Figure and ground: the mask of one object on a plain background.

As in the paper, a Gaussian models the background's colour with the illumination divided out, and
the object is the large region near the centre. Brightness is a third, loosely held axis, so that
grey on white is seen too. Between what is surely object and surely ground, the sharpest edge
decides, which leaves soft shadows out.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ostend_services.compiled import compiled
from ostend_services.errors import BadInput
from ostend_services.media.images import BOX_MARGIN, Pixels

Mask = Pixels
Floats = NDArray[np.float32]

_SIDE = 192
_LOG = np.log(np.arange(256, dtype=np.float32) + 24)  # The offset calms the noise of dark pixels.
_AXES = np.array([[1, -1, 0], [-0.5, -0.5, 1], [1 / 3, 1 / 3, 1 / 3]], np.float32)
"""Log RGB to red against green, blue against yellow, and brightness."""
_NOISE = np.diag([0.02, 0.02, 0.03]) ** 2
_SHADOW = np.diag([0.01, 0.02, 0.16]) ** 2
_FIRST_GUESS = np.diag([0.05, 0.08, 0.25]) ** 2
_SHADE = 0.45
"""The share of the light that is left in a typical shadow."""
_GROUND, _FIGURE = 3.5, 6.5
"""In standard deviations from the background."""
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_REMEDY = (
    "show one object on a plain background, give a box, a mask or a photo of the empty scene, "
    "or use the dinov2 encoder"
)


@dataclass(frozen=True)
class Figure:
    image: Pixels
    mask: Mask
    """Of the image's size: 255 on the object, holes included, and 0 elsewhere."""
    silhouette: bool = False
    """True if the outline is all that there is to see."""


def find_object(image: Pixels, background: Pixels | None = None) -> Figure:
    if image.shape[2] == 4 and _rim(image[..., 3]).mean() < 128:
        return Figure(image, _main_region((image[..., 3] > 127).astype(np.uint8)))
    height, width = image.shape[:2]
    if min(height, width) < 8:
        raise _no_object()
    if background is None and (silhouette := _silhouette(image)) is not None:
        return Figure(image, _main_region(silhouette), silhouette=True)
    scale = min(1.0, _SIDE / max(height, width))
    size = (max(8, round(width * scale)), max(8, round(height * scale)))
    small = cv2.resize(np.ascontiguousarray(image[..., :3]), size, interpolation=cv2.INTER_LINEAR)
    if background is None:
        mask = _main_region(_separate(small, *_against_the_rim(small)))
        _check_plain(small, mask)
    else:
        empty = cv2.resize(background, size, interpolation=cv2.INTER_LINEAR)
        mask = _main_region(_separate(cv2.absdiff(small, empty), *_against(empty, small)))
    mask = cv2.resize(mask, (width, height), interpolation=cv2.INTER_LINEAR)
    return Figure(image, cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)[1])


def cut_out(figure: Figure) -> Pixels:
    """The object alone, transparent all round, with the margin that a box would have."""
    x, y, width, height = cv2.boundingRect(figure.mask)
    tight = np.dstack([figure.image[..., :3], figure.mask])[y : y + height, x : x + width]
    return np.pad(
        tight, [(1 + round(BOX_MARGIN * size),) * 2 for size in (height, width)] + [(0, 0)]
    )


def quality(figure: Figure) -> float:
    """The share of the outline that runs along an edge, and not along the picture's border."""
    outlines, _ = cv2.findContours(figure.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    x, y = max(outlines, key=len)[::3, 0].T
    height, width = figure.mask.shape
    around = np.array([[-2], [2], [0], [0]])
    near = figure.image[(y + around).clip(0, height - 1), (x + around[::-1]).clip(0, width - 1)]
    inside = (x > 0) & (y > 0) & (x < width - 1) & (y < height - 1)
    return float((inside & (np.ptp(near, axis=0).max(axis=1) >= 16)).mean())


def _silhouette(image: Pixels) -> Mask | None:
    """In a black and white drawing, the tone that keeps away from the edge."""
    red, green, blue = (image[::3, ::3, n].astype(np.int16) for n in range(3))
    if np.abs(blue - green).max() > 30 or np.abs(red - green).max() > 30:
        return None
    tones = np.bincount(np.digitize(green, [40, 215]).ravel(), minlength=3)
    if tones[1] >= 0.6 * min(tones[0], tones[2]):
        return None
    light = image[..., 1] > 127
    return np.asarray(light == (_rim(light).mean() < light.mean()), np.uint8)


def _colours(image: np.ndarray) -> Floats:
    return np.asarray(cv2.transform(cv2.LUT(image, _LOG), _AXES), np.float32)


def _against(empty: Pixels, image: Pixels) -> tuple[Floats, Floats]:
    """As `_against_the_rim`, where each pixel has a background colour of its own."""
    change = np.subtract(*(_colours(cv2.GaussianBlur(some, (5, 5), 0)) for some in (image, empty)))
    mean, covariance = background_gaussian(_rim(change))  # The exposure may have changed.
    strict = _deviations(change, mean, covariance)
    if covariance[0, 0] + covariance[1, 1] > 0.15**2 or (strict > _FIGURE).mean() > 0.7:
        raise BadInput("CLUTTERED", "the photo of the empty scene does not match the picture")
    return strict, _deviations(change, mean, covariance + _SHADOW)


def _against_the_rim(image: Pixels) -> tuple[Floats, Floats]:
    """How far each pixel is from the background, and how far if it may be in shadow."""
    smooth = cv2.GaussianBlur(image, (3, 3), 0.6)
    colours, rim = _colours(smooth), _rim(smooth)[None]
    mean, covariance = background_gaussian(_colours(rim)[0])
    strict = _deviations(colours, mean, covariance)
    loose = _deviations(colours, mean, covariance + _SHADOW)
    shaded = background_gaussian(_colours((rim * _SHADE).astype(np.uint8))[0])
    loose = np.minimum(loose, _deviations(colours, shaded[0], shaded[1] + _SHADOW))
    band = (strict[:, 0] > _GROUND) & (strict[:, -1] > _GROUND)
    if band.mean() > 0.04:  # What runs from side to side is a table or a wall.
        other = _deviations(colours, *background_gaussian(colours[band][:, [0, -1]].reshape(-1, 3)))
        strict, loose = np.minimum(strict, other), np.minimum(loose, other)
    return strict, loose


def _separate(image: Pixels, strict: Floats, loose: Floats) -> Mask:
    figure, plain = loose > _FIGURE, strict > _FIGURE
    if np.count_nonzero(figure) < 0.25 * np.count_nonzero(
        plain
    ):  # The object differs only in brightness.
        figure = strict > max(_FIGURE, 0.6 * float(np.percentile(strict[plain], 75)))
    ground, sure = (cv2.erode(some.view(np.uint8), _CROSS) for some in (strict < _GROUND, figure))
    markers = cv2.copyMakeBorder(np.maximum(ground, 2 * sure), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    # The watershed gives up the outermost pixels, and leaves a line between the two regions.
    padded = cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    regions = cv2.watershed(padded, markers.astype(np.int32))[1:-1, 1:-1]
    return np.asarray((regions == 2) | ((regions < 0) & figure), np.uint8)


def background_gaussian(rim: Floats) -> tuple[Floats, NDArray[np.float64]]:
    """Fitted from the commonest colour outwards, so an object that touches the edge stays out."""
    rim = rim[::2].copy()
    ordered = np.sort(rim, axis=0)
    mean = (ordered[len(rim) // 2] + ordered[(len(rim) - 1) // 2]) / 2
    covariance = _FIRST_GUESS
    for _ in range(3):
        deviations = _deviations(rim, mean, covariance)
        near = rim.compress(deviations <= max(3.5, np.sort(deviations)[len(rim) // 2]), axis=0)
        flags = cv2.COVAR_NORMAL | cv2.COVAR_ROWS
        scatter, (mean,) = cv2.calcCovarMatrix(near, mean[None], flags, ctype=cv2.CV_64F)
        covariance = scatter / len(near) + _NOISE
    return mean, covariance


def _whitening(covariance: NDArray[np.float64]) -> NDArray[np.float64]:
    _, variances, axes = cv2.eigen(covariance)
    return np.asarray(axes / np.sqrt(variances))


def _deviations(colours: Floats, mean: Floats, covariance: NDArray[np.float64]) -> Floats:
    """The Mahalanobis distance of every pixel."""
    whiten = _whitening(covariance).astype(np.float32)
    return _lengths(colours.ravel(), mean.astype(np.float32), whiten).reshape(colours.shape[:-1])


@compiled
def _lengths(colours: Floats, mean: Floats, whiten: Floats) -> Floats:
    """Of each three values in turn, once they are centred and whitened."""
    lengths, (x0, y0, z0) = np.empty(len(colours) // 3, np.float32), mean
    a, b, c, d, e, f, g, h, i = whiten.ravel()
    for n in range(len(lengths)):
        x, y, z = colours[3 * n] - x0, colours[3 * n + 1] - y0, colours[3 * n + 2] - z0
        u, v, w = a * x + b * y + c * z, d * x + e * y + f * z, g * x + h * y + i * z
        lengths[n] = np.sqrt(u * u + v * v + w * w)
    return lengths


def _rim(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _main_region(figure: Mask) -> Mask:
    """The region that is largest, counting for less away from the centre."""
    outlines, _ = cv2.findContours(figure, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    height, width = figure.shape

    def prominence(outline: np.ndarray) -> float:
        x, y, w, h = cv2.boundingRect(outline)
        off_centre = ((x + w / 2) / width - 0.5) ** 2 + ((y + h / 2) / height - 0.5) ** 2
        return cv2.contourArea(outline) * float(np.exp(-8 * off_centre))

    best = max(outlines, key=prominence, default=None)
    if best is None:
        raise _no_object()
    breadth, length = sorted(cv2.minAreaRect(best)[1])
    if length < max(8, 0.07 * max(height, width)) or breadth < max(3, 0.03 * length):
        raise _no_object()
    return cv2.drawContours(np.zeros_like(figure), [best], -1, 255, cv2.FILLED)


def _check_plain(image: Pixels, mask: Mask) -> None:
    """In a cluttered scene some patch always stands out, but its outline means nothing."""
    ground = cv2.dilate(mask, np.ones((7, 7), np.uint8)) == 0
    edges = cv2.Canny(cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (5, 5), 0), 50, 110)
    if np.count_nonzero(ground & (edges > 0)) > 0.04 * np.count_nonzero(ground) + 50:
        message = f"the object cannot be told from its background; {_REMEDY}"
        raise BadInput("CLUTTERED", message)


def _no_object() -> BadInput:
    return BadInput("NO_OBJECT", f"no object was found in the image; {_REMEDY}")
