"""What an extractor returns."""

from dataclasses import dataclass

import numpy as np

DESCRIPTOR_SIZE = 128
DESCRIPTOR_NORM = 512  # length of a descriptor in byte units, as in OpenCV


@dataclass(frozen=True)
class Features:
    """The keypoints of one image and their descriptors."""

    frames: np.ndarray  # (N, 4) float32: x, y and sigma in pixels, and the angle in radians from x towards y
    descriptors: np.ndarray  # (N, 128) uint8

    def __len__(self) -> int:
        return len(self.frames)
