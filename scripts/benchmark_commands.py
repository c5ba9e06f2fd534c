"""Wall time and peak memory of every command and its Python call, at the usual size and at ten times that."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import loop
from scenarios.sampling import sample

# The usual size, the command and the call. {n} is the size: a study's training scenarios, or a table's rows.
# Later cases use what earlier ones have made.
CASES = {
    "--help": (0, "--help", "loop.Study"),
    "init": (0, "init new.toml", "loop.init('new2.toml')"),
    "doctor, on sim": (0, "doctor --emulator sim", "loop.doctor(['sim'])"),
    "emulate": (50, "emulate networks{n}.csv --out out.csv", "loop.emulate('networks{n}.csv')"),
    "run": (
        500,
        "run --out s{n} --target none --max-scenarios {n} --no-report",
        "loop.run('p{n}', target='none', max_scenarios={n}, report=False)",
    ),
    "status": (500, "status s{n}", "loop.status('s{n}')"),
    "export": (500, "export s{n} --out labels{n}.csv", "loop.export('s{n}')"),
    "export --runs": (500, "export s{n} --runs --out runs{n}.csv", "loop.export('s{n}', runs=True)"),
    "export --selector": (500, "export s{n} --selector", "loop.export_selector('s{n}', 'selector')"),
    "export --deepcave": (500, "export s{n} --deepcave", "loop.export_deepcave('s{n}', 'deepcave')"),
    "import": (500, "import runs{n}.csv --out i{n}", "loop.import_results('runs{n}.csv', 'j{n}')"),
    "tell": (500, "tell i{n} labels{n}.csv", "loop.Study('j{n}').tell('labels{n}.csv')"),
    "ask": (500, "ask i{n} --study more.toml", "loop.Study('j{n}', 'more.toml').ask()"),
    "report": (500, "report s{n}", "loop.report('s{n}')"),
    "explain": (500, "explain s{n}", "loop.explain('s{n}')"),
    "recommend, one network": (500, "recommend s{n} networks1.csv", "loop.recommend('s{n}', 'networks1.csv')"),
    "recommend, a table": (
        10_000,
        "recommend s500 networks{n}.csv --out out.csv",
        "loop.recommend('s500', 'networks{n}.csv')",
    ),
    "advise": (65_532, "advise table{n}.csv --label {label}", "loop.advise('table{n}.csv', '{label}')"),
    "compare": (
        50,
        "compare --out c{n} --start {n} --added 20 --test {n} --rounds 1 --repeats 1 --strategies uniform,ale",
        "loop.compare('d{n}', start={n}, added=20, test={n}, rounds=1, repeats=1, strategies='uniform,ale')",
    ),
}


def measure(*arguments):
    """GNU time starts it, since a child of this process would count this one's memory as its own."""
    began = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", sys.executable, "-P", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return f"{time.perf_counter() - began:.1f} s, {int(done.stderr.split()[-1]) / 1024:.0f} MB"


def write_inputs(table):
    settings, rng = loop.Settings(), np.random.default_rng(0)
    for count in (1, 50, 500, 10_000, 100_000):
        networks = settings.space.scenarios(sample(settings.domain, count, rng))
        pd.DataFrame(networks).to_csv(f"networks{count}.csv", index=False)
    for count in (65_532, 655_320):
        rows = pd.read_csv(table).sample(count, replace=count > 65_532, random_state=0)
        rows.to_csv(f"table{count}.csv", index=False)
    Path("more.toml").write_text('emulator = "pantheon"\nfocus.sim_first = false\nstop.max_scenarios = 20000\n')


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=os.path.abspath, help="for advise, such as the UCI firewall data")
    parser.add_argument("--label", default="Action")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs(arguments.table)
        measure("-m", "loop", "doctor", "--emulator", "sim")  # compiles it, if that is still to do
        print("| command | size | command line | Python | ten times: command line | Python |\n" + "| --- " * 6 + "|")
        for name, (size, command, call) in CASES.items():
            cells = []
            for n in dict.fromkeys([size, 10 * size]):
                cells.append(measure("-m", "loop", *command.format(n=n, label=arguments.label).split()))
                cells.append(measure("-c", f"import loop; {call.format(n=n, label=arguments.label)}"))
            row = [name, f"{size:,}" if size else "", *cells, "", ""][:6]
            print(f"| {' | '.join(row)} |", flush=True)
