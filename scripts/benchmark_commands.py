"""Wall time and peak memory of every command and its Python call, at the usual size and at ten times that.

FOLDER keeps the inputs, the studies and the timings, so the same command resumes. After a change to the code, add
--again, or name a new folder to make the studies anew as well. `setup` is left out: it only waits for downloads.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import loop
from loop.core.settings import load_settings
from scenarios.sampling import sample

# No preset and no other benchmark uses this study, so nothing has been tuned to it.
STUDY_FILE = """
[space]
rate_mbps = { low = 1, high = 40, scale = "log" }
rate_variation = { low = 0.05, high = 0.8, scale = "log" }
delay_ms = { low = 8, high = 120, scale = "log" }
loss_rate = { low = 0.00001, high = 0.02, scale = "log" }
queue_packets = { low = 20, high = 800, scale = "log" }
queue = { choices = ["droptail", "codel"] }
duration_s = 10

[label]
candidate = "copa"
rivals = ["cubic", "bbr", "vegas"]

[stop]
target = "none"
"""
PANTHEON_RESULTS = Path(__file__).resolve().parents[1] / "tests/data/pantheon-results"
SCENARIOS = 200  # for training, in a study of the usual size
NETWORK = {"rate_mbps": 8, "rate_variation": 0.2, "delay_ms": 30, "loss_rate": 0.001, "queue_packets": 100}
NETWORK |= {"queue": "codel"}
DOORS, FACTORS = ("command", "python"), (1, 10)


class Case(NamedTuple):
    """In the command and the call, {n} is the size, and any other {name} is an attribute of `Inputs`."""

    command: str
    call: str
    size: int = 0  # the usual one
    unit: str = ""


def on_study(command, call):
    return Case(command, call, SCENARIOS, "scenarios")


CASES = {
    "--help": Case("--help", "Study"),
    "init": Case("init new.toml", "init('new.toml')"),
    "doctor, on sim": Case("doctor --emulator sim", "doctor(['sim'])"),
    "emulate": Case(
        "emulate {networks} --study {study_file} --out out.csv",
        "emulate({networks}, 'out.csv', settings={study_file})",
        50,
        "networks",
    ),
    "emulate, video": Case(
        "emulate {networks} --workload video --out out.csv",
        "emulate({networks}, 'out.csv', workload='video')",
        20,
        "networks",
    ),
    "emulate --plot": Case(
        "emulate --rate-mbps 20 --delay-ms 30 --duration-s {n} --plot out.svg",
        "emulate([dict(rate_mbps=20, delay_ms=30, duration_s={n})], plot='out.svg')",
        30,
        "seconds",
    ),
    "traces, rate logs": Case("traces {rate_logs} --out out.csv", "traces({rate_logs}, 'out.csv')", 100, "files"),
    "traces, Mahimahi's form": Case("traces {trace} --out out.csv", "traces({trace}, 'out.csv')", 500_000, "packets"),
    "run, with its report": on_study(
        "run {study_file} --out study --max-scenarios {n}", "run('study', {study_file}, max_scenarios={n})"
    ),
    "status": on_study("status {study}", "status({study})"),
    "report": on_study("report {study} --out out.html", "report({study}, 'out.html')"),
    "report --figures": on_study(
        "report {study} --out out.html --figures figures", "report({study}, 'out.html', 'figures')"
    ),
    "explain": on_study("explain {study}", "explain({study})"),
    "explain --automl": on_study("explain {study} --automl", "explain({study}, automl=True)"),
    "export": on_study("export {study} --out out.csv", "export({study}, 'out.csv')"),
    "export --runs": on_study("export {study} --runs --out out.csv", "export({study}, 'out.csv', runs=True)"),
    "export --selector": on_study("export {study} --selector", "export_selector({study}, 'selector')"),
    "export --deepcave": on_study("export {study} --deepcave", "export_deepcave({study}, 'deepcave')"),
    "import, a table": on_study("import {runs} --out study", "import_results({runs}, 'study')"),
    "import, Pantheon's folders": Case(
        "import {result_folders} --out study", "import_results({result_folders}, 'study')", 20, "folders"
    ),
    "tell": on_study("tell {new_study} {runs}", "Study({new_study}).tell({runs})"),
    "ask, with a round": on_study(
        "ask {study_copy} --study {larger_study_file} --out out.csv", "Study({study_copy}, {larger_study_file}).ask()"
    ),
    "recommend, one network": on_study(
        "recommend {study} " + " ".join(f"--{name.replace('_', '-')} {value}" for name, value in NETWORK.items()),
        "recommend({study}, " + ", ".join(f"{name}={value!r}" for name, value in NETWORK.items()) + ")",
    ),
    "recommend, a table": Case(
        "recommend {usual_study} {networks} --out out.csv",
        "recommend({usual_study}, {networks}, 'out.csv')",
        10_000,
        "networks",
    ),
    "recommend, loss unknown": Case(
        "recommend {usual_study} {sessions} --out out.csv",
        "recommend({usual_study}, {sessions}, 'out.csv')",
        10_000,
        "sessions",
    ),
    "recommend --trace": Case(
        "recommend {usual_study} --trace {rate_logs} --delay-ms 30 --out out.csv",
        "recommend({usual_study}, out='out.csv', trace={rate_logs}, delay_ms=30)",
        100,
        "files",
    ),
    "decide": on_study("decide {study}", "decide({study})"),
    "decide --weight --by": Case(
        "decide {usual_study} {sessions} --incumbent cubic --weight minutes --by country",
        "decide({usual_study}, {sessions}, incumbent='cubic', weight='minutes', by='country')",
        10_000,
        "sessions",
    ),
    "decide --confirm sim": Case(
        "decide {usual_study_copy} --incumbent cubic --confirm sim --width 0.1 --max-runs {n}",
        "decide({usual_study_copy}, incumbent='cubic', confirm='sim', width=0.1, max_runs={n})",
        400,
        "runs",
    ),
    "versus": Case(
        "versus vegas cubic {study_file} --out check --max-runs {n}",
        "versus('vegas', 'cubic', 'check', {study_file}, max_runs={n})",
        500,
        "runs",
    ),
    "tune": Case(
        "tune copa {study_file} --parameter delta=0.05..1 --out tuning --max-runs {n}",
        "tune('copa', 'tuning', {study_file}, dict(delta=(0.05, 1)), max_runs={n})",
        500,
        "runs",
    ),
    "advise": Case("advise {table} --label {label}", "advise({table}, {label})", 65_532, "rows"),
    "compare": Case(
        "compare {study_file} --out c --start {n} --added 20 --test {n} --rounds 1 --repeats 1 "
        "--strategies uniform,ale",
        "compare('c', {study_file}, start={n}, added=20, test={n}, rounds=1, repeats=1, strategies='uniform,ale')",
        50,
        "scenarios",
    ),
}
RUN_CASE = "run, with its report"
# Untimed, so that no case has to compile, or to bundle the report's library.
WARM_UP = (
    "run {study_file} --out study --max-scenarios 90",
    "emulate {networks} --workload video",
    "emulate {networks} --plot out.svg",
    "doctor --emulator sim",
)


def kept(make):
    """An input that `make` writes to the path that it is given, once for each size."""

    def path_of(inputs):
        path = inputs.folder / "inputs" / str(inputs.n) / make.__name__
        if not path.exists():
            scratch = emptied(path.with_name(f"{path.name}-unfinished")) / path.name
            make(inputs, scratch)
            scratch.rename(path)
            scratch.parent.rmdir()
        return path

    return property(path_of)


class Inputs:
    """The inputs of one size. Each is made when it is first wanted."""

    def __init__(self, options, n):
        self.options, self.n = options, n
        self.folder, self.label = options.folder, options.label

    @kept
    def study_file(self, path):
        path.write_text(STUDY_FILE)

    @kept
    def larger_study_file(self, path):
        path.write_text(f"{STUDY_FILE}max_scenarios = {2 * self.n}\n")

    @kept
    def networks(self, path):
        settings = load_settings(self.study_file)
        codes = sample(settings.domain, self.n, np.random.default_rng(0))
        pd.DataFrame(settings.space.scenarios(codes)).to_csv(path, index=False)

    @kept
    def sessions(self, path):
        """They have a weight and a group, and do not give their loss."""
        rng = np.random.default_rng(1)
        sessions = pd.read_csv(self.networks).drop(columns="loss_rate")
        sessions["minutes"] = rng.lognormal(2, 1, self.n).round(2)
        sessions["country"] = [f"country {number}" for number in rng.integers(20, size=self.n)]
        sessions.to_csv(path, index=False)

    @kept
    def rate_logs(self, path):
        """Each has ten minutes, with a row for each second."""
        path.mkdir()
        rng, times_s = np.random.default_rng(2), np.arange(600)
        for number in range(self.n):
            rates_mbps = rng.uniform(2, 30) * rng.lognormal(0, rng.uniform(0.1, 0.6), len(times_s))
            log = pd.DataFrame({"time_s": times_s, "rate_mbps": rates_mbps.round(3)})
            log.to_csv(path / f"link{number}.csv", index=False)

    @kept
    def trace(self, path):
        np.savetxt(path, np.random.default_rng(3).poisson(0.5, self.n).cumsum() + 1, fmt="%d")

    @kept
    def result_folders(self, path):
        for number in range(self.n):
            shutil.copytree(PANTHEON_RESULTS, path / f"results{number}")

    @kept
    def table(self, path):
        rows = pd.read_csv(self.options.table)
        rows.sample(self.n, replace=self.n > len(rows), random_state=0).to_csv(path, index=False)

    @kept
    def runs(self, path):
        loop.export(self.study, runs=True).drop(columns="scenario_id", errors="ignore").to_csv(path, index=False)

    @property
    def study(self):
        """The one that the first timing of `run` made."""
        if not self.study_path.exists():
            measure(self.options, RUN_CASE, "command", self.n)
        return self.study_path

    @property
    def study_path(self):
        return self.folder / "inputs" / str(self.n) / "study"

    @property
    def usual_study(self):
        return Inputs(self.options, SCENARIOS).study

    @property
    def study_copy(self):
        return shutil.copytree(self.study, emptied(self.folder / "changed") / "study")

    @property
    def usual_study_copy(self):
        return Inputs(self.options, SCENARIOS).study_copy

    @property
    def new_study(self):
        """It has asked for its first runs, and has been told none."""
        path = emptied(self.folder / "changed") / "study"
        loop.Study(path, self.study_file).ask()
        return path


class Filler:
    """Gives `str.format_map` the inputs, as `quote` writes them."""

    def __init__(self, inputs, quote):
        self.inputs, self.quote = inputs, quote

    def __getitem__(self, name):
        return self.inputs.n if name == "n" else self.quote(str(getattr(self.inputs, name)))


def emptied(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def command_line(command, inputs):
    return ["-m", "loop", *shlex.split(command.format_map(Filler(inputs, shlex.quote)))]


def timed(arguments, folder):
    """GNU time starts Python, since a child of this process would count this one's memory as its own."""
    command = ["time", "-f", "%e %U %S %M", sys.executable, "-P", *arguments]
    done = subprocess.run(command, cwd=emptied(folder), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{shlex.join(command)}\n{done.stderr}")
    wall_s, user_s, system_s, memory_kb = map(float, done.stderr.split()[-4:])
    return {"wall_s": wall_s, "cpu_s": user_s + system_s, "memory_mb": memory_kb / 1024}


def timing_path(options, name, door, n):
    return options.folder / "timings" / f"{name} - {door} - {n}.json"


def measure(options, name, door, n):
    case, inputs, scratch = CASES[name], Inputs(options, n), options.folder / "scratch"
    if door == "command":
        arguments = command_line(case.command, inputs)
    else:
        arguments = ["-c", f"import loop; loop.{case.call.format_map(Filler(inputs, repr))}"]
    timing = timed(arguments, scratch)
    if name == RUN_CASE and not inputs.study_path.exists():
        (scratch / "study").rename(inputs.study_path)
    timing_path(options, name, door, n).write_text(json.dumps(timing))
    print(f"{name}, {door}, {n:,}: {timing['wall_s']:.1f} s", file=sys.stderr)


def warm_up(options):
    mark = options.folder / "warmed-up"
    if not mark.exists():
        for command in WARM_UP:
            timed(command_line(command, Inputs(options, 1 if "--plot" in command else 10)), options.folder / "scratch")
        mark.touch()


def row_of(options, name):
    """Measures what is wanted and still missing. The row also shows what earlier calls have measured."""
    case, cells = CASES[name], []
    for factor, door in product(FACTORS, DOORS):
        path = timing_path(options, name, door, factor * case.size)
        if factor > 1 and not case.size:
            cells.append("")
            continue
        is_wanted = factor in options.factors and door in options.doors
        if is_wanted and (options.again or not path.exists()):
            measure(options, name, door, factor * case.size)
        timing = json.loads(path.read_text()) if path.exists() else None
        seconds = timing and timing["cpu_s" if options.cpu else "wall_s"]
        cells.append(f"{seconds:.1f} s, {timing['memory_mb']:,.0f} MB" if timing else "")
    command, _, remark = name.partition(", ")
    title = f"`{command}`, {remark}" if remark else f"`{command}`"
    return [title, f"{case.size:,} {case.unit}" if case.size else "", *cells]


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("table", help="for advise, such as the UCI firewall data")
    parser.add_argument("--label", default="Action", help="the column of that table with the classes")
    parser.add_argument(
        "--case", action="append", dest="cases", metavar="START", help="only those whose name begins so"
    )
    parser.add_argument("--doors", nargs="+", choices=DOORS, default=DOORS)
    parser.add_argument("--factors", nargs="+", type=int, choices=FACTORS, default=FACTORS, help="of the usual size")
    parser.add_argument("--again", action="store_true", help="measure anew, on the same inputs and studies")
    parser.add_argument("--cpu", action="store_true", help="print CPU time, which needs no idle host")
    options = parser.parse_args()
    for start in options.cases or ():
        if not any(name.startswith(start) for name in CASES):
            parser.error(f"no case begins with {start!r}; they are: {'; '.join(CASES)}")
    return options


if __name__ == "__main__":
    options = parse_options()
    (options.folder / "timings").mkdir(parents=True, exist_ok=True)
    warm_up(options)
    rows = [row_of(options, name) for name in CASES if name.startswith(tuple(options.cases or [""]))]
    header = ["command", "usual size", "command line", "Python", "ten times: command line", "Python"]
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")
