"""Reading configurations. Each one is a TOML file laid over `configs/default.toml`."""

import difflib
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from bovw_sft.config import Config
from bovw_sft.errors import UserError
from bovw_sft.media.tables import read_text

DEFAULT = "default"
_MAX_BYTES = 1 << 20  # a hundred times the full default file
_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the repository's configs/ inside the package.
_SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def config_names() -> list[str]:
    """The configurations that come with the package."""
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


def read_config(name_or_path: str | Path) -> str:
    """The text of a shipped configuration by name, or of any other by path."""
    path = _SHIPPED / f"{name_or_path}.toml" if name_or_path in config_names() else Path(name_or_path)
    if not path.is_file():
        raise UserError(f"no configuration {name_or_path}; give a TOML file or one of: {', '.join(config_names())}")
    return read_text(path, _MAX_BYTES) if path.stat().st_size else ""


def parse_config(text: str, origin: str) -> Config:
    """Lay TOML text over the defaults. `origin` names it in messages."""
    try:
        return Config.model_validate(_overlay(tomllib.loads(read_config(DEFAULT)), tomllib.loads(text)))
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        comma = line and re.search(r"=\s*-?\d+,\d", text.split("\n")[int(line[1]) - 1])
        remedy = "write a decimal point, not a comma" if comma else 'write key = 1.5 or key = "text"'
        raise UserError(f"{origin} is not valid TOML: {error}; {remedy}") from None
    except ValidationError as error:
        problems = [f"{_line_of(problem['loc'], text)}{_explain(problem)}" for problem in error.errors()]
        raise UserError(f"{origin}, {'; '.join(problems)}") from None


def _overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Keys match in any letter case."""
    merged = dict(base)
    for key, value in ((key.lower(), value) for key, value in changes.items()):
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _overlay(merged[key], value) if both_tables else value
    return merged


def _line_of(place: Sequence[str | int], text: str) -> str:
    """Such as "line 3: ". tomllib keeps no positions, so this finds the first line that would define the key."""
    keys, lines = [part for part in place if isinstance(part, str)], text.lower().split("\n")
    for number in (number for number, line in enumerate(lines, 1) if keys[-1] in line.partition("#")[0]):
        head, last = "\n".join(lines[: number - 1]), lines[number - 1]
        opened = last.partition("#")[0].count("[") - last.partition("#")[0].count("]")  # a list that runs on
        with suppress(tomllib.TOMLDecodeError, KeyError, TypeError):
            reduce(getitem, keys, tomllib.loads(f"{head}\n{last}\n{']' * opened}"))
            return f"line {number}: "
    return ""


def _explain(problem: Any) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        known = _keys(Config)
        alike = [key for key in known if key.endswith(f".{name}")] or difflib.get_close_matches(name, known, 1, 0.8)
        remedy = f"did you mean {alike[0]}?" if alike else f"the keys are in {_SHIPPED / 'default.toml'}"
        return f"unknown key {name!r} ({remedy})"
    if problem["type"] == "model_type":
        return f"{name} is a section, not a value; write [{name}] and its keys below"
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return (
        f"{name}: {reason}" if isinstance(problem["input"], dict) else f"{name} is {problem['input']!r}, but {reason}"
    )


def _keys(section: type[BaseModel]) -> list[str]:
    keys = []
    for name, field in section.model_fields.items():
        keys.append(name)
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys += [f"{name}.{inner}" for inner in _keys(field.annotation)]
    return keys
