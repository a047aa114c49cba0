"""The one way that Ostend runs an ONNX model."""

import onnxruntime

from ostend_services.errors import Conflict


def session_of(model: bytes, name: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Calls run side by side on their own threads, so the runtime needs none to spin.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # It would keep a plan for every length of input.
    options.log_severity_level = 3
    try:
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise Conflict("BAD_MODEL", f"{name} is damaged: {error}") from error
