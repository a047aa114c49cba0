"""The DINOv2 encoder, converted from a small model of the same design with random weights."""

import numpy as np
import pytest

from ostend import Client, Event, OstendError, Photo
from support import BLANK_IMAGE, DOG_SENTENCE, LESSON, ostend

pytestmark = pytest.mark.training


def test_it_is_converted_from_a_folder_and_sees_only_the_box(tmp_path):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, patch_size=14)
    Dinov2Model(config).save_pretrained(tmp_path / "small")
    scene, other = np.random.default_rng(0).integers(256, size=(2, 200, 300, 3), dtype=np.uint8)
    other[30:170, 80:220] = scene[30:170, 80:220]
    with Client(home=tmp_path) as client:
        with pytest.raises(OstendError, match="run `ostend encoder`"):
            list(client.see([scene], encoder="dinov2"))
        assert ostend("encoder", tmp_path / "small", "--home", tmp_path).status == 0
        images = [*(Photo(image, (100, 50, 100, 100)) for image in (scene, other)), other]
        a, b, whole, blank = client.see([*images, BLANK_IMAGE], encoder="dinov2")
        assert np.array_equal(a.shape, b.shape) and not np.array_equal(b.shape, whole.shape)
        assert (a.outline, blank.reason) == (None, "NO_OBJECT")
        events = [Event(DOG_SENTENCE, [scene, LESSON / "new/dog.jpg"])]
        assert client.lexicon("room").observe(events, encoder="dinov2") == 1
