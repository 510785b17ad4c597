"""Building a list under the business rules, one item at a time, so that rules act before the cut."""

from typing import NamedTuple

import numpy as np

from langrec_spark.kernels.heap import drain
from langrec_spark.kernels.jit import kernel


class Catalogue(NamedTuple):
    """What is known of each item, by item code."""

    total: np.ndarray  # float64: the sum of its ratings
    count: np.ndarray  # float64: the users or sessions that have it
    allowed: np.ndarray  # bool
    popular: np.ndarray  # int32: the allowed items that anyone has, by falling count and then by code
    category_starts: np.ndarray  # int64: item i is in categories[category_starts[i]:category_starts[i + 1]]
    categories: np.ndarray  # int32
    max_per_category: int


class Picker(NamedTuple):
    """The state of the list being built. Marks hold the list's number, so nothing is cleared between lists."""

    barred: np.ndarray  # per item: the last list that holds it, or may not
    category_list: np.ndarray  # per category: the list that `category_used` counts for
    category_used: np.ndarray


def new_picker(catalogue: Catalogue) -> Picker:
    categories = int(catalogue.categories.max(initial=-1)) + 1
    return Picker(*(np.full(size, -1, np.int32) for size in (len(catalogue.total), categories, categories)))


@kernel
def is_open(catalogue: Catalogue, picker: Picker, owner: int, item: int) -> bool:
    """May list number `owner` take this item? Set `picker.barred[item] = owner` first for its seen items."""
    if picker.barred[item] == owner or not catalogue.allowed[item]:
        return False
    for at in range(catalogue.category_starts[item], catalogue.category_starts[item + 1]):
        category = catalogue.categories[at]
        if picker.category_list[category] == owner and picker.category_used[category] >= catalogue.max_per_category:
            return False
    return True


@kernel
def take(catalogue: Catalogue, picker: Picker, owner: int, item: int) -> None:
    picker.barred[item] = owner
    for at in range(catalogue.category_starts[item], catalogue.category_starts[item + 1]):
        category = catalogue.categories[at]
        if picker.category_list[category] != owner:
            picker.category_list[category], picker.category_used[category] = owner, 0
        picker.category_used[category] += 1


@kernel
def take_offered(
    catalogue: Catalogue, picker: Picker, owner: int, keys: np.ndarray, ids: np.ndarray, size: int,
    items: np.ndarray, scores: np.ndarray, filled: int,
) -> int:  # fmt: skip
    """Add what `offer` kept to a list, best first, but for those whose category fills up. Returns its length."""
    drain(keys, ids, size)
    for place in range(size):
        if is_open(catalogue, picker, owner, np.int64(ids[place])):
            take(catalogue, picker, owner, np.int64(ids[place]))
            items[filled], scores[filled] = ids[place], keys[place]
            filled += 1
    return filled


@kernel
def fill_from_popularity(
    catalogue: Catalogue, picker: Picker, owner: int, items: np.ndarray, scores: np.ndarray, filled: int
) -> int:
    """Complete a list whose first `filled` places are taken. Returns its length; the score is the item's count."""
    for item in catalogue.popular:
        if filled == len(items):
            break
        if is_open(catalogue, picker, owner, item):
            take(catalogue, picker, owner, item)
            items[filled], scores[filled] = item, catalogue.count[item]
            filled += 1
    return filled
