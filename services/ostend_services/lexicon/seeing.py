"""The lexicon's calls to the shape service."""

from collections.abc import Sequence

import numpy as np

from ostend import wire
from ostend.v1 import common_pb2, shape_pb2, shape_pb2_grpc
from ostend_services.lexicon.speech import Floats
from ostend_services.runtime import messages
from ostend_services.runtime.peers import Peer
from ostend_services.runtime.settings import Settings

_SETS_A_CALL, _DISTANCES_A_CALL = 1000, 10_000_000

ViewSet = Sequence[bytes]
"""Views of one thing, each a serialised ViewFeatures."""


class Seeing:
    def __init__(self, settings: Settings) -> None:
        self._shape = Peer("shape", settings, shape_pb2_grpc.ShapeServiceStub).require()

    def describe(self, encoder: str) -> shape_pb2.ShapeServiceDescribeResponse:
        return self._shape.call(
            self._shape.stub.Describe, shape_pb2.ShapeServiceDescribeRequest(encoder=encoder)
        )

    def encode(
        self, images: Sequence[common_pb2.Image], encoder: str, reduced: bool = False
    ) -> Sequence[shape_pb2.EncodedImage]:
        request = shape_pb2.EncodeRequest(images=images, encoder=encoder, include_reduced=reduced)
        return self._shape.call(self._shape.stub.Encode, request).results

    def distances(self, queries: Sequence[ViewSet], references: shape_pb2.ViewSets) -> Floats:
        """In the channel that `references` have."""
        colour = references.features.HasField("colour")
        rows = [np.zeros((0, len(references.sizes)), np.float32)]
        step = max(1, min(_SETS_A_CALL, _DISTANCES_A_CALL // len(references.sizes)))
        for first in range(0, len(queries), step):
            request = shape_pb2.ShapeServiceCompareRequest(
                queries=view_sets(queries[first : first + step], colour),
                references=references,
                channel=shape_pb2.CHANNEL_COLOUR if colour else shape_pb2.CHANNEL_SHAPE,
            )
            rows.append(wire.unpack(self._shape.call(self._shape.stub.Compare, request).distances))
        return np.concatenate(rows)


def view_sets(sets: Sequence[ViewSet], colour: bool = False) -> shape_pb2.ViewSets:
    channel = "colour" if colour else "shape"
    views = [
        messages.stored(shape_pb2.ViewFeatures, view, channel) for views in sets for view in views
    ]
    messages.check_one_model({view.model_id for view in views})
    features = shape_pb2.ViewFeatures(model_id=views[0].model_id)
    rows = [getattr(view, channel) for view in views]
    joined = getattr(features, channel)
    joined.CopyFrom(rows[0])
    joined.shape[0], joined.data = len(rows), b"".join(row.data for row in rows)
    return shape_pb2.ViewSets(features=features, sizes=map(len, sets))
