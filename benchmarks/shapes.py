"""Shape retrieval and speed on one core, beside OpenCV's matchers and DINOv2-small.

Needs `ostend encoder` to have been run, and its torch.
"""

import io
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from transformers import Dinov2Model

from common import heading, parser, peak_megabytes, percent, row, server
from ostend import Photo, wire
from ostend.inputs import image_batches
from ostend.local import default_home
from ostend.v1.shape_pb2 import EncodeRequest
from ostend.v1.shape_pb2_grpc import ShapeServiceStub
from ostend_services.shape import compare, dinov2

VIEWS, OBJECTS_A_CLASS = 41, 10


def left_out(neighbours, objects) -> float:
    """How often the nearest view of another object is of the right class."""
    nearest = (
        next((n for n in near if objects[n] != own), None)
        for own, near in zip(objects, neighbours, strict=False)
    )
    return percent(
        n is not None and objects[n] // OBJECTS_A_CLASS == own // OBJECTS_A_CLASS
        for own, n in zip(objects, nearest, strict=False)
    )


def bullseye(neighbours, files) -> float:
    kinds = [file.stem.rpartition("-")[0] for file in files]
    same = sum(
        1 + sum(kinds[n] == k for n in near[:39]) for k, near in zip(kinds, neighbours, strict=True)
    )
    return 100 * same / (20 * len(files))


def ranked(distances: np.ndarray) -> np.ndarray:
    return np.argsort(distances + np.diag(np.full(len(distances), np.inf)), axis=1)[:, :VIEWS]


def nearest(client, things, **options) -> list[list[int]]:
    found = client.nearest_shapes(things, VIEWS, **options)
    return [[n.index for n in near] if isinstance(near, list) else [] for near in found]


def timed(work, count: int):
    began = time.perf_counter()
    return work(), 1000 * (time.perf_counter() - began) / count


def contour(mask: Path) -> np.ndarray:
    figure = cv2.imread(str(mask), cv2.IMREAD_GRAYSCALE) > 127
    figure = figure != (figure[[0, -1]].mean() > 0.9)
    return max(cv2.findContours(figure.astype(np.uint8), cv2.RETR_EXTERNAL, 1)[0], key=len)


def hu_rankings(masks: list[Path]) -> list[np.ndarray]:
    """By each of cv2.matchShapes's three methods, on the masks' moments, for every pair at once."""
    hu = np.array([cv2.HuMoments(cv2.moments(contour(mask))).ravel() for mask in masks])
    logs, usable = np.copysign(1, hu) * np.log10(np.abs(hu) + 1e-300), np.abs(hu) > 1e-5
    found = np.empty((3, len(hu), len(hu)))
    for n, (own, kept) in enumerate(zip(logs, usable, strict=True)):
        gaps = abs(logs - own) * usable * kept
        found[:, n] = (gaps / abs(logs * own)).sum(1), gaps.sum(1), (gaps / abs(own)).max(1)
    pair = contour(masks[0]), contour(masks[1])
    assert np.allclose(found[:, 0, 1], [cv2.matchShapes(*pair, method, 0) for method in (1, 2, 3)])
    return list(map(ranked, found))


def shape_context_ms(masks: list[Path]) -> float:
    points = [c[np.linspace(0, len(c) - 1, 100).astype(int)] for c in map(contour, masks[::100])]
    extractor = cv2.createShapeContextDistanceExtractor()
    return timed(lambda: [extractor.computeDistance(points[0], p) for p in points], len(points))[1]


