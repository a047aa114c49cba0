"""Starts any set of services on one address, and drains them."""

import dataclasses
import gc
import importlib
import ipaddress
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import grpc
import prometheus_client
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from ostend import wire
from ostend.loading import uncollected
from ostend.reaching import host_and_port
from ostend_services.errors import BadInput, Unavailable
from ostend_services.runtime import handlers, logs
from ostend_services.runtime.access import Tokens
from ostend_services.runtime.settings import Settings

_SPARE_THREADS = 32
_LIVE_GRACE_SECONDS = 2
_METRICS_PORT_OFFSET = 1000
_RECONNECT = [("grpc.max_connection_age_ms", 120_000)]
"""So that callers look the name up again, and find new replicas. Calls under way go on."""


class Server:
    """Listens from the moment it is made. A service is loaded on its first call, or by `load`."""

    def __init__(self, settings: Settings) -> None:
        threads = (handlers.MAX_STREAMS + handlers.MAX_SINGLE_CALLS) * len(settings.services)
        self._server = grpc.server(
            ThreadPoolExecutor(threads + _SPARE_THREADS, "grpc"),
            options=[*wire.MESSAGE_LIMITS, ("grpc.so_reuseport", 0), *_RECONNECT],
        )
        self._tokens, credentials = Tokens(settings.tokens), _credentials(settings)
        self.address = self._bind(settings.listen, credentials)
        self._servicers: dict[str, object] = {}
        self._services: dict[str, handlers.Service] = {}
        self._settings = dataclasses.replace(settings, neighbours=self._services)
        self._loading = threading.Lock()
        self._health = health.HealthServicer()
        self._names = [self._add(name) for name in settings.services]
        for name in ("", *self._names):
            self._health.set(name, health_pb2.HealthCheckResponse.NOT_SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        listed = [*self._names, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(listed, self._server)
        self._server.start()

    def load(self) -> None:
        """Load every service now, and then report healthy."""
        for name in self._settings.services:
            self.servicer(name)
        for name in ("", *self._names):
            self._health.set(name, health_pb2.HealthCheckResponse.SERVING)

    def drain(self, grace_seconds: float) -> None:
        """Refuse new calls, give those under way time to finish, and send live streams on."""
        self._health.enter_graceful_shutdown()
        stopped = self._server.stop(grace_seconds)
        for servicer in list(self._servicers.values()):
            getattr(servicer, "close", lambda: None)()
        while not stopped.wait(min(_LIVE_GRACE_SECONDS, grace_seconds / 2 + 0.05)):
            for service in self._services.values():
                service.end_live_streams()

    def _bind(self, address: str, credentials: grpc.ServerCredentials | None) -> str:
        try:
            if credentials:
                port = self._server.add_secure_port(address, credentials)
            else:
                port = self._server.add_insecure_port(address)
        except RuntimeError as error:
            message = f"cannot listen on {address}: it is in use, or no address of this machine"
            message += ", or the certificate and key do not fit" if credentials else ""
            raise Unavailable("CANNOT_LISTEN", message) from error
        return address if address.startswith("unix:") else f"{address.rpartition(':')[0]}:{port}"

    def _add(self, name: str) -> str:
        contract = importlib.import_module(f"ostend.v1.{name}_pb2").DESCRIPTOR
        (service,) = contract.services_by_name.values()
        servicer: Callable[[], object] = lambda: self._servicers.get(name) or self.servicer(name)  # noqa: E731
        self._services[name] = handlers.Service(
            service, servicer, self._tokens, self._settings.idle_seconds
        )
        self._server.add_generic_rpc_handlers([self._services[name].handler])
        return str(service.full_name)

    def servicer(self, name: str) -> object:
        with self._loading:
            if name not in self._servicers:
                with uncollected():
                    module = importlib.import_module(f"ostend_services.{name}.servicer")
                self._servicers[name] = module.Servicer(self._settings)
        return self._servicers[name]


def serve(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT."""
    signals: list[int] = []  # A handler must take no lock: the code that it interrupts may hold it.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.append(received))
    if "lexicon" in settings.services:  # A quick call must not wait long for the learner to yield.
        sys.setswitchinterval(0.001)
    server = Server(settings)
    try:
        metrics = _serve_metrics(settings)
        server.load()
        gc.freeze()  # Else each full collection would walk every module, and hold up all calls.
        logs.info("serving", services=settings.services, address=server.address, metrics=metrics)
        while not signals:  # One that lands on another thread wakes nobody.
            time.sleep(0.1)
        logs.info("draining", grace_seconds=settings.grace_seconds)
    finally:
        server.drain(settings.grace_seconds)
    logs.info("stopped")


def _credentials(settings: Settings) -> grpc.ServerCredentials | None:
    guarded = settings.tokens or settings.mutual_tls or settings.insecure
    if not (_is_local(settings.listen) or guarded):
        message = (
            f"{settings.listen} is open to other machines: give --tokens or --mutual-tls, "
            "or --insecure to let anyone there read and delete everything"
        )
        raise BadInput("UNGUARDED", message)
    ca, cert, key = settings.tls.read()
    if settings.mutual_tls and not (ca and cert):
        raise BadInput("BAD_TLS", "--mutual-tls needs --tls-ca, --tls-cert and --tls-key")
    if not (cert and key):
        return None
    return grpc.ssl_server_credentials(
        [(key, cert)], ca if settings.mutual_tls else None, settings.mutual_tls
    )


def _is_local(address: str) -> bool:
    if address.startswith("unix:") or (host := host_and_port(address)[0]) == "localhost":
        return True
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _serve_metrics(settings: Settings) -> str | None:
    if settings.metrics == "off" or (not settings.metrics and settings.listen.startswith("unix:")):
        return None
    if settings.metrics:
        host, port = host_and_port(settings.metrics)
    else:
        host, port = "127.0.0.1", host_and_port(settings.listen)[1]
        port += _METRICS_PORT_OFFSET if port else 0
    try:
        http, _ = prometheus_client.start_http_server(port, host)
    except (OSError, OverflowError) as error:
        message = f"cannot serve metrics on {host}:{port} ({error}); give another with --metrics"
        raise Unavailable("CANNOT_LISTEN", message) from error
    return f"{f'[{host}]' if ':' in host else host}:{http.server_port}"
