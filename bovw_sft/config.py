"""The settings' types and bounds. Their values and meanings are in `configs/default.toml`."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Pixels = Annotated[int, Field(ge=32, le=4096)]
Split = Literal["learning", "validation", "decoy", "test"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class ViewSettings(Section):
    bends: Count
    cameras: Positive
    width_px: Pixels
    height_px: Pixels
    min_size_px: Pixels
    max_size_px: Pixels
    max_tilt_deg: Annotated[float, Field(ge=0, le=80)]
    degradation: Share
    wrinkles: Share

    @property
    def views(self) -> int:
        return self.bends * self.cameras


class RenderSettings(Section):
    learning: ViewSettings
    validation: ViewSettings
    decoy: ViewSettings
    test: ViewSettings


class ExtractSettings(Section):
    extractor: Literal["tuned", "opencv"]
    contrast: Annotated[float, Field(gt=0, le=64)]
    keypoints: Annotated[int, Field(ge=1, le=10**6)]
    overlap: Share


class VocabSettings(Section):
    words: Annotated[int, Field(ge=0, le=2**20)]
    tree: bool
    dimensions: Literal[64, 128]
    ratio: Annotated[float, Field(gt=0, le=1)]


class TdsSettings(Section):
    discriminance: Annotated[list[list[Share]], Field(min_length=3, max_length=3)]
    repeatability: list[Share]
    stability: list[Annotated[int, Field(ge=1, lt=2**16)]]


class CtdsSettings(Section):
    pooling: Count
    negatives: Positive
    postings: Positive
    prune: bool


class ThresholdSettings(Section):
    rule: Literal["false-detections", "true-positives"]
    true_positive_rate: Annotated[float, Field(gt=0, le=1)]
    false_detection_cost: Annotated[float, Field(gt=0)]


class QuerySettings(Section):
    ranking: Literal["votes", "cosine"]
    codes: bool
    appearance: bool
    hypotheses: Positive
    max_side_px: Pixels


class Config(Section):
    seed: Count
    render: RenderSettings
    extract: ExtractSettings
    vocab: VocabSettings
    tds: TdsSettings
    ctds: CtdsSettings
    thresholds: ThresholdSettings
    query: QuerySettings
