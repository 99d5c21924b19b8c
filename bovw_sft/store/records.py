"""Dataclasses to and from HDF5 groups, led by their type annotations. Nothing is pickled.

| A field that is                                  | is stored as                      |
|--------------------------------------------------|-----------------------------------|
| a numpy array                                    | a contiguous dataset              |
| `list[str]` or `tuple[str, ...]`                 | a dataset of strings              |
| a dataclass, sequence or dict that holds arrays  | a group                           |
| anything else (numbers, paths, settings, dicts)  | JSON, in an attribute             |
| None                                             | JSON's null, in an attribute      |
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import h5py
import numpy as np
from pydantic import TypeAdapter

ArrayWriter = Callable[[h5py.Group, str, np.ndarray], object]
ArrayReader = Callable[[h5py.Dataset], np.ndarray]

_STRING_LISTS = (list[str], tuple[str, ...])


def save_record(group: h5py.Group, record: Any, write_array: ArrayWriter) -> None:
    """Store each field of a dataclass in `group`."""
    for name, hint in _hints(type(record)).items():  # type: ignore[arg-type]
        _save(group, name, getattr(record, name), hint, write_array)


def load_record(group: h5py.Group, cls: Any, read_array: ArrayReader) -> Any:
    """Build a dataclass from `group`, which may hold more fields than it asks for, and lack those with defaults."""
    optional = {field.name for field in fields(cls) if field.default is not MISSING}
    hints = {name: hint for name, hint in _hints(cls).items() if name not in optional or _has(group, name)}
    return cls(**{name: _load(group, name, hint, read_array) for name, hint in hints.items()})


def _has(group: h5py.Group, name: str) -> bool:
    return name in group or name in group.attrs


def _save(group: h5py.Group, name: str, value: Any, hint: Any, write_array: ArrayWriter) -> None:
    hint = _without_none(hint)
    if value is None:
        group.attrs[name] = "null"
    elif hint in _STRING_LISTS:
        texts = np.array([text.encode(errors="surrogateescape") for text in value], dtype=object)
        group.create_dataset(name, data=texts, dtype=h5py.string_dtype())
    elif not _holds_arrays(hint):
        group.attrs[name] = json.dumps(_adapter(hint).dump_python(value, warnings=False), default=_plain)
    elif _is_array(hint):
        write_array(group, name, np.asarray(value))
    elif is_dataclass(hint):
        save_record(group.create_group(name), value, write_array)
    else:
        members = group.create_group(name, track_order=True)
        for position, key in enumerate(value):
            label, member = (key, value[key]) if isinstance(value, Mapping) else (str(position), key)
            _save(members, label, member, _member_hint(hint, position), write_array)


def _load(group: h5py.Group, name: str, hint: Any, read_array: ArrayReader) -> Any:
    hint = _without_none(hint)
    if name not in group:
        value = json.loads(group.attrs[name])
        return None if value is None else _adapter(hint).validate_python(value, strict=False)
    node = group[name]
    if hint in _STRING_LISTS:
        return get_origin(hint)(node.asstr(errors="surrogateescape")[()])
    if _is_array(hint):
        return read_array(node)
    if is_dataclass(hint):
        return load_record(node, hint, read_array)
    labels = [*node, *node.attrs]
    if issubclass(get_origin(hint), Mapping):
        return {label: _load(node, label, _member_hint(hint, 0), read_array) for label in labels}
    members = [_load(node, str(at), _member_hint(hint, at), read_array) for at in range(len(labels))]
    return tuple(members) if get_origin(hint) is tuple else members


@cache
def _hints(cls: Any) -> dict[str, Any]:
    hints = get_type_hints(cls)
    return {field.name: hints[field.name] for field in fields(cls) if field.init}


@cache
def _adapter(hint: Any) -> TypeAdapter:
    return TypeAdapter(hint)


@cache
def _holds_arrays(hint: Any) -> bool:
    parts = get_type_hints(hint).values() if is_dataclass(hint) else get_args(hint)
    return _is_array(hint) or any(_holds_arrays(part) for part in parts)


def _is_array(hint: Any) -> bool:
    return (get_origin(hint) or hint) is np.ndarray


def _without_none(hint: Any) -> Any:
    options = [option for option in get_args(hint) if option is not NoneType]
    return options[0] if get_origin(hint) in (Union, UnionType) and len(options) == 1 else hint


def _member_hint(container: Any, position: int) -> Any:
    members = [member for member in get_args(container) if member is not Ellipsis]
    return members[position] if get_origin(container) is tuple and len(members) > 1 else members[-1]


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"a {type(value).__name__} cannot be stored as JSON")
