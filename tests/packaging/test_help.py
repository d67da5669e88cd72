import shlex
import sys

import pytest

from crawler.cli import main
from crawler.cli.examples import EXAMPLES


def test_every_command_is_in_a_group():
    assert sorted(main._command().commands) == sorted(name for names in main._GROUPS.values() for name in names)


@pytest.mark.parametrize("line", [line for lines in EXAMPLES.values() for line in lines])
def test_an_example_in_the_help_is_accepted(line):
    command, words = main._command(), shlex.split(line)[1:]
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    context = command.make_context("crawler", words)
    assert context.params and not context.args


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("crawler rep", "report"), ("crawler report b", "broken"), ("crawler crawl --max-p", "--max-pages")],
)
def test_the_shell_completes_commands_and_options(laptop, typed, offered):
    shell = {"_CRAWLER_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert offered in laptop.cli(**shell).stdout.split()


def test_the_list_of_commands_loads_no_slow_library(laptop):
    imports = laptop.run(sys.executable, "-X", "importtime", "-m", "crawler", "--help").stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}

    assert "typer" in loaded
    assert loaded.isdisjoint({"pydantic", "rich", "sqlalchemy"})


def test_building_the_parser_again_adds_no_flag_twice():
    main._command(["crawl"])
    flags = [parameter.name for parameter in main._command().commands["crawl"].params]

    assert flags.count("max_pages") == 1
