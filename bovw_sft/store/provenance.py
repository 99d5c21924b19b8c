"""What an artifact was made from."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from bovw_sft.store.seal import FORMAT_VERSION, digest


def hash_json(value: Any) -> str:
    """A hash of a JSON-able value that ignores the order of keys."""
    return digest(json.dumps(value, sort_keys=True).encode())


@dataclass(frozen=True)
class Provenance:
    """Two artifacts with equal provenance are interchangeable."""

    kind: str
    settings: dict[str, Any] = field(default_factory=dict)  # by configuration section
    seed: int = 0
    inputs: dict[str, str] = field(default_factory=dict)  # a content hash of each input, by name

    @property
    def key(self) -> str:
        return hash_json([self.kind, FORMAT_VERSION, self.settings, self.seed, self.inputs])

    def changes_since(self, old: "Provenance") -> list[str]:
        """The names of the settings and inputs that differ."""
        seed = ["seed"] if self.seed != old.seed else []
        return [*seed, *_differences(old.settings, self.settings), *_differences(old.inputs, self.inputs)]


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for name in {**new, **old}:
        before, after = old.get(name), new.get(name)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from (f"{name}.{inner}" for inner in _differences(before, after))
        elif before != after:
            yield name
