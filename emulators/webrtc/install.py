"""Installs Debian's Chromium, and Mahimahi if it is missing."""

from emulators.mahimahi import install as mahimahi

PACKAGE = "chromium"
CHANGE = (
    f"install the package {PACKAGE} with the libraries that it needs, or upgrade it "
    "(a webrtc study cannot be resumed with another major version)"
)


def changes() -> list[str]:
    """Raises an InputError if they could not be made."""
    mahimahi.require_installable()
    return [CHANGE] if mahimahi.is_installed() else [*mahimahi.CHANGES, CHANGE]


def install() -> None:
    mahimahi.require_installable()
    if not mahimahi.is_installed():
        mahimahi.install()
    mahimahi.install_packages(PACKAGE)
