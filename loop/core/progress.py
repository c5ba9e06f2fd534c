"""What long jobs tell whoever is watching. The base class keeps quiet."""


class Progress:
    def say(self, message: str) -> None:
        """A line worth keeping."""

    def begin(self, activity: str, total: int | None = None) -> None:
        """Work starts that has `total` steps, if that is known."""

    def advance(self, steps: int) -> None:
        """That many steps are done."""


QUIET = Progress()
