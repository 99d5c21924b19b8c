"""What a work folder remembers, so that later calls need only `--work`."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from bovw_sft.config import Config
from bovw_sft.config_file import DEFAULT, config_names, parse_config, read_config
from bovw_sft.errors import UserError
from bovw_sft.media.files import absolute
from bovw_sft.store.atomic import write_text

_FILE = "bovw-sft.json"


@dataclass(frozen=True)
class Options:
    """What one call asks for. Whatever it leaves out stays as remembered."""

    sources: Sequence[Path] = ()
    config: str | None = None  # a name or a path
    backgrounds: Path | None = None
    width_mm: float | None = None  # for the sources of this call or, with none, for all
    keep_views: bool | None = None
    replace: bool = False
    forget: Collection[str] = ()  # "backgrounds", "width-mm"


@dataclass(frozen=True)
class Request:
    """What to train on, and how."""

    sources: dict[str, float | None] = field(default_factory=dict)  # absolute path to given width in mm
    config: str = DEFAULT  # a name or an absolute path
    config_text: str = ""  # the last reading of that, which stands in if the file goes away
    backgrounds: str | None = None  # absolute
    keep_views: bool = True

    @classmethod
    def remembered(cls, work: Path) -> "Request":
        """The work folder's request, which is empty for a new folder."""
        path = work / _FILE
        try:
            return TypeAdapter(cls).validate_python(json.loads(path.read_bytes()))
        except FileNotFoundError:
            return cls()
        except ValueError:
            raise UserError(f"{path} is damaged; delete it, and give the sources and options again") from None

    def remember(self, work: Path) -> None:
        if self != self.remembered(work):
            write_text(work / _FILE, json.dumps(asdict(self), indent=2) + "\n")

    def updated(self, options: Options, work: Path) -> "Request":
        """This request with the options applied and the configuration read afresh."""
        given = [str(absolute(source)) for source in options.sources]
        paths = given if given and options.replace else [*self.sources, *given]
        if not paths:
            raise UserError(f"{work} has no sources yet; name them: bovw-sft train PAGES --work {work}")
        sources = {path: None if "width-mm" in options.forget else self.sources.get(path) for path in paths}
        if options.width_mm is not None:
            sources.update(dict.fromkeys(given or paths, float(options.width_mm)))

        config = options.config or self.config
        if config not in config_names():
            vanished = options.config is None and not Path(config).is_file()
            text, config = self.config_text if vanished else read_config(config), str(absolute(Path(config)))
        else:
            text = read_config(config)

        backgrounds = None if "backgrounds" in options.forget else self.backgrounds
        if options.backgrounds:
            backgrounds = str(absolute(options.backgrounds))
        keep_views = self.keep_views if options.keep_views is None else options.keep_views
        return Request(sources, config, text, backgrounds, keep_views)

    def settings(self) -> Config:
        return parse_config(self.config_text, self.config)
