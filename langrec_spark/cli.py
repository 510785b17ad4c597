"""Flags and TOML in, a workflow run, an exit code out."""

import argparse
import logging
import os
import select
import sys
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any, NoReturn

from langrec_spark import __version__
from langrec_spark.errors import InputError, LangrecError
from langrec_spark.params.base import Params, Setting, settings_of
from langrec_spark.params.commands import COMMANDS
from langrec_spark.params.config import read_config, settings_from, unknown_setting
from langrec_spark.runtime import progress

log = logging.getLogger(__name__)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Returns 0 if done, 2 for bad input or settings, 3 if stopped by a gate, else 1."""
    progress.to_terminal()
    try:
        name, settings = parse(sys.argv[1:] if argv is None else argv)
        resolve_name(f"langrec_spark.workflows.{COMMANDS[name].workflow_name}")(settings)
        sys.stdout.flush()
    except LangrecError as error:
        log.error("%s", error)
        return error.exit_code
    except KeyboardInterrupt:
        log.error("Interrupted.")
        return 1
    except Exception as error:
        if isinstance(error, BrokenPipeError) and _reader_has_left():  # As `head` does. A dead JVM raises it too.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        else:
            log.exception("The run failed unexpectedly.")
        return 1
    return 0


def run() -> NoReturn:
    sys.exit(main())


def parse(argv: Sequence[str]) -> tuple[str, Params]:
    parser = _Parser(prog="langrec", description="Batch recommendations on Spark.")
    parser.add_argument("--version", action="version", version=f"langrec {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = commands.add_parser(name, help=command.help, description=command.help, allow_abbrev=False)
        if name in argv[:1]:
            _add_flags(subparser, settings_of(command.settings))
    known, unknown = parser.parse_known_args(argv)
    flags = vars(known)
    name = flags.pop("command")
    cls = COMMANDS[name].settings
    if unknown:
        raise unknown_setting(unknown[0].split("=")[0], [one.flag for one in settings_of(cls)], f"langrec {name}")
    config = read_config(flags["config"]) if flags["config"] else {}
    # A command that runs a model, such as evaluate, takes that model's section too.
    task = getattr(settings_from(cls, config, [name], flags), "task", name)
    return name, settings_from(cls, config, [task, name], flags)


def _reader_has_left() -> bool:
    (watch := select.poll()).register(1, select.POLLERR)
    return bool(watch.poll(0))


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def _add_flags(parser: argparse.ArgumentParser, settings: Sequence[Setting]) -> None:
    parser.add_argument("--config", metavar="FILE", help="TOML file of settings; a flag beats it")
    groups = {title: parser.add_argument_group(title) for title in dict.fromkeys(one.group for one in settings)}
    for setting in settings:
        if setting.name == "config":  # Declared by a command that reads the file's other sections itself.
            continue
        shown = " ".join(map(str, setting.default or ())) if setting.many else setting.default
        text = setting.help if shown in (None, "") else f"{setting.help} [{shown}]"
        options: dict[str, Any] = {"help": text.replace("%", "%%"), "default": argparse.SUPPRESS}
        if setting.kind is bool:
            options["action"] = argparse.BooleanOptionalAction
        else:
            options["type"] = setting.kind
            options["metavar"] = "|".join(map(str, setting.choices)) or setting.key.upper()
            options["nargs"] = "*" if setting.many else "?" if setting.positional else None
        groups[setting.group].add_argument(setting.key if setting.positional else setting.flag, **options)
