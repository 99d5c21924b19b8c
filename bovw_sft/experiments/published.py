"""The figures of Rantson and Bartoli (2017): MeanAP and MedAP in percent and, in table 2, R and seconds."""

from dataclasses import dataclass

from bovw_sft.experiments.results import Figures

OBJECTS = 100  # of tables 1 and 2
PHOTO_OBJECTS, PHOTO_WORDS = 50, 10_000  # of tables 9 and 10

TABLE_1: Figures = {
    "CTDS": (63.1, 64.3),
    "T1": (58.9, 59.8),
    "CNN": (59.1, 60.4),
    "FV": (48.6, 48.2),
    "VLAD": (55.4, 57.6),
    "VT": (91.8, 91.9),  # from table 6
}
TABLE_1_VALIDATION: Figures = {"CTDS": (74.6, 76.6), "T1": (65.2, 70.1), "T2": (37.2, 33.8), "T3": (25.5, 19.9)}
TABLE_2: Figures = {
    "Case 1, CTDS": (62.7, 63.8, 100, 0.07),
    "Case 1, T1": (58.7, 59.4),
    "Case 2, CTDS": (81.9, 81.7, 19, 0.28),
    "Case 2, T1": (75.8, 75.5),
    "Case 3, CTDS": (80.1, 79.8, 9, 0.20),
    "Case 3, T1": (73.7, 73.5),
    "Case 4, SfT": (99.0, 99.3, 100, 4.92),
    "Case 4, FM": (87.7, 87.7, 100, 5.04),
    "Case 4, GAIM": (91.1, 91.2, 100, 60.11),
}
TABLE_9: Figures = {"CTDS": (70.0, 78.9), "T1": (57.3, 58.5), "VT": (45.8, 44.2)}


@dataclass(frozen=True)
class Sweep:
    """One of the tables that set the first base set, at several sizes of vocabulary, against voting."""

    table: int
    objects: int
    descriptors: int
    by_words: dict[int, tuple[float, float]]
    voting: tuple[float, float]
    comic: bool = False


SWEEPS = (
    Sweep(3, 20, 8_529, {1000: (75.4, 73.7), 2000: (82.4, 81.6), 4000: (89.1, 88.5), 5000: (90.0, 89.2)}, (82.9, 85.9)),
    Sweep(
        4, 50, 19_944, {1000: (70.6, 72.2), 2000: (78.2, 79.2), 5000: (85.8, 88.1), 10_000: (91.2, 92.5)}, (89.0, 90.0)
    ),
    Sweep(
        5,
        50,
        196_665,
        {20_000: (60.2, 64.2), 50_000: (80.0, 83.7), 80_000: (84.3, 87.9), 100_000: (86.6, 89.0)},
        (85.3, 87.4),
        comic=True,
    ),
    Sweep(
        6,
        100,
        45_063,
        {
            250: (32.6, 33.9),
            500: (47.9, 48.3),
            1000: (58.9, 59.8),
            4000: (75.0, 75.9),
            8000: (80.7, 81.8),
            20_000: (86.7, 88.0),
            40_000: (90.0, 90.9),
        },
        (91.8, 91.9),
    ),
    Sweep(7, 500, 1_060_395, {10_000: (80.5, 81.9), 20_000: (85.0, 86.1), 100_000: (90.7, 91.3)}, (95.5, 95.7)),
    Sweep(8, 1000, 2_697_181, {50_000: (87.9, 88.3), 200_000: (90.9, 91.3), 500_000: (92.6, 93.2)}, (95.5, 95.7)),
)
