"""The shape service's gRPC face."""

import cv2
import grpc
import numpy as np

from ostend import wire
from ostend.v1 import common_pb2, shape_pb2_grpc
from ostend.v1 import shape_pb2 as pb
from ostend_services.errors import BadInput, OverLimit, about
from ostend_services.media import images
from ostend_services.runtime import calls, messages, pictures
from ostend_services.runtime.settings import Settings
from ostend_services.shape import compare, encoder, figure

MAX_IMAGES = 1000
MAX_DISTANCES = 25_000_000
_CHANNELS = {
    pb.CHANNEL_UNSPECIFIED: "shape",
    pb.CHANNEL_SHAPE: "shape",
    pb.CHANNEL_COLOUR: "colour",
}


class Servicer(shape_pb2_grpc.ShapeServiceServicer):
    def __init__(self, settings: Settings) -> None:
        cv2.setNumThreads(0)  # Images are spread over the cores already.

    def Encode(self, request: pb.EncodeRequest, context: grpc.ServicerContext) -> pb.EncodeResponse:
        messages.check_count(len(request.images), MAX_IMAGES, "images")
        messages.check_one_model({encoder.MODEL_ID, request.model_id or encoder.MODEL_ID})
        return pb.EncodeResponse(
            results=calls.compute(lambda image: _encoded(image, request), request.images)
        )

    def Compare(
        self, request: pb.ShapeServiceCompareRequest, context: grpc.ServicerContext
    ) -> pb.ShapeServiceCompareResponse:
        if request.channel not in _CHANNELS:
            raise BadInput("BAD_CHANNEL", f"{request.channel} is not a channel")
        channel, among = _CHANNELS[request.channel], not request.HasField("references")
        sides = [request.queries] if among else [request.queries, request.references]
        messages.check_one_model({s.features.model_id or encoder.MODEL_ID for s in sides})
        sets = [_sets(side, channel) for side in sides]
        queries, references = sets[0], sets[-1]
        if queries.views.shape[1] != references.views.shape[1]:
            raise BadInput("BAD_TENSOR", "the views differ in their number of dimensions")
        ranked, count = request.HasField("nearest"), len(references)
        if ranked:
            messages.check_range(request.nearest, 1, np.inf, "nearest")
            count = min(request.nearest, count - among)
        messages.check_count(len(queries) * count, MAX_DISTANCES, "distances")

        def block(some: range) -> tuple[np.ndarray, ...]:
            distances = compare.set_distances(queries, some, references)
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
        return pb.ShapeServiceDescribeResponse(
            model_id=encoder.MODEL_ID, same_kind_distance=encoder.SAME_KIND_DISTANCE
        )


def _encoded(image: common_pb2.Image, request: pb.EncodeRequest) -> pb.EncodedImage:
    try:
        found = figure.find_object(pictures.decode(image))
    except (BadInput, OverLimit) as error:
        return pb.EncodedImage(
            failure=common_pb2.Failure(reason=error.reason, message=error.message)
        )
    view = encoder.encode(found)
    return pb.EncodedImage(
        features=pb.ViewFeatures(
            model_id=encoder.MODEL_ID,
            shape=wire.pack(view.shape[None], "<f2"),
            colour=wire.pack(view.colour[None], "<f2"),
        ),
        reduced=images.encode(found.image) if request.include_reduced else b"",
        mask=images.encode(found.mask) if request.include_mask else b"",
    )


def _sets(side: pb.ViewSets, channel: str) -> compare.Sets:
    def view(index: int) -> np.ndarray:
        with about(f"image {index}"):
            found = figure.find_object(pictures.decode(side.images[index]))
            return np.asarray(getattr(encoder.encode(found), channel))

    if side.HasField("features") == bool(side.images):
        raise BadInput("NO_VIEWS", "view sets need either features or images")
    if side.images:
        messages.check_count(len(side.images), MAX_IMAGES, "images")
        views = np.array(list(calls.compute(view, range(len(side.images)))))
    else:
        views = messages.floats(getattr(side.features, channel), channel, 2)
    sizes = np.array(side.sizes or [1] * len(views), np.int64)
    if not len(views) or sizes.min() < 1 or sizes.sum() != len(views):
        raise BadInput(
            "BAD_SIZES", f"the sets' sizes must be positive and add up to {len(views)} views"
        )
    return compare.Sets(views, np.concatenate([[0], sizes.cumsum()]))
