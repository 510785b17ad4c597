"""A small generated shop, for the demo, examples and tests: ratings, a click log and an item table."""

import csv
import os
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

# Within a category, products stand in the order in which a shopper tends to look at them.
_PRODUCTS = {
    "Coffee": "Espresso machine, Burr grinder, Dark roast beans, Tamper, Milk jug, Espresso cups, Knock box, "
    "Coffee scale, Descaler, Pour-over cone, Paper filters, Gooseneck kettle",
    "Camping": "Two-person tent, Sleeping bag, Sleeping mat, Camp stove, Gas canister, Cook set, Head torch, "
    "Water filter, Tent pegs, Folding chair, Dry bag, Trail map",
    "Baking": "Stand mixer, Mixing bowls, Bread flour, Dried yeast, Proofing basket, Dough scraper, Loaf tin, "
    "Cooling rack, Bread knife, Rolling pin, Cake tin, Piping set",
    "Cycling": "Road bike, Helmet, Bike lock, Front light, Rear light, Floor pump, Inner tube, "
    "Tyre levers, Chain oil, Bottle cage, Saddle bag, Cycling gloves",
    "Gardening": "Raised bed, Potting compost, Tomato seeds, Seed trays, Hand trowel, Watering can, Plant labels, "
    "Bamboo canes, Garden twine, Pruning shears, Kneeling pad, Bird netting",
    "Painting": "Table easel, Canvas pack, Acrylic paints, Brush set, Mixing palette, Palette knife, Gesso primer, "
    "Gloss varnish, Sketchbook, Charcoal sticks, Masking tape, Picture frame",
}
_ITEMS = [(title, category) for category, titles in _PRODUCTS.items() for title in titles.split(", ")]
_SHELVES = [[at + 1 for at, item in enumerate(_ITEMS) if item[1] == category] for category in _PRODUCTS]
_START = datetime(2024, 1, 1)
_SECONDS = 28 * 86_400


@dataclass(frozen=True)
class Sample:
    """The paths of three CSV files."""

    ratings: str  # user_id, item_id, rating, timestamp
    events: str  # session_id, item_id, timestamp
    items: str  # item_id, title, category


def write_sample(folder: str | os.PathLike[str], *, users: int = 300, sessions: int = 1500, seed: int = 0) -> Sample:
    """Write ratings.csv, events.csv and items.csv into `folder`. Times fall in the first four weeks of 2024."""
    chance = random.Random(seed)
    Path(folder).mkdir(parents=True, exist_ok=True)

    def written(name: str, header: str, rows: Iterable[Sequence[object]]) -> str:
        with open(path := os.path.join(folder, name), "w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([header.split(), *rows])
        return path

    return Sample(
        written("ratings.csv", "user_id item_id rating timestamp", _ratings(chance, users)),
        written("events.csv", "session_id item_id timestamp", _events(chance, sessions)),
        written("items.csv", "item_id title category", ((at + 1, *item) for at, item in enumerate(_ITEMS))),
    )


def _ratings(chance: random.Random, users: int) -> Iterator[tuple[object, ...]]:
    """Each user loves one category, likes the next one, and has been let down by something else."""
    for user in range(1, users + 1):
        loved, liked = (_SHELVES[(user + step) % len(_SHELVES)] for step in (-1, 0))
        ratings = {chance.randint(1, len(_ITEMS)): chance.randint(1, 2)}
        for shelf, draws, lowest in ((liked, 2, 3), (loved, chance.randint(5, 9), 4)):
            for item in chance.choices(shelf, [1 / (place + 3) for place in range(len(shelf))], k=draws):
                ratings[item] = lowest + chance.randint(0, 1)
        for item, rating in sorted(ratings.items()):
            yield user, item, rating, _START + timedelta(seconds=chance.randrange(_SECONDS))


def _events(chance: random.Random, sessions: int) -> Iterator[tuple[object, ...]]:
    """Each session walks along one shelf, skipping some products and now and then straying."""
    for session in range(1, sessions + 1):
        shelf, time = _SHELVES[session % len(_SHELVES)], _START + timedelta(seconds=chance.randrange(_SECONDS - 3600))
        walk = [item for item in shelf[chance.randint(0, 4) :] if chance.random() < 0.8][: chance.randint(3, 7)]
        for item in walk:
            time += timedelta(seconds=chance.randint(10, 180))
            yield session, chance.randint(1, len(_ITEMS)) if chance.random() < 0.05 else item, time
