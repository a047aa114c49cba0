"""`python -m ostend_services.runtime.probe` exits with 0 if the server beside it is healthy."""

import os
import sys
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from ostend import wire
from ostend.reaching import SECURE, Tls
from ostend_services.runtime.settings import DEFAULT_ADDRESS


def healthy() -> bool:
    """With TLS, the server's certificate must name the loopback address."""
    tls, listen = Tls.from_environment(), os.environ.get("OSTEND_LISTEN", DEFAULT_ADDRESS)
    address = listen.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "localhost:")
    with wire.connect(SECURE * bool(tls.cert) + address, tls) as channel:
        stub: Any = health_pb2_grpc.HealthStub(channel)
        try:
            reply = stub.Check(health_pb2.HealthCheckRequest(), timeout=5)
        except grpc.RpcError:
            return False
    return bool(reply.status == health_pb2.HealthCheckResponse.SERVING)


if __name__ == "__main__":
    sys.exit(not healthy())
