"""Descriptors of whole pictures from a pretrained CNN. Call `describe` only in a process that does not load faiss."""

from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from bovw_sft.errors import UserError

MODEL = "microsoft/resnet-18"
_SIDE_PX = 224
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of ImageNet, on which it was trained
_POWER = 3  # of the generalised mean that pools the last feature map


def is_installed() -> bool:
    return all(find_spec(name) for name in ("torch", "transformers"))


def describe(rgb: np.ndarray) -> np.ndarray:
    """(512,) float16 of length 1, for `rgb` (H, W, 3) uint8."""
    import cv2
    import torch

    pixels = (cv2.resize(rgb, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA) / 255 - _MEAN) / _DEVIATION
    with torch.inference_mode():
        maps = _network()(torch.from_numpy(pixels.transpose(2, 0, 1)[None]).float()).last_hidden_state[0].numpy()
    pooled = (maps**_POWER).mean(axis=(1, 2)) ** (1 / _POWER)
    pooled -= pooled.mean()  # every component is positive, which would make all pictures look alike
    return (pooled / np.linalg.norm(pooled)).astype(np.float16)


@cache
def _network() -> Any:
    import transformers

    transformers.logging.set_verbosity_error()  # it would report the classifier that is left out
    transformers.logging.disable_progress_bar()
    try:
        return transformers.ResNetModel.from_pretrained(MODEL, use_safetensors=True).eval()
    except OSError as error:
        raise UserError(
            f"{MODEL} cannot be loaded from the Hugging Face hub; check the connection, or give --no-cnn"
        ) from error
