"""Turning the words of a command line into the values that the Python functions take."""

import ast
import inspect
import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from aodgrid.core.errors import AodgridError, choose
from aodgrid.core.types import PeriodLike, Region

Result = TypeVar("Result")


def words(given: Iterable[str] | None) -> list[str] | None:
    """Items given with spaces, with commas or by repeating the option."""
    return [word.strip() for item in given or () for word in item.split(",") if word.strip()] or None


def numbers(option: str, given: Iterable[str] | None) -> list[float] | None:
    try:
        return [float(word) for word in words(given) or ()] or None
    except ValueError:
        raise AodgridError(f"{option} takes numbers, such as 0.05,0.95, not {given}.") from None


def literal(text: str) -> object:
    """A number, a truth value or a tuple such as ``auto,arima`` where the text spells one, else the text."""
    try:
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false", "none") else text)
    except (ValueError, SyntaxError):
        return tuple(map(literal, words([text]) or ())) if re.fullmatch(r"[\w.-]+(,[\w.-]+)+", text) else text


def mapping(option: str, text: str | None) -> dict[str, Any] | None:
    """A dict in JSON or in Python's own spelling. The error leaves out the text, which may hold a secret."""
    if text is None:
        return None
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            if isinstance(parsed := parse(text), dict):
                return parsed
    raise AodgridError(f"""{option} takes JSON in quotes, such as '{{"anon": true}}'.""")


def keywords(options: Mapping[str, str]) -> dict[str, Any]:
    """Further ``--some-name VALUE`` options as Python keywords."""
    return {name.replace("-", "_"): literal(value) for name, value in options.items()}


def assignments(texts: Iterable[str] | None) -> dict[str, Any]:
    """``NAME=VALUE`` words as Python keywords."""
    return keywords({name: value for name, _, value in (text.partition("=") for text in texts or ())})


def call(function: Callable[..., Result], *arguments: object, **options: object) -> Result:
    """Call a function with options that the user named, refusing those that it does not take."""
    parameters = inspect.signature(function).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        options = {choose("option", name, parameters): value for name, value in options.items()}
    return function(*arguments, **options)


def given(**options: object) -> dict[str, Any]:
    """The options that were set, so that the Python function's own defaults hold for the rest."""
    return {name: value for name, value in options.items() if value is not None}


def region(text: str) -> Region:
    """A box for ``west,south,east,north``, and else the name or path as it is."""
    try:
        return tuple(float(edge) for edge in text.strip("()[] ").split(","))
    except ValueError:
        return text


def regions(texts: list[str] | None) -> Region | dict[str, Region] | None:
    """One region, a list of them, or a mapping where any is written ``NAME=REGION``."""
    if not texts:
        return None
    pairs = [text.split("=", 1) if "=" in text and not Path(text).exists() else [text] for text in texts]
    if any(len(pair) == 2 for pair in pairs):
        return {pair[0]: region(pair[-1]) for pair in pairs}
    return region(texts[0]) if len(texts) == 1 else [region(text) for text in texts]


def sources(texts: Iterable[str]) -> dict[str, list[str]]:
    """``NAME=SOURCE`` words by name. A name may recur, and a bare source is named by its stem."""
    found: dict[str, list[str]] = {}
    for text in texts:
        if (named := re.fullmatch(r"([^=/\\]+)=(.+)", text)) and not Path(text).exists():
            found.setdefault(named[1], []).append(named[2])
        elif (stem := Path(text.partition("?")[0]).stem) in found:
            raise AodgridError(f"Two records would be called {stem!r}. Write each as NAME=SOURCE.")
        else:
            found[stem] = [text]
    return found


def period(text: str) -> PeriodLike:
    """One year, month or day, or ``START,END`` with either end left open."""
    if "," not in text:
        return text
    return tuple(end.strip() or None for end in text.split(","))
