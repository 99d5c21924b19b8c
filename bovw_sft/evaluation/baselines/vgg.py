"""The CNN baseline: VGG16's last convolutions, pooled. Call it only in a process that does not load faiss."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from bovw_sft.sketch.cnn import SIDE_PX, pooled, unloadable

MODEL = "timm/vgg16.tv_in1k"
_BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # channels and convolutions
_SIDES_PX = (32, 1024)


def describe(rgb: np.ndarray) -> np.ndarray:
    """(512,) of length 1. The picture keeps its shape, at the area that the network was trained on."""
    size = np.array(rgb.shape[1::-1])
    width, height = np.clip(size * SIDE_PX / np.sqrt(size.prod()), *_SIDES_PX).astype(int).tolist()
    return pooled(_network(), rgb, (width, height))


def describe_turns(rgb: np.ndarray) -> np.ndarray:
    """(4, 512), a row for each quarter turn, since a page may lie any way up and the network minds."""
    return np.array([describe(np.rot90(rgb, turns).copy()) for turns in range(4)])


@cache
def _network() -> Callable[[Any], Any]:
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open
    from torch import nn

    layers, inputs = [], 3
    for channels, convolutions in _BLOCKS:
        for _ in range(convolutions):
            layers += [nn.Conv2d(inputs, channels, 3, padding=1), nn.ReLU()]
            inputs = channels
        layers.append(nn.MaxPool2d(2))
    network = nn.Sequential(*layers[:-1])
    try:
        file = hf_hub_download(MODEL, "model.safetensors")
    except OSError as error:
        raise unloadable(MODEL) from error
    with safe_open(file, "pt") as weights:
        network.load_state_dict({name: weights.get_tensor(f"features.{name}") for name in network.state_dict()})
    return network.eval()
