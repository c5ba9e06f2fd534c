"""Installs what an emulator or an AutoML needs."""

from collections.abc import Sequence

from scenarios.errors import unknown

INSTALLABLE = ("mahimahi", "webrtc", "auto-sklearn")


def setup_changes(what: str) -> Sequence[str]:
    """What `setup` would change on this machine. Raises an InputError if it could not."""
    if what == "mahimahi":
        from emulators.mahimahi import install

        install.require_installable()
        return install.CHANGES
    if what == "webrtc":
        from emulators.webrtc import install as browsers

        return browsers.changes()
    if what == "auto-sklearn":
        from loop.learning.automl.autosklearn import environment

        return [f"install auto-sklearn in {environment.folder()}", "fetch Python 3.9 beside it, if none is here"]
    raise unknown("thing to set up", what, INSTALLABLE)


def setup(what: str, python: str | None = None) -> None:
    """Install `mahimahi` or `webrtc` (as root), or `auto-sklearn` (from the Python 3.9 that `python` may name)."""
    setup_changes(what)
    if what == "mahimahi":
        from emulators.mahimahi import install

        install.install()
    elif what == "webrtc":
        from emulators.webrtc import install as browsers

        browsers.install()
    else:
        from loop.learning.automl.autosklearn import environment

        environment.install(python)
