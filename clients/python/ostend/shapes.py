"""Calls to the shape service."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ostend import bulk, inputs, wire
from ostend.connection import Connection
from ostend.errors import InputError
from ostend.results import Neighbour, Sight
from ostend.v1 import shape_pb2 as pb
from ostend.v1.shape_pb2_grpc import ShapeServiceStub

Thing = inputs.Image | list[inputs.Image]
"""A picture, the path of a video, or a list of views of one thing."""


def sights(
    connection: Connection, images: Iterable[inputs.Image], encoder: str
) -> Iterator[Sight | InputError]:
    for m in _encoded(connection, images, encoder=encoder, include_mask=True, include_reduced=True):
        if isinstance(m, InputError):
            yield m
        else:
            outline, quality = (wire.unpack(m.outline), m.quality) if m.mask else (None, None)
            shape, colour = (
                wire.unpack(t)[0].astype("f") for t in (m.features.shape, m.features.colour)
            )
            yield Sight(m.reduced, m.mask, outline, quality, shape, colour)


def _encoded(
    connection: Connection, images: Iterable[inputs.Image], **options: Any
) -> Iterator[Any]:
    method = connection.stub(ShapeServiceStub).Encode
    return bulk.each_image(
        lambda some: connection.call(method, pb.EncodeRequest(images=some, **options)).results,
        images,
    )


def _sets(
    connection: Connection, things: Sequence[Thing], encoder: str
) -> Iterator[list[pb.ViewFeatures] | InputError]:
    """A set fails only if none of its views can be used."""
    method = connection.stub(ShapeServiceStub).Encode

    def film(path: Any) -> Any:
        request = pb.EncodeRequest(
            videos=[inputs.read(getattr(path, "image", path))], encoder=encoder
        )
        return bulk.checked(connection.call(method, request).videos[0])

    groups = [thing if isinstance(thing, list) else [thing] for thing in things]
    films = bulk.each(film, (item for group in groups for item in group if inputs.is_video(item)))
    stills = _encoded(
        connection,
        (i for group in groups for i in group if not inputs.is_video(i)),
        encoder=encoder,
    )
    for group in groups:
        results = [next(films if inputs.is_video(item) else stills) for item in group]
        found = [result.features for result in results if not isinstance(result, InputError)]
        yield found or (results[0] if results else InputError("NO_FILE", "it holds no pictures"))


def nearest(
    connection: Connection,
    things: Iterable[Thing],
    count: int,
    encoder: str,
    colour: bool,
    done: Callable[[], None],
) -> list[list[Neighbour] | InputError]:
    stub, channel = connection.stub(ShapeServiceStub), "colour" if colour else "shape"
    results: list[list[Neighbour] | InputError] = []
    places, vectors, model_id = [], [], ""
    for views in _sets(connection, list(things), encoder):
        if not isinstance(views, InputError):
            places.append(len(results))
            vectors.append([row for view in views for row in wire.unpack(getattr(view, channel))])
            model_id = views[0].model_id
        results.append(views if isinstance(views, InputError) else [])
        done()
    if len(places) < 2:
        return results
    rows = [row for some in vectors for row in some]
    if len({len(row) for row in rows}) > 1:
        raise InputError("BAD_TENSOR", "the embeddings differ in their number of dimensions")
    request = pb.ShapeServiceCompareRequest(
        queries=pb.ViewSets(
            features=pb.ViewFeatures(model_id=model_id, **{channel: wire.pack(rows, "<f2")}),
            sizes=map(len, vectors),
        ),
        channel=pb.CHANNEL_COLOUR if colour else pb.CHANNEL_SHAPE,
        nearest=min(count, len(places)),
    )
    reply = connection.call(stub.Compare, request)
    others = np.array(places)[wire.unpack(reply.references)].tolist()
    distances = wire.unpack(reply.distances).astype(float).round(6).tolist()
    for place, *row in zip(places, others, distances, strict=True):
        results[place] = list(map(Neighbour, *row))
    return results
