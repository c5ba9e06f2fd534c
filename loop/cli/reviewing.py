"""The dialogue of `run --review`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from loop.cli.options import assignments
from loop.cli.terminal import Terminal
from loop.core.rounds import Region, models_agree
from loop.learning.strategies.review import DROP, Decisions, Reviewer, decided
from scenarios.errors import InputError
from scenarios.space import Space
from scenarios.wording import describe

HELP = "Enter accepts the rest; or type `drop 2 5`, or `narrow 3 rate_mbps=2..10` (loss as a fraction)."


def prompting_reviewer(terminal: Terminal, report: Path | None) -> Reviewer:
    def review(space: Space, regions: Sequence[Region]) -> Decisions:
        decisions: dict[int, Any] = {}
        with terminal.paused():
            if models_agree(regions):
                terminal.say("The models agree in all of these regions, which only serve to look for exceptions:")
            for number, region in enumerate(regions, 1):
                figure = f"  (disagreement {region.disagreement:.3f})" if region.is_disputed else ""
                terminal.say(f"{number:>4}. {describe(space, region.box)}{figure}")
            terminal.say(f"Plots: {report.resolve().as_uri()}#rounds\n{HELP}" if report else HELP)
            while (words := _next_words()) not in ([], ["accept"]):
                try:
                    decisions |= _decisions(space, regions, words)
                except InputError as error:
                    terminal.say(str(error))
        return decisions

    return review


def _next_words() -> list[str]:
    """At the end of the input, everything is accepted."""
    click.echo("> ", nl=False, err=True)
    return sys.stdin.readline().replace(",", " ").split()


def _decisions(space: Space, regions: Sequence[Region], words: list[str]) -> Decisions:
    verb, numbers = words[0].lower(), [int(word) - 1 for word in words[1:] if word.isdecimal()]
    if verb not in (DROP, "narrow") or not numbers:
        raise InputError(HELP)
    if not all(0 <= index < len(regions) for index in numbers):
        raise InputError(f"the regions are numbered 1 to {len(regions)}")
    if verb == DROP:
        return dict.fromkeys(numbers, DROP)
    given = assignments(word for word in words[1:] if not word.isdecimal())
    conditions = {name: text.split("..") if ".." in text else text for name, text in given.items()}
    for index in numbers:
        decided(space, regions[index], conditions)
    return dict.fromkeys(numbers, conditions)
