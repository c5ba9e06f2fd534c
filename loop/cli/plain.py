"""Messages on standard error, for commands that are too quick to be worth a progress bar."""

import click

from loop.core.progress import Progress


class PlainLines(Progress):
    def say(self, message: str) -> None:
        click.echo(message, err=True)
