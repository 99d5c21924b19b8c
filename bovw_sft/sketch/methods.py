"""The ways to search. This module imports nothing heavy, because the command line shows its names."""

from dataclasses import dataclass

from bovw_sft.errors import UserError

SIZE_PRIOR = 0.15  # scores are multiplied by this power of the size, since a small shape has more places to be lucky
CANDIDATES = 400
MOST_CANDIDATES = 5000  # each takes 64 kB and a few milliseconds in a query


@dataclass(frozen=True)
class Sweep:
    """The sizes and places at which a sketch is tried, in long sides of the picture. Each is also tried mirrored."""

    scales: tuple[float, ...]
    reach: float
    steps: int  # on each axis
    size_prior: float = 0.0


@dataclass(frozen=True)
class Method:
    sweep: Sweep
    fits: bool


_WIDE = Sweep((1.0, 0.8, 0.6, 0.45, 0.33), 0.32, 9, SIZE_PRIOR)  # takes the smallest sketch to the picture's border
METHODS = {
    "fit": Method(_WIDE, fits=True),
    "descriptor": Method(_WIDE, fits=False),
    "plain": Method(Sweep((1.0, 0.8, 0.6), 0.2, 9), fits=False),  # as published
}


@dataclass(frozen=True)
class SearchOptions:
    top: int = 10
    method: str = "fit"
    candidates: int = CANDIDATES  # how many pictures the sketch is fitted to
    expand: bool | None = None  # None: if the index holds CNN descriptors

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise UserError(f"there is no method {self.method!r}; choose one of {', '.join(METHODS)}")
        if self.top < 1 or not 1 <= self.candidates <= MOST_CANDIDATES:
            raise UserError(f"top must be at least 1, and candidates from 1 to {MOST_CANDIDATES}; change them")
