"""The settings' types and bounds. Their values and meanings are in `configs/default.toml`."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Pixels = Annotated[int, Field(ge=32, le=4096)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class ViewSettings(Section):
    bends: Count
    cameras: Positive
    width_px: Pixels
    height_px: Pixels
    min_size_px: Pixels
    max_size_px: Pixels
    max_tilt_deg: Annotated[float, Field(ge=0, le=80)]
    degradation: Share


class RenderSettings(Section):
    learning: ViewSettings
    validation: ViewSettings
    decoy: ViewSettings
    test: ViewSettings


class Config(Section):
    seed: Count
    render: RenderSettings
