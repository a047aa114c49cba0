"""The shape service's gRPC face."""

import functools
from collections.abc import Callable
from typing import Any

import grpc
import numpy as np

from ostend import wire
from ostend.v1 import common_pb2, shape_pb2_grpc
from ostend.v1 import shape_pb2 as pb
from ostend_services.errors import BadInput, OverLimit, about
from ostend_services.runtime import calls, helpers, messages
from ostend_services.runtime.settings import Settings
from ostend_services.shape import compare, encoders, encoding, paper
from ostend_services.shape.encoder import View

MAX_IMAGES, MAX_VIDEOS = 1000, 100
MAX_DISTANCES = 25_000_000
_CHANNELS = {
    pb.CHANNEL_UNSPECIFIED: "shape",
    pb.CHANNEL_SHAPE: "shape",
    pb.CHANNEL_COLOUR: "colour",
}


class Servicer(shape_pb2_grpc.ShapeServiceServicer):
    def __init__(self, settings: Settings) -> None:
        self._home = settings.home

    def Encode(self, request: pb.EncodeRequest, context: grpc.ServicerContext) -> pb.EncodeResponse:
        encoder = encoders.named(request.encoder, self._home)
        _check_counts(request)
        messages.check_one_model({encoder.model_id, request.model_id or encoder.model_id})
        wanted = request.include_reduced, request.include_mask

        def image(given: common_pb2.Image) -> pb.EncodedImage:
            work = functools.partial(encoding.encoded, given, request.encoder, self._home, *wanted)
            return helpers.run(work) if encoder.stepwise else work()

        def film(given: bytes) -> pb.EncodedImage:
            return pb.EncodedImage(
                features=encoding.features(encoder, encoding.filmed(encoder, given))
            )

        return pb.EncodeResponse(
            results=calls.compute(functools.partial(_or_failure, image), request.images),
            videos=calls.compute(functools.partial(_or_failure, film), request.videos),
        )

    def Compare(
        self, request: pb.ShapeServiceCompareRequest, context: grpc.ServicerContext
    ) -> pb.ShapeServiceCompareResponse:
        if request.channel not in _CHANNELS:
            raise BadInput("BAD_CHANNEL", f"{request.channel} is not a channel")
        channel, among = _CHANNELS[request.channel], not request.HasField("references")
        sides = [request.queries] if among else [request.queries, request.references]
        ids, sets = zip(
            *(self._sets(side, channel, request.encoder) for side in sides), strict=True
        )
        messages.check_one_model(set(ids))
        measure = paper.set_distances if ids[0] == paper.MODEL_ID else compare.set_distances
        queries, references = sets[0], sets[-1]
        if queries.stored.shape[1] != references.stored.shape[1]:
            raise BadInput("BAD_TENSOR", "the views differ in their number of dimensions")
        ranked, count = request.HasField("nearest"), len(references)
        if ranked:
            messages.check_range(request.nearest, 1, np.inf, "nearest")
            count = min(request.nearest, count - among)
        messages.check_count(len(queries) * count, MAX_DISTANCES, "distances")

        def block(some: range) -> tuple[np.ndarray, ...]:
            distances = measure(queries, some, references)
            if ranked and among:
                np.fill_diagonal(distances[:, some.start :], np.inf)
            return compare.nearest(distances, count) if ranked else (distances,)

        parts = calls.compute(block, compare.blocks(queries, references))
        distances, *indices = map(np.concatenate, zip(*parts, strict=True))
        return pb.ShapeServiceCompareResponse(
            distances=wire.pack(distances),
            references=wire.pack(indices[0], "<i4") if ranked else None,
        )

    def Describe(
        self, request: pb.ShapeServiceDescribeRequest, context: grpc.ServicerContext
    ) -> pb.ShapeServiceDescribeResponse:
        encoder = encoders.named(request.encoder, self._home)
        return pb.ShapeServiceDescribeResponse(
            model_id=encoder.model_id, same_kind_distance=encoder.same_kind_distance
        )

    def _sets(self, side: pb.ViewSets, channel: str, name: str) -> tuple[str, compare.Sets]:
        """Also the id of their encoder."""
        if side.HasField("features") + bool(side.images) + bool(side.videos) != 1:
            raise BadInput("NO_VIEWS", "view sets need one of features, images and videos")
        features, sizes = side.features, list(side.sizes)
        if not side.HasField("features"):
            encoder = encoders.named(name, self._home)
            _check_counts(side)

            def views_of(n: int) -> list[View]:
                with about(f"{'video' if side.videos else 'image'} {n}"):
                    return (
                        encoding.filmed(encoder, side.videos[n])
                        if side.videos
                        else [encoder.see(side.images[n]).view]
                    )

            groups = list(calls.compute(views_of, range(len(side.videos or side.images))))
            features = encoding.features(encoder, [view for group in groups for view in group])
            sizes = list(map(len, groups)) if side.videos else sizes
        views = messages.as_sent(getattr(features, channel), channel, 2)
        sizes = sizes or [1] * len(views)
        if not len(views) or min(sizes) < 1 or sum(sizes) != len(views):
            message = f"the sets' sizes must be positive and add up to {len(views)} views"
            raise BadInput("BAD_SIZES", message)
        return features.model_id, compare.Sets(views, np.cumsum([0, *sizes]))


def _check_counts(request: pb.EncodeRequest | pb.ViewSets) -> None:
    messages.check_count(len(request.images), MAX_IMAGES, "images")
    messages.check_count(len(request.videos), MAX_VIDEOS, "videos")


def _or_failure(work: Callable[[Any], pb.EncodedImage], item: Any) -> pb.EncodedImage:
    try:
        return work(item)
    except (BadInput, OverLimit) as error:
        return pb.EncodedImage(
            failure=common_pb2.Failure(reason=error.reason, message=error.message)
        )
