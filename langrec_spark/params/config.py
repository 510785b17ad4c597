"""Settings from a TOML file: top-level keys serve every command that has them, a section serves its own command."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from langrec_spark.errors import InputError
from langrec_spark.params.base import P, settings_of
from langrec_spark.params.commands import COMMANDS


def read_config(path: str) -> dict[str, Any]:
    """The whole file, with `_` in keys and `-` in section names, after checking every name in it."""
    try:
        document = tomlkit.parse(Path(path).read_text(encoding="utf-8-sig")).unwrap()
    except (OSError, UnicodeDecodeError, TOMLKitError) as error:
        raise InputError(f"Cannot read {path} as a UTF-8 TOML file: {error}") from error
    keys = {name: {one.key for one in settings_of(command.settings)} for name, command in COMMANDS.items()}
    shared = {key: value for key, value in document.items() if not isinstance(value, dict)}
    config = _known_values(shared, set().union(*keys.values()), path)
    for name in [name for name in document if name not in shared]:
        section = name.replace("_", "-")
        if section not in keys:
            raise InputError(f"Unknown section [{name}] in {path}. A section is a command: {', '.join(keys)}.")
        config[section] = _known_values(document[name], keys[section], f"[{name}] of {path}")
    return config


def settings_from(cls: type[P], config: Mapping[str, Any], sections: Sequence[str], flags: Mapping[str, Any]) -> P:
    """Flags beat the sections, a later section beats an earlier one, and any section beats the top level."""
    values = {key: value for key, value in config.items() if not isinstance(value, dict)}
    for section in sections:
        values.update(config.get(section, {}))
    values.update(flags)
    for setting in settings_of(cls):
        if setting.required and not values.get(setting.key):
            how = "as an argument" if setting.positional else f"as {setting.flag} or in the --config file"
            raise InputError(f"The setting {setting.key} is missing ({setting.help}). Give it {how}.")
    return cls(**{setting.name: values[setting.key] for setting in settings_of(cls) if setting.key in values})


def unknown_setting(name: str, known: Collection[str], where: str) -> InputError:
    close = difflib.get_close_matches(name, known, n=1)
    return InputError(f"Unknown setting {name} in {where}." + (f" Did you mean {close[0]}?" if close else ""))


def _known_values(values: Mapping[str, Any], known: Collection[str], where: str) -> dict[str, Any]:
    for key in values:
        if key.replace("-", "_") not in known:
            raise unknown_setting(key, known, where)
    return {key.replace("-", "_"): value for key, value in values.items()}
