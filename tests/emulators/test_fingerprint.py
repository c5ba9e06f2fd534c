"""A scheme's fingerprint changes with its code and its parameters, and with nothing else."""

import ast
from functools import cache

import pytest

from emulators.base import EmulatorOptions, Fingerprinting
from emulators.registry import make_emulator
from emulators.transport import fingerprint, schemes
from emulators.transport.catalog import CONTROLLERS, SOURCES


@pytest.fixture
def edit(monkeypatch):
    """Changes a module's text, as the next process would read it."""

    def change(module, rewrite):
        name = f"emulators.congestion.{module}"
        monkeypatch.setitem(SOURCES, name, rewrite(SOURCES[name].decode()).encode())
        forget_code()

    def forget_code():
        fingerprint.code_digest.cache_clear()
        monkeypatch.setattr(schemes, "code_at", cache(schemes.code_at.__wrapped__))

    yield change
    fingerprint.code_digest.cache_clear()


@pytest.fixture
def fingerprints(tmp_path):
    (tmp_path / "src/experiments").mkdir(parents=True)
    (tmp_path / "src/experiments/test.py").touch()
    (tmp_path / "src/config.yml").touch()

    def of(name, parameters=None):
        emulator = make_emulator(name, parameters, EmulatorOptions(pantheon=tmp_path))
        assert isinstance(emulator, Fingerprinting)
        return {scheme: emulator.fingerprint(scheme) for scheme in CONTROLLERS}

    return of


def changed(before, after):
    return {scheme for scheme in before if before[scheme] != after[scheme]}


@pytest.mark.parametrize(
    ("emulator", "module", "edited"),
    [
        ("sim", "copa", {"copa"}),
        ("sim", "cubic", {"cubic"}),
        ("sim", "video", {"scream", "scream-pantheon"}),
        ("sim", "scream_pantheon", {"scream-pantheon"}),
        ("sim", "gcc.trend", {"gcc"}),
        ("mahimahi", "cubic", set()),
        ("mahimahi", "ledbat", {"ledbat"}),
        ("pantheon", "ledbat", set()),
        ("pantheon", "copa_pantheon", set()),
        ("pantheon", "copa", {"copa"}),
        ("pantheon", "scream", {"scream"}),
    ],
)
def test_an_edit_changes_the_schemes_that_run_that_code(edit, fingerprints, emulator, module, edited):
    before = fingerprints(emulator)
    edit(module, lambda text: text + "GAIN = 2\n")
    assert changed(before, fingerprints(emulator)) == edited


@pytest.mark.parametrize("line", ["from . import reno", "from .reno import Reno", "import emulators.congestion.reno"])
def test_every_form_of_import_is_followed(edit, fingerprints, line):
    edit("copa", lambda text: f"{text}{line}\n")
    before = fingerprints("sim")
    edit("reno", lambda text: text + "GAIN = 2\n")
    assert "copa" in changed(before, fingerprints("sim"))


def test_comments_docstrings_and_layout_are_no_edit(edit, fingerprints):
    before = fingerprints("sim")
    edit("copa", lambda text: "# A note.\r\n" + ast.unparse(ast.parse(text)).replace("Section", "Part"))
    assert fingerprints("sim") == before


@pytest.mark.parametrize("emulator", ["sim", "mahimahi", "pantheon"])
def test_a_parameter_is_an_edit_unless_it_is_the_default(fingerprints, emulator):
    before = fingerprints(emulator)
    assert fingerprints(emulator, {"copa": {"delta": 0.5}, "scream": {"max_bitrate_mbps": 20}}) == before
    assert changed(before, fingerprints(emulator, {"copa": {"delta": 0.4}})) == {"copa"}


def test_the_digest_is_the_same_on_every_python(edit, fingerprints):
    """If this changes, every stored study makes its runs again."""
    edit("cubic", lambda _: "class A:\n    x: int\n\n@f\ndef g(a: A, *, b=None) -> None:\n    a.x -= h(0, 1.5)[:2]\n")
    assert fingerprints("sim")["cubic"] == "56ca911275f1e54f"
