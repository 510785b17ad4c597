"""How a report describes the split and the settings."""

import pandas as pd

from langrec_spark.params.base import Params
from langrec_spark.params.evaluation import TrialSettings
from langrec_spark.params.lists import ListParams
from langrec_spark.params.searches import used

_RIVALS = {
    "popularity": "The items that most people have, less those already seen.",
    "item-knn": "Item-based nearest neighbours.",
    "als": "Spark MLlib's ALS for implicit feedback.",
    "co-views": "The items that share most sessions with the query's items.",
    "session-knn": "Session-based nearest neighbours, weighted by position.",
}
_HELD_OUT = {
    "random": "a random {share} of each user's ratings",
    "time": "the latest {share} of the rows",
    "last": "the last item of everyone who has two or more",
    "sessions": "a random {share} of the sessions",
    "triplets": "a random {share} of the triplets",
}


def split_text(settings: TrialSettings, sizes: pd.DataFrame, folds: int = 1, validation: float | None = None) -> str:
    share = validation or (1 / folds if folds > 1 else settings.share)
    held = _HELD_OUT[settings.split_name].format(share=f"{share:.0%}")
    if validation:
        text = f"The test data was set aside first, and played no part. Of the rest, {held} was held out for validation"
    else:
        text = "The test data was given" if settings.test else f"Held out: {held}"
    text += f", in each of {folds} folds" * (folds > 1) + f", with {sizes['test_rows'].sum():,} items to find."
    if settings.task == "recommend":
        return text + (" Every one counts alike." if settings.gains == "binary" else " nDCG's gain is the rating.")
    asks_first = settings.split_name in ("sessions", "time")
    return text + f" A session's first {settings.given} items are its query, and the rest the answer." * asks_first


def settings_text(params: Params, rival: str | None = None) -> str:
    shared = ListParams().as_dict()
    values = {key: value for key, value in used(params).items() if key not in shared and value is not None}
    return f"{_RIVALS.get(rival or '', '')} {', '.join(f'{key}={value}' for key, value in values.items())}".strip()
