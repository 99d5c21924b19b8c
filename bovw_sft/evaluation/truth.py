"""Reading labelled photos: a JSON object a line."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from bovw_sft.errors import UserError
from bovw_sft.evaluation.scoring import Label
from bovw_sft.media.tables import listed_path, read_text


class _Object(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    object: str
    optional: bool = False
    uv: list[tuple[float, float]] = []
    pixels: list[tuple[float, float]] = []
    xyz_mm: list[tuple[float, float, float]] = []
    visible: float | None = Field(None, ge=0, le=1)

    @model_validator(mode="after")
    def _paired(self) -> "_Object":
        if len({len(points) for points in (self.uv, self.pixels, self.xyz_mm) if points}) > 1:
            raise ValueError("uv, pixels and xyz_mm must be equally long")
        return self

    def label(self) -> Label:
        uv, pixels, xyz_mm = (np.array(points) if points else None for points in (self.uv, self.pixels, self.xyz_mm))
        return Label(self.object, self.optional, uv, pixels, xyz_mm, self.visible)


class _Line(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    image: str = Field(min_length=1)
    objects: list[_Object]
    tier: str | None = None
    focal: float | None = None
    intrinsics: tuple[float, float, float, float] | None = None


@dataclass(frozen=True)
class LabelledPhoto:
    path: Path  # absolute
    labels: list[Label]
    tier: str | None
    name: str  # the path as the file gives it
    line: int
    focal: float | None
    intrinsics: tuple[float, float, float, float] | None


def read_truth(file: Path) -> list[LabelledPhoto]:
    """The photos of a truth file, whose paths are relative to it."""
    photos = []
    for number, text in enumerate(read_text(file).split("\n"), 1):
        if not text.strip():
            continue
        try:
            line = _Line.model_validate_json(text)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))
            raise UserError(
                f'{file}, line {number}: {cause}; write each line as {{"image": PATH, "objects": [{{"object": ID}}]}}'
            ) from None
        labels = [item.label() for item in line.objects]
        path = listed_path(file, line.image).absolute()
        photos.append(LabelledPhoto(path, labels, line.tier, line.image, number, line.focal, line.intrinsics))
    if not photos:
        raise UserError(f"{file} lists no photos; give one line for each")
    return photos
