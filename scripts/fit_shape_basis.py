"""Fit the projection that whitens and shortens shape vectors, on synthetic shapes.

Afterwards, change MODEL_ID and measure SAME_KIND_DISTANCE again.
"""

import cv2
import numpy as np

from ostend_services.shape import edges, encoder, outline
from ostend_services.shape.figure import Figure

SHAPES, DIMENSIONS, SIDE = 6000, 512, 160
FLOOR = 100
"""No direction is stretched by much more than the one of this rank."""


def silhouette(rng: np.random.Generator) -> np.ndarray:
    """A blob, a polygon or a star, often with limbs."""
    mask, corners = (
        np.zeros((SIDE, SIDE), np.uint8),
        rng.choice([3, 4, 5, 6, 8, 12, 90, 90, 90, 90]),
    )
    angles, orders = 2 * np.pi * np.arange(corners) / corners, np.arange(2, 13)
    sizes = (
        rng.uniform(0, 0.7) ** 2
        * rng.standard_normal(len(orders))
        / orders ** rng.uniform(0.6, 1.6)
    )
    sizes[rng.integers(len(orders))] += rng.uniform(0, 0.4) * (rng.random() < 0.2)
    radii = np.exp(sizes @ np.cos(orders[:, None] * angles + rng.uniform(0, 7, (len(orders), 1))))
    z = radii * (np.cos(angles) + 1j * np.sin(angles) * (1 - rng.uniform(0, 0.92) ** 2))
    z *= 48 / np.abs(z).max() * np.exp(1j * rng.choice([0, np.pi / 2, rng.uniform(0, 7)]))
    z += SIDE / 2 * (1 + 1j)
    cv2.fillPoly(mask, [np.column_stack([z.real, z.imag]).astype(np.int32)], 255)
    way, spread = rng.uniform(0, 7), rng.uniform(0.2, 2)
    for root in rng.choice(z, rng.choice([0, 0, 1, 2, 3, 4, 5, 7])):
        tip = root + rng.uniform(6, 28) * np.exp(1j * rng.normal(way, spread))
        ends = [(round(point.real), round(point.imag)) for point in (root, tip)]
        cv2.line(mask, *ends, 255, int(rng.integers(3, 14)))
    return mask


def surface(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shading as of a solid, with blotches and panels."""
    height = cv2.GaussianBlur(np.sqrt(cv2.distanceTransform(mask, cv2.DIST_L2, 3)), (0, 0), 4)
    light = 1 + np.tensordot(rng.normal(0, 1.5, 2), np.gradient(height), 1) + 0.05 * height
    spots = cv2.GaussianBlur(rng.standard_normal((SIDE, SIDE)), (0, 0), rng.uniform(1.5, 9))
    spots = np.tanh(rng.uniform(0.3, 5) * spots / spots.std())[..., None]
    image = rng.uniform(30, 200, 3) * np.exp(spots * rng.normal(1, 0.5, 3) * rng.random() ** 3)
    for x, y, width, tall in rng.integers(
        (40, 40, 2, 2), (110, 110, 40, 25), (rng.choice([0, 0, 2, 6]), 4)
    ):
        image[y : y + tall, x : x + width] *= rng.uniform(0.2, 1.8)
    return (image * light[..., None]).clip(0, 255).astype(np.uint8)


def main() -> None:
    rng, rows = np.random.default_rng(0), []
    for _ in range(SHAPES):
        mask = silhouette(rng)
        z, figure = outline.trace(mask), Figure(surface(mask, rng), mask, rng.random() < 0.25)
        rows.append(encoder.histograms(z, edges.cut_patch(figure, z)))
    variances, directions = (part[..., ::-1] for part in np.linalg.eigh(np.cov(np.transpose(rows))))
    whitening = (directions / np.sqrt(variances.clip(0) / variances[FLOOR] + 1))[:, :DIMENSIONS]
    np.save(encoder.BASIS, np.column_stack([np.mean(rows, axis=0), whitening]).astype(np.float16))


if __name__ == "__main__":
    main()
