import pytest

from langrec_spark.params import searches
from langrec_spark.params.evaluation import TuneSettings
from langrec_spark.params.grids import combinations


def tried(**flags):
    settings = TuneSettings(**flags)
    start = settings.params_of(settings.rival)
    return [one for grids in searches.rounds(settings, 5) for axes in grids for one in combinations(start, axes)]


def test_the_papers_grid_is_8_k_by_20_lambdas_without_0():
    grid = {(one.k, one.lambda_) for one in tried(search="paper") if one.similarity == "ql-jm"}
    assert len(grid) == 160 and min(grid) == (25, 0.05) and max(grid) == (200, 1)


@pytest.mark.parametrize(
    ("flags", "varied"),
    [
        ({}, "method k lambda_ similarity neighbour_power beta damping ridge item_share item_k weights_per_rater"),
        ({"rival": "als"}, "als_rank als_reg als_alpha"),
        ({"rival": "item-knn"}, "knn_k knn_damping"),
        ({"task": "next-items"}, "scorer min_support training_queries"),
        ({"task": "next-items", "rival": "session-knn"}, "sknn_k sknn_recency sknn_distance sknn_idf"),
    ],
)
def test_the_rounds_hold_only_valid_settings_and_vary_the_main_ones(flags, varied):
    settings = tried(**flags)
    assert all(len({getattr(one, name) for one in settings}) > 1 for name in varied.split())
