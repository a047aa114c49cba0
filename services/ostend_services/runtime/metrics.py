"""The conventional gRPC server series, under the names that dashboards expect."""

from prometheus_client import Counter, Histogram

_LABELS = ("grpc_type", "grpc_service", "grpc_method")
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

STARTED = Counter("grpc_server_started", "Calls begun.", _LABELS)
HANDLED = Counter("grpc_server_handled", "Calls ended, by status.", (*_LABELS, "grpc_code"))
RECEIVED = Counter("grpc_server_msg_received", "Messages received.", _LABELS)
SENT = Counter("grpc_server_msg_sent", "Messages sent.", _LABELS)
SECONDS = Histogram("grpc_server_handling_seconds", "Time a call.", _LABELS, buckets=_BUCKETS)
