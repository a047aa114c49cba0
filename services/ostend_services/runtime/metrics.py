"""The conventional gRPC server series, under the names that dashboards expect, and our own."""

from prometheus_client import Counter, Gauge, Histogram

_LABELS = ("grpc_type", "grpc_service", "grpc_method")
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

STARTED = Counter("grpc_server_started", "Calls begun.", _LABELS)
HANDLED = Counter("grpc_server_handled", "Calls ended, by status.", (*_LABELS, "grpc_code"))
RECEIVED = Counter("grpc_server_msg_received", "Messages received.", _LABELS)
SENT = Counter("grpc_server_msg_sent", "Messages sent.", _LABELS)
SECONDS = Histogram("grpc_server_handling_seconds", "Time a call.", _LABELS, buckets=_BUCKETS)

AUDIO_SECONDS = Counter("ostend_audio_seconds", "Sound that the phoneme service has recognised.")
BATCH_SIZE = Histogram(
    "ostend_batch_size", "Live streams in one run of the net.", buckets=(1, 2, 4, 8, 16, 32, 64)
)
MODELS = Gauge("ostend_model_info", "1 for each model that is loaded.", ("name", "model_id"))
EVENTS = Counter("ostend_events", "New events that have been stored.")
WORDS_HEARD = Counter("ostend_words_heard", "Words that listening has reported.")
WORDS_LEARNED = Counter("ostend_words_learned", "New words that learning has found.")
LIVE_STREAMS = Gauge("ostend_live_streams", "Streams of live sound that are open.")
QUEUE_SECONDS = Histogram(
    "ostend_queue_seconds", "Time that a block of bulk work waits for a core.", buckets=_BUCKETS
)
