"""Makes 8-bit inference give a frame the same result whatever is computed along with it.

ONNX Runtime scales each activation tensor by its own least and greatest value, so the length of a
chunk, or another stream in the batch, would change the rounding. Here every tensor that will be
quantised is clipped to a measured range and given two extra channels that hold the ends of that
range, with zero weights. Its scale is then a constant.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

_SATURATED = 30.0


def _extended(x: Tensor, width: int, first: float, second: float) -> Tensor:
    """Two more channels. Joining a constant on would add a dozen nodes that work out its shape."""
    return functional.pad(x, (0, 2)) + torch.tensor([0.0] * width + [first, second])


class _Pin(nn.Module):
    def __init__(self, width: int, low: float, high: float) -> None:
        super().__init__()
        self.width, self.low, self.high = width, low, high

    def forward(self, x: Tensor) -> Tensor:
        return _extended(x, self.width, self.low, self.high).clamp(self.low, self.high)


def _pinned_linear(linear: nn.Linear, pin: _Pin) -> nn.Module:
    wider = nn.Linear(linear.in_features + 2, linear.out_features)
    wider.weight, wider.bias = nn.Parameter(functional.pad(linear.weight, (0, 2))), linear.bias
    return nn.Sequential(pin, wider)


class _PinnedLstm(nn.Module):
    """The recurrent vector is quantised too, so two extra units stay at -1 and 1 for ever."""

    def __init__(self, lstm: nn.LSTM, pin: _Pin) -> None:
        super().__init__()
        self.pin, self.size = pin, lstm.hidden_size
        self.lstm = nn.LSTM(lstm.input_size + 2, self.size + 2, batch_first=True)
        weights = {}
        for name, value in lstm.state_dict().items():
            padding = (0, 2, 0, 2) if value.ndim == 2 else (0, 2)
            weights[name] = functional.pad(value.unflatten(0, (4, self.size)), padding).flatten(
                0, 1
            )
        input_forget_cell_output = torch.tensor([[-1.0], [1.0], [0.0], [1.0]])
        weights["bias_ih_l0"].view(4, -1)[:, self.size :] = _SATURATED * input_forget_cell_output
        self.lstm.load_state_dict(weights)

    def forward(
        self, x: Tensor, state: tuple[Tensor, Tensor]
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        wider = (
            _extended(state[0], self.size, -1, 1),
            _extended(state[1], self.size, -_SATURATED, _SATURATED),
        )
        y, (hidden, cell) = self.lstm(self.pin(x), wider)
        return y[..., : self.size], (hidden[..., : self.size], cell[..., : self.size])


def pin_ranges(model: nn.Module, calibrate: Callable[[], object]) -> None:
    """Replace the linear and LSTM layers that `calibrate` runs."""
    pins: dict[nn.Module, _Pin] = {}

    def measure(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        values = inputs[0].flatten().sort().values
        rare = len(values) // 200_000
        low, high = min(0.0, float(values[rare])), max(1e-3, float(values[-1 - rare]))
        pins[layer] = _Pin(inputs[0].shape[-1], low, high)

    layers = [m for m in model.modules() if isinstance(m, nn.Linear | nn.LSTM)]
    hooks = [layer.register_forward_pre_hook(measure) for layer in layers]
    calibrate()
    for hook in hooks:
        hook.remove()
    for name, layer in list(model.named_modules()):
        if layer in pins and isinstance(layer, nn.Linear):
            model.set_submodule(name, _pinned_linear(layer, pins[layer]))
        elif layer in pins and isinstance(layer, nn.LSTM):
            model.set_submodule(name, _PinnedLstm(layer, pins[layer]))
