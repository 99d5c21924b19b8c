"""How one catalogue differs from the last, judged by content."""

from collections.abc import Sequence
from dataclasses import dataclass

from bovw_sft.errors import UserError
from bovw_sft.media.catalogue import Item

# Losing more than both of these at once looks like an accident, such as an unmounted share.
_MOST_GONE = 5
_MOST_GONE_SHARE = 0.1
_MOVES_NAMED = 5


@dataclass(frozen=True)
class Changes:
    added: list[Item]
    edited: list[Item]  # the new versions
    moved: list[tuple[Item, Item]]  # before and after
    removed: list[Item]

    @classmethod
    def between(cls, before: Sequence[Item], after: Sequence[Item]) -> "Changes":
        same = {(item.id, item.content) for item in before} & {(item.id, item.content) for item in after}
        arrivals: dict[str, list[Item]] = {}
        for item in after:
            if (item.id, item.content) not in same:
                arrivals.setdefault(item.content, []).append(item)
        moved, departures = [], {}
        for item in before:
            if (item.id, item.content) in same:
                continue
            if arrivals.get(item.content):
                moved.append((item, arrivals[item.content].pop(0)))
            else:
                departures[item.id] = item
        new = [item for items in arrivals.values() for item in items]
        edited_ids = {item.id for item in new} & set(departures)
        return cls(
            added=[item for item in new if item.id not in edited_ids],
            edited=[item for item in new if item.id in edited_ids],
            moved=moved,
            removed=[item for item in departures.values() if item.id not in edited_ids],
        )

    def summary(self) -> str:
        """Such as "2 added, 1 removed"; empty if nothing changed."""
        counts = len(self.added), len(self.edited), len(self.moved), len(self.removed)
        verbs = "added", "edited", "renamed", "removed"
        return ", ".join(f"{count} {verb}" for count, verb in zip(counts, verbs, strict=True) if count)

    def moved_pages(self) -> str:
        """A line about the pages of a PDF or TIFF whose ids have changed; empty if none has."""
        moves = [f"{old.id} is now {new.id}" for old, new in self.moved if old.number is not None]
        more = f", and {len(moves) - _MOVES_NAMED} more" if len(moves) > _MOVES_NAMED else ""
        return f"Pages have moved to other ids: {', '.join(moves[:_MOVES_NAMED])}{more}" if moves else ""

    def refuse_shrinking(self, size_before: int) -> None:
        refuse_losing([item.path for item in self.removed], size_before)


def refuse_losing(gone: Sequence[str], size_before: int) -> None:
    """Stop if so many objects are gone that it looks like an accident."""
    if len(gone) > _MOST_GONE and len(gone) > _MOST_GONE_SHARE * size_before:
        raise UserError(
            f"{len(gone)} of the {size_before} objects are gone, such as {gone[0]}, so nothing was "
            "changed; check that the sources are mounted, or give --replace if they are meant to go"
        )
