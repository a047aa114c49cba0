"""Descriptions of the edges in a small, centred patch: on the outline, and inside it."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ostend_services.media.images import Pixels
from ostend_services.shape.figure import Figure
from ostend_services.shape.histogram import Doubles, soft_histogram
from ostend_services.shape.outline import Outline

_SIDE = 48
_Y, _X = (np.indices((_SIDE, _SIDE)).reshape(2, -1) + 0.5) / _SIDE
_ROW, _COLUMN = (_Y - 0.125) / 0.75, (_X - 0.125) / 0.75
_PLACE = (2 * _X - 1) + 1j * (2 * _Y - 1)
_PLACE_SQUARED = _PLACE**2
_RADIUS, _OUTWARD = np.abs(_PLACE), (_PLACE / np.abs(_PLACE)).astype(np.complex64)
_RINGS = np.maximum(0, 1 - np.abs(4 * _RADIUS[:, None] - np.arange(5)))
_BASIS = (_RINGS[:, :, None] * _OUTWARD[:, None, None] ** -np.arange(-4, 5)).reshape(_SIDE**2, -1)
_BASIS = _BASIS.astype(np.complex64)

Gradients = NDArray[np.complexfloating]


@dataclass(frozen=True)
class Patch:
    outline: Gradients
    inner: Gradients
    """Zero outside the object."""
    inside: np.ndarray
    """From 0 to 1: how surely a pixel is clear of the outline."""
    colours: Pixels


def cut_patch(figure: Figure, z: Outline) -> Patch:
    left, top, width, height = cv2.boundingRect(figure.mask)
    moments = cv2.moments(figure.mask[top : top + height, left : left + width], binaryImage=True)
    centre = complex(left, top) + complex(moments["m10"], moments["m01"]) / moments["m00"]
    radii = np.abs(z - centre)
    step = (0.5 * radii.max() + 0.7 * np.sqrt(np.mean(radii**2))) / (_SIDE / 2)
    corner = centre - step * (_SIDE - 1) / 2 * (1 + 1j)
    # Only what the patch draws on is blurred.
    reach = np.array([-2 * step - 3, step * (_SIDE + 1) + 3])
    x, y = (slice(*(at + reach).clip(0).astype(int)) for at in (corner.real, corner.imag))
    source = np.array([[step, 0, corner.real - x.start], [0, step, corner.imag - y.start]])
    layers = cv2.cvtColor(figure.image[y, x], cv2.COLOR_RGB2RGBA)
    layers[..., 3] = figure.mask[y, x]
    layers = cv2.GaussianBlur(layers, (0, 0), max(0.5, 0.4 * step))
    patch = cv2.warpAffine(
        layers, source, (_SIDE, _SIDE), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    )
    cover = patch[..., 3].astype(np.float32) / 255
    grey = cv2.cvtColor(patch, cv2.COLOR_RGBA2GRAY).astype(np.float32) / 255
    inside = cv2.erode(cover, np.ones((3, 3), np.uint8), borderValue=0).ravel() ** 8
    inner = _gradients(grey) * (0 if figure.silhouette else inside)
    return Patch(_gradients(cover), inner, inside, patch[..., :3].reshape(-1, 3))


def ring_harmonics(gradients: Gradients, orders: tuple[int, ...]) -> Doubles:
    """How edge direction, taken against the radius, varies round each ring, at any rotation."""
    some = np.flatnonzero(np.abs(gradients) > 1e-3)
    strength = np.abs(gradients[some])
    turn = gradients[some] / strength * _OUTWARD[some].conj()
    powers = [strength.astype(np.complex64)]
    for _ in range(max(orders)):
        powers.append(powers[-1] * turn)
    return np.asarray(np.abs(np.array([powers[n] for n in orders]) @ _BASIS.take(some, 0)), float)


def upright_histogram(gradients: Gradients, directions: int, turn: float) -> Doubles:
    """Edge directions on a 4 x 4 grid, repeating every `turn` radians. Rotation does change it."""
    some = np.flatnonzero(gradients != 0)
    places = (_ROW[some], _COLUMN[some], np.angle(gradients[some]) / turn)
    return soft_histogram(places, (4, 4, directions), (False, False, True), np.abs(gradients[some]))


def axial_histogram(
    patch: Patch, gradients: Gradients, bins: tuple[int, int, int], turn: float
) -> Doubles:
    """Edge directions on a grid along the object's long axis, with its four quarters folded."""
    axis = np.exp(-0.5j * np.angle(np.abs(patch.outline) @ _PLACE_SQUARED))
    some = np.flatnonzero(gradients != 0)
    place, turned = _PLACE[some] * axis, gradients[some] * np.complex64(axis)
    turned = np.where(place.real < 0, -turned.conj(), turned)
    turned = np.where(place.imag < 0, turned.conj(), turned)
    places = (np.abs(place.real) / 0.8, np.abs(place.imag) / 0.6, np.angle(turned) / turn)
    return soft_histogram(places, bins, (False, False, True), np.abs(turned))


def marking_histogram(patch: Patch) -> Doubles:
    """Inner pixels by radius, and how sharply hue and brightness change there, whatever the hue."""
    logs = np.log(patch.colours.reshape(_SIDE, _SIDE, 3) + np.float32(12))
    change = sum(np.abs(_gradients(logs[..., n] - logs[..., 1])) for n in (0, 2))
    places = (_RADIUS, np.sqrt(change / 2), np.sqrt(np.abs(patch.inner) / 2))
    return soft_histogram(places, (3, 6, 4), weights=patch.inside)


def texture_histogram(patch: Patch) -> Doubles:
    """Inner pixels by radius, edge strength, and how far the edge points away from the radius."""
    strength = np.abs(patch.inner)
    across = np.abs((patch.inner * _OUTWARD.conj()).imag) / (strength + 0.01)
    return soft_histogram((_RADIUS, np.sqrt(strength / 2), across), (4, 8, 3), weights=patch.inside)


def _gradients(layer: np.ndarray) -> Gradients:
    both = cv2.merge([cv2.Sobel(layer, cv2.CV_32F, 1, 0), cv2.Sobel(layer, cv2.CV_32F, 0, 1)])
    return both.view(np.complex64).ravel()
