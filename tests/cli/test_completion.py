"""Completion in a shell."""

import click
import pytest
from click.shell_completion import ShellComplete
from click.testing import CliRunner

from bovw_sft.cli import cli


@pytest.mark.parametrize(
    ("line", "kind", "value"),
    [
        ("qu", "plain", "query"),
        ("query --ca", "plain", "--calibration"),
        ("query a.jpg ph", "file", "ph"),
        ("query --work w", "dir", "w"),
        ("train pa", "file", "pa"),
        ("sketch query sw", "file", "sw"),
        ("sketch query --method d", "plain", "descriptor"),
    ],
)
def test_commands_options_and_paths_complete(line, kind, value):
    *words, incomplete = line.split()
    (found,) = ShellComplete(cli, {}, "bovw-sft", "").get_completions(words, incomplete)
    assert (found.type, found.value) == (kind, value)


def test_the_script_calls_the_command_in_the_way_that_it_answers():
    assert "_BOVW_SFT_COMPLETE=zsh_complete bovw-sft" in CliRunner().invoke(cli, ["completion", "zsh"]).stdout
    asked = {"_BOVW_SFT_COMPLETE": "zsh_complete", "COMP_WORDS": "bovw-sft sta", "COMP_CWORD": "1"}
    assert CliRunner().invoke(cli, env=asked, prog_name="bovw-sft").stdout.startswith("plain\nstatus\n")


def test_the_commands_of_a_group_have_examples_too():
    groups = {name: group for name, group in cli.commands.items() if isinstance(group, click.Group)}
    for words in [(name, inner) for name, group in groups.items() for inner in group.commands]:
        assert f"  bovw-sft {' '.join(words)} " in CliRunner().invoke(cli, [*words, "--help"]).stdout
