"""Rewriting the advice in an error, which is in Python's words, in those of the command that is running."""

import ast
import inspect
import json
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass

import aodgrid

_QUOTED = r"""(?<!\w)(?:'[^']*'|"[^"]*")"""
_BRACKETS = r"\((?:[^()]|\([^()]*\))*\)"
_VALUE = rf"{_QUOTED}|{_BRACKETS}|\[[^\]]*\]|\{{[^}}]*\}}|\.\.\.|[\w+-]+(?:[.:/][\w+-]+)*"
# What follows a slash is part of a path, such as site=a in tables/site=a/pm.csv.
_ADVICE = (
    rf"(?P<with>with )?(?<![\w/\\.=?&-])(?:aodgrid\.)?open_(?P<reader>cube|series)\b(?![./\\]\w)(?:\(\))?"
    rf"|(?<![\w/\\])\w*(?P<method>\.aod(?:\.\w+(?:{_BRACKETS})?)+)"
    rf"|\w{_BRACKETS}|{_QUOTED}"
    rf"|(?<![\w/\\.=?&-])(?P<name>[a-z][a-z0-9_]*)=(?!=)(?P<value>{_VALUE})?"
)
# The options that do what these methods do.
_METHODS = {"composite": "--freq", "clip": "--region", "region_mean": "--mean", "at": "--point"}


@dataclass(frozen=True)
class Command:
    """A command's ``flags``, those that are ``switches`` and take no value, and the ``others`` of aodgrid.

    One that ``forwards`` hands any further flag to its model, method or figure.
    """

    name: str
    flags: Collection[str]
    switches: Collection[str]
    forwards: bool
    others: Collection[str]

    def reword(self, message: str, typed: Collection[str] = ()) -> str:
        """The message with flags in place of keywords. Paths that the user ``typed`` stay as they are."""
        paths = [word for word in typed if re.search(r"=|open_", word) and re.search(r"[./\\]", word)]
        pattern = "|".join([*map(re.escape, sorted(paths, key=len, reverse=True)), _ADVICE])
        sentences = re.split(r"(?<=\. )", message)
        return "".join(re.sub(pattern, self._reworded, sentence) for sentence in sentences)

    def _reworded(self, match: re.Match[str]) -> str:
        if match["reader"]:
            if match["with"] and "--reader" in self.flags:
                return f"with --reader {match['reader']}"
            return f"{match[0]} in Python" if match["with"] else f"aodgrid {self.name}"
        if match["method"]:
            return self._method(match["method"]) or f"{match[0]} in Python"
        if match["name"]:
            # A sentence that sends the user to xarray names xarray's options.
            forwarded = self.forwards and "xarray" not in match.string
            return self._option(match["name"], match["value"], forwarded) or match[0]
        return match[0]

    def _method(self, calls: str) -> str | None:
        name, _, rest = calls.removeprefix(".aod.").partition("(")
        if name in self.others:
            return f"aodgrid {name}"
        if (flag := _METHODS.get(name)) not in self.flags:
            return None
        value = re.match(_QUOTED, rest)
        return f"{flag} {_word(value[0])}" if value else flag

    def _option(self, name: str, value: str | None, forwarded: bool) -> str | None:
        flag, negated = f"--{name.replace('_', '-')}", f"--no-{name.replace('_', '-')}"
        word = "" if value in (None, "...") else _word(value)
        if flag in self.switches:
            if value == "False":
                return negated if negated in self.flags else f"no {flag}"
            return flag if value or negated not in self.flags else f"{flag} or {negated}"
        if flag not in self.flags:
            if "--table" in self.flags and name in inspect.signature(aodgrid.open_series).parameters:
                return f"--table {name}={word}"
            if not forwarded:
                return None
        elif value == "None":
            return f"no {flag}"
        # A value that starts with a hyphen would pass for another flag.
        return f"{flag}{'=' if word.startswith('-') else ' '}{word}".rstrip()


def _word(source: str) -> str:
    """A Python value as it is typed in a shell."""
    try:
        value = ast.literal_eval(source)
    except (ValueError, SyntaxError):
        return source
    if isinstance(value, dict):
        value = json.dumps(value)
    if isinstance(value, tuple | list):
        value = ",".join("" if item is None else str(item) for item in value)
    return shlex.quote(str(value).lower() if isinstance(value, bool) else str(value))
