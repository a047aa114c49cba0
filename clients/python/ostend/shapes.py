"""Calls to the shape service."""

from collections.abc import Callable, Iterable

import numpy as np

from ostend import bulk, inputs, wire
from ostend.connection import Connection
from ostend.errors import InputError
from ostend.results import Neighbour
from ostend.v1 import shape_pb2 as pb
from ostend.v1.shape_pb2_grpc import ShapeServiceStub


def nearest(
    connection: Connection, images: Iterable[inputs.Image], count: int, done: Callable[[], None]
) -> list[list[Neighbour] | InputError]:
    stub = connection.stub(ShapeServiceStub)
    results: list[list[Neighbour] | InputError] = []
    places, vectors, model_id = [], [], ""
    for encoded in bulk.each_image(
        lambda some: connection.call(stub.Encode, pb.EncodeRequest(images=some)).results, images
    ):
        if not isinstance(encoded, InputError):
            places.append(len(results))
            vectors.append(wire.unpack(encoded.features.shape))
            model_id = encoded.features.model_id
        results.append(encoded if isinstance(encoded, InputError) else [])
        done()
    if len(places) < 2:
        return results
    features = pb.ViewFeatures(model_id=model_id, shape=wire.pack(np.concatenate(vectors), "<f2"))
    request = pb.ShapeServiceCompareRequest(
        queries=pb.ViewSets(features=features), nearest=min(count, len(places))
    )
    reply = connection.call(stub.Compare, request)
    others = np.array(places)[wire.unpack(reply.references)].tolist()
    distances = wire.unpack(reply.distances).astype(float).round(6).tolist()
    for place, *row in zip(places, others, distances, strict=True):
        results[place] = list(map(Neighbour, *row))
    return results
