"""Descriptors of whole pictures from a pretrained CNN. Call `describe` only in a process that does not load faiss."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from bovw_sft.errors import UserError

MODEL = "microsoft/resnet-18"
SIDE_PX = 224
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of ImageNet, on which it was trained
_POWER = 3  # of the generalised mean that pools the last feature map


def is_installed() -> bool:
    return all(find_spec(name) for name in ("torch", "transformers"))


def describe(rgb: np.ndarray) -> np.ndarray:
    """(512,) float16 of length 1, for `rgb` (H, W, 3) uint8."""
    return pooled(lambda pixels: _network()(pixels).last_hidden_state, rgb, (SIDE_PX, SIDE_PX))


def pooled(network: Callable[[Any], Any], rgb: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """The same from any ImageNet network that returns its last feature map, at a width and height."""
    import cv2
    import torch

    pixels = (cv2.resize(rgb, size_px, interpolation=cv2.INTER_AREA) / 255 - _MEAN) / _DEVIATION
    with torch.inference_mode():
        maps = network(torch.from_numpy(pixels.transpose(2, 0, 1)[None]).float())[0].numpy()
    means = (maps**_POWER).mean(axis=(1, 2)) ** (1 / _POWER)
    means -= means.mean()  # every component is positive, which would make all pictures look alike
    return (means / np.linalg.norm(means)).astype(np.float16)


def unloadable(model: str) -> UserError:
    return UserError(f"{model} cannot be loaded from the Hugging Face hub; check the connection, or give --no-cnn")


@cache
def _network() -> Any:
    import transformers

    transformers.logging.set_verbosity_error()  # it would report the classifier that is left out
    transformers.logging.disable_progress_bar()
    try:
        return transformers.ResNetModel.from_pretrained(MODEL, use_safetensors=True).eval()
    except OSError as error:
        raise unloadable(MODEL) from error
