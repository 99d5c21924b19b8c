"""Reading configurations. Each one is a TOML file laid over `configs/default.toml`."""

import difflib
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from bovw_sft.config import Config
from bovw_sft.errors import UserError

DEFAULT = "default"
_MAX_BYTES = 1 << 20  # a hundred times the full default file
_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the repository's configs/ inside the package.
_SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def config_names() -> list[str]:
    """The configurations that come with the package."""
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


def load_config(name_or_path: str | Path = DEFAULT) -> Config:
    """Load a shipped configuration by name, or any other by path."""
    return parse_config(read_config(name_or_path), str(name_or_path))


def read_config(name_or_path: str | Path) -> str:
    """The text of a configuration."""
    path = _SHIPPED / f"{name_or_path}.toml" if name_or_path in config_names() else Path(name_or_path)
    if not path.is_file():
        raise UserError(f"no configuration {name_or_path}; give a TOML file or one of: {', '.join(config_names())}")
    if path.stat().st_size > _MAX_BYTES:
        raise UserError(f"{path} is over 1 MB, too large for a configuration; give a TOML file")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def parse_config(text: str, origin: str) -> Config:
    """Lay TOML text over the defaults. `origin` names it in messages."""
    try:
        return Config.model_validate(_overlay(tomllib.loads(read_config(DEFAULT)), tomllib.loads(text)))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{origin} is not valid TOML: {error}") from None
    except ValidationError as error:
        raise UserError(f"{origin}: {'; '.join(map(_explain, error.errors()))}") from None


def _overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _overlay(base[key], value) if both_tables else value
    return merged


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
