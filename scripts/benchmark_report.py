"""How long the report takes to write, and how long its page takes to redraw in Chromium.

    python scripts/benchmark_report.py STUDY...

A redraw is timed from the control's event until the browser has painted the next frame. Each changes one condition
or a menu, and so evaluates the model for the table, for every bar and for the whole map. That map has
about 18 cells a side; one of 44 takes its place once the reader rests, and is timed apart.
"""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import loop

CHANGES = 60
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
TIME_CHANGES = """async (count) => {
  const controls = [...document.querySelectorAll(".slider, #across")];
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const times = [];
  for (let step = 0; step < count; step++) {
    const control = controls[step % controls.length];
    const values = control.options?.length ?? Number(control.max) + 1;
    control.scrollIntoView({ block: "center" });
    await painted();
    const start = performance.now();
    control.value = (Number(control.value) + Math.ceil(values / 3)) % values;
    for (const kind of ["input", "change"]) control.dispatchEvent(new Event(kind, { bubbles: true }));
    await painted();
    times.push(performance.now() - start);
  }
  const start = performance.now();
  await updateMap();
  await painted();
  return [times, performance.now() - start];
}"""


def writing_seconds(study: str, path: Path) -> float:
    """With the libraries loaded, as they are at the end of `aleloop run`."""
    loop.report(study, path)
    start = time.perf_counter()
    loop.report(study, path)
    return time.perf_counter() - start


def redraw_ms(path: Path) -> tuple[list[float], float]:
    """Of each change, and until one change's fine map."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1280, "height": 1400})
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        times_ms, fine_ms = page.evaluate(TIME_CHANGES, CHANGES)
        return times_ms, fine_ms


def main() -> None:
    print("| study | writing | page | redraw, median | slowest | fine map |\n| --- | --- | --- | --- | --- | --- |")
    for study in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch) / "report.html"
            seconds, (times_ms, fine_ms) = writing_seconds(study, path), redraw_ms(path)
            cells = [f"{seconds:.1f} s", f"{path.stat().st_size / 1e6:.1f} MB"]
        cells += [f"{statistics.median(times_ms):.0f} ms", f"{max(times_ms):.0f} ms", f"{fine_ms:.0f} ms"]
        print(f"| {Path(study).name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
