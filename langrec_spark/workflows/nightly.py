"""The nightly job: each configured model over the window that ends at a date, then the retention."""

import logging
from datetime import date, datetime, timedelta
from pkgutil import resolve_name
from zoneinfo import ZoneInfo

from langrec_spark.errors import GateError, InputError, LangrecError
from langrec_spark.params.base import Params
from langrec_spark.params.commands import COMMANDS
from langrec_spark.params.config import read_config, settings_from
from langrec_spark.params.inputs import InputParams
from langrec_spark.params.nightly import NightlySettings
from langrec_spark.params.runs import PublishParams
from langrec_spark.runtime import progress
from langrec_spark.runtime.pruning import prune
from langrec_spark.runtime.publishing import check_apart, failure_record, start_record
from langrec_spark.runtime.records import Ledger, new_id
from langrec_spark.runtime.session import get_session
from langrec_spark.runtime.storage import CannotDelete, open_store

log = logging.getLogger(__name__)

MODELS = ("recommend", "next-items")
_PASSED_ON = ("output", "log_format", "resume", "days", "time_zone", "half_life")


def main(settings: NightlySettings) -> None:
    progress.use_format(settings.log_format)
    config = read_config(settings.config)
    inputs = [str(section.get("input", "")) for section in (config, *(config.get(name, {}) for name in MODELS))]
    for input in inputs:
        check_apart(settings.output, input)
    night = new_id("nightly")
    ledger = start_record(get_session(*inputs), settings.output, night, "nightly", settings.date)
    try:
        plans = model_settings(settings)  # All of them first: a typo must not wait for the other model to finish.
        # One model's bad night is no reason for the other's lists to go stale.
        errors = {name: error for name, plan in plans.items() if (error := _run_model(name, plan))}
        for name, plan in plans.items():
            _apply_retention(settings, name, plan.only(PublishParams).output)
        if errors:
            worst = min(errors.values(), key=lambda error: error.exit_code)  # Exit 3 promises that nothing else broke.
            kind = next((kind for kind in (GateError, InputError) if isinstance(worst, kind)), LangrecError)
            raise kind(" ".join(f"{name}: {error}" for name, error in errors.items()))
    except BaseException as error:
        failure_record(ledger, night, "nightly", error)
        raise
    ledger.refresh()
    ledger.append("finished", night, "nightly", exit_code=0)


def model_settings(settings: NightlySettings) -> dict[str, Params]:
    """Each model's settings: the job's flags, then the model's section, then [nightly], then the top level."""
    config = read_config(settings.config)
    names = settings.models or [name for name in MODELS if name in config]
    if not names:
        raise InputError(f"{settings.config} has no model to run. Add a section [recommend], [next-items] or both.")
    shared = {"output": settings.output, **config}
    in_file = settings_from(NightlySettings, shared, ["nightly"], {"config": settings.config})
    flags = {key: getattr(settings, key) for key in _PASSED_ON if getattr(settings, key) != getattr(in_file, key)}
    flags["until"] = str(_last_day(settings))
    plans = {}
    for name in names:
        own = {**flags, "half_life": config.get(name, {}).get("half_life")} if name == "next-items" else flags
        plans[name] = settings_from(COMMANDS[name].settings, shared, ["nightly", name], own)
    views = [view for plan in plans.values() if (view := plan.only(PublishParams).view)]
    if len(set(views)) < len(views):
        raise InputError(f"Both models would set the view {views[0]}. Give each its own, in its section.")
    return plans


def _last_day(settings: NightlySettings) -> date:
    today = datetime.now(ZoneInfo(settings.only(InputParams).time_zone)).date()  # That group checks the name.
    try:
        day = date.fromisoformat(settings.date) if settings.date else today - timedelta(days=1)
    except ValueError as error:
        raise InputError(f"The date must be written YYYY-MM-DD, not {settings.date!r}.") from error
    if day > today:
        raise InputError(f"The date {day} is in the future: in {settings.time_zone} it is now {today}.")
    return day


def _run_model(name: str, settings: Params) -> LangrecError | None:
    log.info("%s, up to %s", name, settings.as_dict()["until"])
    try:
        resolve_name(f"langrec_spark.workflows.{COMMANDS[name].workflow_name}")(settings)
    except LangrecError as error:
        return error
    except Exception as error:
        log.exception("%s failed unexpectedly.", name)
        return LangrecError(progress.first_line(error))
    return None


def _apply_retention(settings: NightlySettings, command: str, output: str) -> None:
    if settings.keep is None and settings.keep_days is None:
        return
    try:
        deleted = prune(Ledger(open_store(output, get_session())), settings, command)
    except CannotDelete as error:
        log.warning("%s", error)
    else:
        log.info("Old runs of %s deleted: %d.", command, len(deleted))
