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

    @model_validator(mode="after")
    def _paired(self) -> "_Object":
        if self.uv and self.pixels and len(self.uv) != len(self.pixels):
            raise ValueError("uv and pixels must be equally long")
        return self

    def label(self) -> Label:
        points = (np.array(self.uv), np.array(self.pixels)) if self.uv and self.pixels else ()
        return Label(self.object, self.optional, *points)


class _Line(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    image: str = Field(min_length=1)
    objects: list[_Object]
    tier: str | None = None


@dataclass(frozen=True)
class LabelledPhoto:
    path: Path  # absolute
    labels: list[Label]
    tier: str | None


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
        photos.append(LabelledPhoto(listed_path(file, line.image).absolute(), labels, line.tier))
    if not photos:
        raise UserError(f"{file} lists no photos; give one line for each")
    return photos
