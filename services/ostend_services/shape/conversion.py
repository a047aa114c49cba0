"""Turns DINOv2-small into the 8-bit ONNX file that the shape service runs. It needs torch."""

import tempfile
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import Dinov2Model

from ostend_services.errors import BadInput
from ostend_services.quantising import export_8_bit
from ostend_services.shape.dinov2 import SIDE


class _Pooled(nn.Module):
    """The patches near the centre, which show the object. The class token shows the room too."""

    def __init__(self, model: Dinov2Model) -> None:
        super().__init__()
        self.model, places = model, torch.linspace(-1, 1, SIDE // model.config.patch_size)
        self.weights = torch.exp(-4 * (places**2 + places[:, None] ** 2)).flatten()
        with torch.no_grad():  # Done once here, this would otherwise be done for every picture.
            tokens = torch.zeros(1, 1 + len(self.weights), model.config.hidden_size)
            positions = model.embeddings.interpolate_pos_encoding(tokens, SIDE, SIDE)
        model.embeddings.interpolate_pos_encoding = lambda *_: positions

    def forward(self, pixels: Tensor) -> Tensor:
        tokens: Tensor = self.model(pixels).last_hidden_state
        return (tokens[:, 1:] * self.weights[:, None]).sum(dim=1)


def convert(source: str, file: Path) -> None:
    """`source` is a name on the Hugging Face hub, or a folder."""
    try:
        model = Dinov2Model.from_pretrained(
            source, attn_implementation="eager", use_safetensors=True
        )
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise BadInput("BAD_MODEL", f"{source} cannot be loaded: {cause}") from error
    try:
        file.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft, pixels = Path(folder, "draft.onnx"), torch.zeros(1, 3, SIDE, SIDE)
            export_8_bit(_Pooled(model), (pixels,), draft, ["pixels"], ["shape"], {})
            draft.replace(file)
    except OSError as error:
        raise BadInput("CANNOT_WRITE", f"{error.filename}: {error.strerror}") from error