def dinov2_distances(files: list[Path], model) -> np.ndarray:
    vectors = []
    for first in range(0, len(files), 32):
        images = [
            Image.open(f).convert("RGB").resize((112, 112)) for f in files[first : first + 32]
        ]
        pixels = (np.array(images) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        with torch.no_grad():
            vectors += model(
                torch.tensor(pixels).float().permute(0, 3, 1, 2)
            ).pooler_output.tolist()
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return 1 - units @ units.T


def turned(file: Path, rng) -> np.ndarray:
    image = np.asarray(Image.open(file).convert("RGB"))
    image = cv2.copyMakeBorder(image, *[len(image) // 8] * 4, cv2.BORDER_REPLICATE)
    turn = cv2.getRotationMatrix2D((image.shape[1] / 2, len(image) / 2), rng.uniform(0, 360), 1)
    return cv2.warpAffine(image, turn, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def in_clutter(n: int, files: list[Path], masks: list[Path], rng) -> Photo:
    """On a synthetic scene of coloured patches and lines, among four other objects."""
    scene = np.zeros((320, 400, 3), np.uint8)
    for size in np.geomspace(300, 4, 250):
        centre, colour = (
            rng.integers((400, 320)).tolist(),
            (rng.uniform(20, 200) + rng.uniform(-50, 50, 3)).tolist(),
        )
        axes = (size * rng.uniform(0.03, 1, 2)).astype(int).tolist()
        cv2.ellipse(scene, centre, axes, rng.uniform(0, 180), 0, 360, colour, -1, cv2.LINE_AA)
    scene = Image.fromarray(cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.5, 2)))
    for which in (*rng.integers(len(files), size=4), n):
        side = int(rng.integers(150, 220))
        x, y = rng.integers((400 - side, 320 - side)).tolist()
        mask = Image.open(masks[which]).convert("L").resize((side, side))
        scene.paste(Image.open(files[which]).resize((side, side)), (x, y), mask)
    left, top, width, height = cv2.boundingRect(np.asarray(mask))
    return Photo(np.asarray(scene), (x + left, y + top, width, height))


def one_against_many(dimensions: int) -> float:
    views = np.random.default_rng(0).standard_normal((100_000, dimensions), np.float32)
    views = (views / dimensions**0.5).astype(np.float16)  # As the service is sent them.
    one, many = (compare.Sets(views[:count], np.arange(count + 1)) for count in (1, len(views)))
    compare.set_distances(one, range(1), many)
    return timed(
        lambda: [compare.nearest(compare.set_distances(one, range(1), many), 5) for _ in range(10)],
        10,
    )[1]


def speed(files: list[Path], model) -> None:
    """Encoding alone, from files."""
    heading("On one core", "ms")
    with server("shape", one_core=True) as (client, address, _), wire.connect(address) as channel:
        (sight,), stub = client.see(files[:1]), ShapeServiceStub(channel)
        requests = (EncodeRequest(images=batch) for batch in image_batches(files))
        row(
            "Ostend through gRPC, an image",
            timed(lambda: list(map(stub.Encode, requests)), len(files))[1],
        )
    row("DINOv2-small, an image", timed(lambda: dinov2_distances(files, model), len(files))[1])
    row("One query against 100,000 views", one_against_many(len(sight.shape)))


def main() -> None:
    data, rng = parser(__doc__).parse_args().data, np.random.default_rng(0)
    eth, masks, mpeg = (
        sorted(data.glob(p)) for p in ("eth80/*/*/*.jpg", "eth80-masks/*/*/*.png", "mpeg7/*.png")
    )
    objects = np.arange(len(eth)) // VIEWS
    sets = [[eth[VIEWS * o + v] for v in rng.permutation(VIEWS)[:15]] for o in range(80)]
    memory = []
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    heading("System", "ETH-80, one view %", "15 views %", "MPEG-7 bullseye %", "ms an image")
    with server("shape", one_core=True) as (client, _, pid):
        for name in ("outline", "paper"):
            list(client.see(eth[:1], encoder=name))
            found, each = timed(lambda n=name: nearest(client, eth, encoder=n), len(eth))
            memory.append(peak_megabytes(pid))
            together = left_out(nearest(client, sets, encoder=name), range(80))
            row(
                f"Ostend, {name}",
                left_out(found, objects),
                together,
                bullseye(nearest(client, mpeg, encoder=name), mpeg),
                each,
            )
        sights = list(client.see(eth))
        turns = client.see(turned(file, rng) for file in eth)
        queries = np.array([getattr(s, "shape", 0 * sights[0].shape) for s in turns])
    found, each = timed(lambda: hu_rankings(masks), len(eth))
    best = (
        max(left_out(f, objects) for f in found),
        max(bullseye(f, mpeg) for f in hu_rankings(mpeg)),
    )
    row("cv2.matchShapes at its best, supplied masks", best[0], "", best[1], each)
    row("OpenCV shape context", "", "", "", f"{shape_context_ms(masks):.1f} a pair")
    model = Dinov2Model.from_pretrained("facebook/dinov2-small")
    found, each = timed(lambda: ranked(dinov2_distances(eth, model)), len(eth))
    row("DINOv2-small, 112 pixels, torch", left_out(found, objects), "", "", each)

    heading("Measure", "Figure")
    nearness = queries @ np.array([sight.shape for sight in sights]).T
    row(
        "ETH-80 with queries turned at random, %",
        left_out(np.argsort(-nearness)[:, : VIEWS + 1], objects),
    )
    overlaps = []
    for sight, path in zip(sights, masks, strict=True):
        found = Image.open(io.BytesIO(sight.mask))
        a, b = (
            np.asarray(found) > 127,
            np.asarray(Image.open(path).convert("L").resize(found.size)) > 127,
        )
        overlaps.append((a & b).sum() / (a | b).sum())
    row("Mean IoU with the supplied masks", f"{np.mean(overlaps):.3f}")
    row("Server's peak memory in the first run, MB", memory[0])
    with server("shape", files=[dinov2.file_in(default_home())]) as (client, _, _):
        some = range(0, len(eth), 3)
        scenes = [in_clutter(n, eth, masks, rng) for n in some]
        found, each = timed(lambda: nearest(client, scenes, encoder="dinov2"), len(some))
        row("dinov2, every third view in clutter with a box, %", left_out(found, objects[some]))
        row("dinov2, ms an image", each)
    speed(eth[::8], model)


if __name__ == "__main__":
    main()
