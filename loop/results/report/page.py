"""The report: one HTML file that needs no server and no network."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from loop.core.garbage import rare_collections
from loop.core.threads import single_threaded_algebra
from loop.results.report.contents import Contents
from loop.results.report.figures import FORMATS, save_figure
from loop.results.report.rendering import render
from loop.storage.snapshot import read_whole
from scenarios.checked import listed
from scenarios.errors import InputError, require_known
from scenarios.files import replacing, require_writable


@rare_collections()
@single_threaded_algebra()
def report(
    folder: str | Path,
    out: str | Path | None = None,
    figures: str | Path | None = None,
    formats: str | Sequence[str] = "svg",
    at: Mapping[str, Any] | None = None,
    axes: str | Sequence[str] = (),
    incumbent: str | None = None,
) -> Path:
    """Write the page, or only its map if `out` names a figure; and into the folder `figures`, each in each format.

    `at` is the network that the page opens with, and that the maps pass through. `axes` names the map's two features.
    `incumbent` is the scheme that the gain is over, by default the best single one.
    """
    formats = listed(formats)
    require_known("format", formats, FORMATS)
    study, findings = read_whole(folder)
    path = Path(out) if out else study.folder / "report.html"
    require_writable(path, study.settings.input_paths)
    if figures and Path(figures).exists() and not Path(figures).is_dir():
        raise InputError(f"{figures}: is a file; name a folder for the figures")
    contents = Contents(study, findings, at, listed(axes), incumbent)
    if path.suffix.lower()[1:] in FORMATS:
        save_figure(contents.main_map(), path)
    else:
        page = render(contents)
        with replacing(path) as scratch:
            scratch.write_text(page, encoding="utf-8")
    if figures:
        Path(figures).mkdir(parents=True, exist_ok=True)
        for name, figure in contents.saved_figures().items():
            for suffix in formats:
                save_figure(figure, Path(figures) / f"{name}.{suffix}")
    return path
