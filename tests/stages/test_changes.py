import pytest

from bovw_sft.errors import UserError
from bovw_sft.media.catalogue import Item
from bovw_sft.stages.changes import Changes


def book(contents):
    return [Item(f"p{page}", "/book.pdf", page, str(content), 1, 1) for page, content in enumerate(contents, 1)]


@pytest.mark.parametrize(
    "before, after, refused",
    [
        (range(10), range(5), False),  # not more than five
        (range(10), range(4), True),
        (range(60), range(54), False),  # not more than a tenth
        (range(60), range(53), True),
        (range(20), range(10, 20), True),  # the first half is gone, though its ids live on
        (range(20), range(100, 120), False),  # all edited
        (range(20), range(19, -1, -1), False),  # all renamed
    ],
)
def test_the_shrink_guard_counts_objects_that_are_really_gone(before, after, refused):
    changes = Changes.between(book(before), book(after))
    assert len(changes.removed) == len(before) - len(after)
    if refused:
        with pytest.raises(UserError, match="--replace"):
            changes.refuse_shrinking(len(before))
    else:
        changes.refuse_shrinking(len(before))
