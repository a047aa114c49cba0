"""What both ends of a call share: channel settings, and arrays and times as messages."""

import functools
import importlib
import itertools
import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

import grpc
import numpy as np
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.duration_pb2 import Duration
from google.rpc import error_details_pb2
from grpc_status import rpc_status
from numpy.typing import NDArray

from ostend.reaching import SECURE, SERVICES, Tls
from ostend.v1 import common_pb2

ERROR_DOMAIN = "ostend"
MAX_MESSAGE_BYTES = 256 << 20
MESSAGE_LIMITS = [
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
]

_DTYPES: dict[common_pb2.DataType.ValueType, np.dtype] = {
    common_pb2.DATA_TYPE_FLOAT32: np.dtype("<f4"),
    common_pb2.DATA_TYPE_FLOAT16: np.dtype("<f2"),
    common_pb2.DATA_TYPE_INT32: np.dtype("<i4"),
}
_DATA_TYPES = {dtype: data_type for data_type, dtype in _DTYPES.items()}


def connect(address: str, tls: Tls | None = None) -> grpc.Channel:
    """Calls are spread over all the addresses that a name stands for."""
    options = [
        *MESSAGE_LIMITS,
        ("grpc.enable_http_proxy", 0),  # A proxy meant for the web must not be sent recordings.
        ("grpc.min_reconnect_backoff_ms", 5_000),  # Despite its name, the time allowed to connect.
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1_000),
        ("grpc.service_config", _service_config()),
        ("grpc.per_rpc_retry_buffer_size", MAX_MESSAGE_BYTES),
    ]
    if not address.startswith(SECURE):
        return grpc.insecure_channel(address, options)
    ca, cert, key = (tls or Tls()).read()
    credentials = grpc.ssl_channel_credentials(ca, key, cert)
    return grpc.secure_channel(address.removeprefix(SECURE), credentials, options)


def only_reads(method: MethodDescriptor) -> bool:
    return bool(method.GetOptions().idempotency_level == MethodOptions.NO_SIDE_EFFECTS)


@functools.cache
def _service_config() -> str:
    """A single call that is safe to repeat is tried again if its server goes away."""
    contracts = (importlib.import_module(f"ostend.v1.{name}_pb2").DESCRIPTOR for name in SERVICES)
    safe = [
        {"service": service.full_name, "method": method.name}
        for contract in contracts
        for service in contract.services_by_name.values()
        for method in service.methods
        if method.GetOptions().idempotency_level and not method.server_streaming
    ]
    retries = {
        "maxAttempts": 3,
        "initialBackoff": "0.05s",
        "maxBackoff": "0.2s",
        "backoffMultiplier": 3,
        "retryableStatusCodes": ["UNAVAILABLE"],
    }
    methods = [{"name": safe, "retryPolicy": retries}]
    return json.dumps({"loadBalancingConfig": [{"round_robin": {}}], "methodConfig": methods})


def converse(
    method: Any, requests: Iterable[Any], timeout: float | None, metadata: Any
) -> Iterator[Any]:
    """The replies to a stream of requests. An error in making those is raised here."""
    failures: list[Exception] = []

    def guarded() -> Iterator[Any]:
        # gRPC would log the error and hide it. Ending the stream commits nothing.
        try:
            yield from requests
        except Exception as error:
            failures.append(error)

    call = method(guarded(), timeout=timeout, metadata=metadata)
    try:
        yield from itertools.takewhile(lambda _: not failures, call)
    except grpc.RpcError:
        if not failures:
            raise
    finally:
        call.cancel()
    if failures:
        raise failures[0]


def reason_of(error: Any) -> str | None:
    """The reason in a failed call's ErrorInfo, which only an Ostend service sets."""
    status = rpc_status.from_call(error)
    info = error_details_pb2.ErrorInfo()
    for detail in status.details if status else ():
        if detail.Unpack(info) and info.domain == ERROR_DOMAIN:
            return str(info.reason)
    return None


def pack(array: Any, dtype: str = "<f4") -> common_pb2.Tensor:
    array = np.asarray(array, dtype)
    return common_pb2.Tensor(
        data_type=_DATA_TYPES[array.dtype], shape=array.shape, data=array.tobytes()
    )


def unpack(tensor: common_pb2.Tensor) -> NDArray[Any]:
    """A read-only array. Raises ValueError if the type, shape and bytes disagree."""
    dtype, data, shape = _DTYPES.get(tensor.data_type), tensor.data, tuple(tensor.shape[:9])
    if dtype is None:
        raise ValueError("it has no data type")
    if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != len(data):
        raise ValueError(f"its {len(data)} bytes do not fill the shape {shape}")
    return np.frombuffer(data, dtype).reshape(shape)


def features(model_id: str, embeddings: Any, speech: Any) -> common_pb2.SpeechFeatures:
    return common_pb2.SpeechFeatures(
        model_id=model_id, embeddings=pack(embeddings, "<f2"), speech=pack(speech, "<f2")
    )


def duration(seconds: float) -> Duration:
    whole, micros = divmod(round(abs(seconds) * 1e6), 1_000_000)
    sign = -1 if seconds < 0 else 1
    return Duration(seconds=sign * whole, nanos=sign * micros * 1000)


def seconds(span: Duration) -> float:
    return round(span.seconds + span.nanos / 1e9, 6)
