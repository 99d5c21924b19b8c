"""Settings, read as training reads them."""

from bovw_sft.config_file import DEFAULT, parse_config, read_config


def load_config(name_or_path=DEFAULT):
    return parse_config(read_config(name_or_path), str(name_or_path))
