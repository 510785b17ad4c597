"""The held-out accuracy that the gate `max_accuracy_drop` compares from one run to the next."""

from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.errors import InputError
from langrec_spark.evaluation import splits
from langrec_spark.evaluation.metrics import Judge, NothingToFind, by_fold
from langrec_spark.params.base import Params
from langrec_spark.params.ratings import RatingsParams
from langrec_spark.params.sequences import SequenceParams
from langrec_spark.runtime.active_run import Run

HELD_OUT = 0.2
MOST_OWNERS = 20_000  # A seeded sample of those with something held out; its mean is steady to about 1%.
CUTOFF = 10


def measure(run: Run, settings: Params, rows: DataFrame) -> None:
    """Fit the run's model, without business rules, on most of the input `rows`, and note how it finds the rest."""
    ratings = run.manifest["command"] == "recommend"
    metric = f"{'ndcg' if ratings else 'recall'}@{CUTOFF}"
    with run.stage("held-out accuracy"):
        try:
            questions, lists = (_rating_lists if ratings else _session_lists)(run, settings, rows)
            judge = Judge([questions], [CUTOFF], keep=run.keep)
        except NothingToFind as error:
            raise InputError("The input is too small to hold anything out. Unset max_accuracy_drop.") from error
        per_user = judge.per_user(by_fold([lists.withColumn("model", F.lit("run"))]), ["run"])
        run.manifest["accuracy"][metric] = round(per_user.agg(F.avg(f"`{metric}`")).collect()[0][0], 9)


def _rating_lists(run: Run, settings: Params, rows: DataFrame) -> tuple[splits.Questions, DataFrame]:
    from langrec_spark.models.ratings.model import merged, recommend

    params = replace(settings.only(RatingsParams), n=CUTOFF, max_per_category=None, because=False)
    train, test = splits.random_per_user(merged(rows, params), HELD_OUT, params.seed)
    train = run.keep("train", train)
    questions = splits.rating_questions(train, test, binary=True, relevant_from=params.min_rating)
    questions = splits.sampled(questions, MOST_OWNERS, params.seed)
    return questions, recommend(train, params, users=questions.truth.select("user_id").distinct(), keep=run.keep)


def _session_lists(run: Run, settings: Params, rows: DataFrame) -> tuple[splits.Questions, DataFrame]:
    from langrec_spark.models.sequences.model import mine, next_items, sequences

    params = replace(settings.only(SequenceParams), n=CUTOFF, max_per_category=None, because=False)
    train, test = splits.held_out_sessions(run.keep("sequences", sequences(rows, params)), HELD_OUT, params.seed)
    questions = splits.sampled(splits.session_questions(train, test, given=3), MOST_OWNERS, params.seed)
    return questions, next_items(mine(train, params, run.keep), questions.history, params, keep=run.keep)
