"""Advice on the command line names flags that the command takes."""

import ast
import inspect
import re
import shlex
from pathlib import Path

import pytest

import aodgrid as ag
from aodgrid.cli import command_called, main

READERS = ["info", "series", "decompose", "forecast", "backtest", "plot"]


def options_of(*functions):
    parameters = [item for function in functions for item in inspect.signature(function).parameters.values()]
    return {item.name for item in parameters if item.kind is item.KEYWORD_ONLY}


def messages():
    """The text of every error and warning in the package, with X for what is filled in."""
    for path in Path(ag.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and re.search("Error$|warn$", ast.unparse(node.func)) and node.args:
                parts = node.args[0].values if isinstance(node.args[0], ast.JoinedStr) else node.args[:1]
                yield "".join(str(part.value) if isinstance(part, ast.Constant) else "X" for part in parts)


@pytest.mark.parametrize("name", [*READERS, "ingest"])
def test_every_option_of_the_readers_has_a_flag(name):
    functions = [ag.ingest] if name == "ingest" else [ag.open_cube, ag.open_series]
    assert {f"--{option.replace('_', '-')}" for option in options_of(*functions)} <= command_called(
        name
    ).flags


@pytest.mark.parametrize("name", ["series", "backtest"])
def test_no_message_keeps_a_keyword_that_has_a_flag_or_names_a_flag_that_is_missing(name):
    command, keywords = command_called(name), options_of(ag.open_cube, ag.open_series) | {"overwrite"}
    for message in messages():
        text = command.reword(message)
        outside_calls = re.sub(r"\w\(.*?\)", "", text)
        assert not keywords & set(re.findall(r"(?<![\w-])(\w+)=", outside_calls)), text
        assert not re.search(r"open_(cube|series)(?! in Python)|\.aod\.composite", text), text
        new = set(re.findall(r"--[a-z][\w-]*", text)) - set(re.findall(r"--[a-z][\w-]*", message))
        assert command.forwards or new <= command.flags, text


@pytest.mark.parametrize(
    ("name", "python", "shell"),
    [
        (
            "series",
            "such as scale=0.001. Or fill=-999, or fill=.",
            "such as --scale 0.001. Or --fill=-999, or --fill.",
        ),
        ("series", "Replace it with overwrite=True.", "Replace it with --overwrite."),
        ("series", "Set dayfirst=True or dayfirst=False.", "Set --dayfirst or --no-dayfirst."),
        ("series", "Set date_format='%d %b %Y'.", "Set --date-format '%d %b %Y'."),
        ("series", "as in layer='AOD[1]'", "as in --layer 'AOD[1]'"),
        ("series", 'Make daily means with .aod.composite("D").', "Make daily means with --freq D."),
        ("series", "Open it with open_series.", "Open it with --reader series."),
        ("series", "Use .aod.at(points).", "Use --point."),
        ("ingest", "Use .aod.at(points).", "Use .aod.at(points) in Python."),
        ("plot", "Use .aod.plot.map().", "Use .aod.plot.map() in Python."),
        ("plot", "It needs the result of .aod.decompose().", "It needs the result of aodgrid decompose."),
        ("series", "Leave out constant=True.", "Leave out constant=True."),
        ("forecast", "Leave out constant=True.", "Leave out --constant true."),
        ("forecast", "Use xarray and decode_times=False.", "Use xarray and decode_times=False."),
        ("forecast", "Use assign_coords(time=...).", "Use assign_coords(time=...)."),
        ("forecast", "/data/site=a/b.csv has 'var=x'", "/data/site=a/b.csv has 'var=x'"),
        ("backtest", "pass in_sample=True.", "pass --in-sample."),
        ("download", "such as period=('2018-01', '2018-03').", "such as --period 2018-01,2018-03."),
        ("ingest", "made with platform=None, qa='best'", "made with no --platform, --qa best"),
    ],
)
def test_each_form_of_advice(name, python, shell):
    assert command_called(name).reword(python) == shell


def test_a_typed_path_is_not_taken_for_advice(capsys):
    assert main(["info", "site=a/absent.csv"]) == 1
    assert "site=a/absent.csv does not exist" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "advised", "flags"),
    [
        (b"date,aod\n01/02/2020,0.25\n02/02/2020,0.5\n03/02/2020,0.5\n", "--dayfirst", "--dayfirst"),
        (b"date,aod\n02/01/2020,0.25\n02/02/2020,0.5\n02/03/2020,0.5\n", "--dayfirst", "--no-dayfirst"),
        (
            b"date;aod\n2020-02-01;0,25\n2020-02-02;-7\n2020-02-03;cloud\n",
            None,
            "--decimal , --na-values -7,cloud",
        ),
        (
            b"when,aod\n01_2020_02,0.25\n02_2020_02,0.5\n03_2020_02,0.5\n",
            "--time",
            "--time when --date-format %d_%Y_%m",
        ),
        ("date,aod\n2020-02-01,0.25\n2020-02-03,0.5\n".encode("utf-16"), None, "--encoding utf-16"),
    ],
)
def test_following_the_advice_opens_the_table(tmp_path, capsys, content, advised, flags):
    (path := tmp_path / "table.csv").write_bytes(content)
    if advised:
        assert main(["series", str(path)]) == 1
        assert advised in capsys.readouterr().err
    assert main(["series", str(path), *shlex.split(flags)]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"2020-02-01 +0.25\n", printed) and "2020-02-03" in printed and "-7" not in printed
