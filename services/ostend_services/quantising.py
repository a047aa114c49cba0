"""The one way that Ostend turns a torch module into 8-bit ONNX. No service imports it."""

import logging
import tempfile
import warnings
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn


def export_8_bit(
    module: nn.Module,
    example: tuple[Tensor, ...],
    file: Path,
    inputs: list[str],
    outputs: list[str],
    free_axes: dict[str, dict[int, str]],
) -> None:
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        exact = Path(scratch, "exact.onnx")
        torch.onnx.export(
            module.eval(),
            example,
            exact,
            input_names=inputs,
            output_names=outputs,
            dynamic_axes=free_axes,
            opset_version=17,
            dynamo=False,  # The newer exporter unrolls a recurrent layer to a fixed length.
        )
        logging.disable(logging.WARNING)  # The quantiser logs advice that does not apply here.
        try:
            # Seven-bit weights cannot overflow the 16-bit sums of processors without VNNI.
            quantize_dynamic(onnx.load(exact), file, ["MatMul", "LSTM"], True, reduce_range=True)
        finally:
            logging.disable(logging.NOTSET)
