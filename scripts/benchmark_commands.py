"""Wall time and peak memory of every command and its Python call, at the usual size and at ten times that."""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd

import loop
from loop.automl.builtin import Builtin
from loop.storage.snapshot import Snapshot
from loop.strategies.base import Situation
from loop.strategies.catalog import STRATEGIES
from scenarios.sampling import sample

# {n} is the size: training scenarios for a study, and rows for a table.
CASES = {
    "--help": (0, "--help", "loop.Study"),
    "init": (0, "init new.toml", "loop.init('new2.toml')"),
    "run": (
        500,
        "run --out s{n} --target none --max-scenarios {n} --no-report",
        "loop.run('p{n}', target='none', max_scenarios={n}, report=False)",
    ),
    "status": (500, "status s{n}", "loop.status('s{n}')"),
    "export": (500, "export s{n} --runs --out runs{n}.csv", "loop.export('s{n}', runs=True)"),
    "import": (500, "import runs{n}.csv --out i{n}", "loop.import_results('runs{n}.csv', 'j{n}')"),
    "report": (500, "report s{n}", "loop.report('s{n}')"),
    "explain": (500, "explain s{n}", "loop.explain('s{n}')"),
    "export --selector": (500, "export s{n} --selector", "loop.export_selector('s{n}', 'selector')"),
    "recommend, one": (500, "recommend s{n} networks1.csv", "loop.recommend('s{n}', 'networks1.csv')"),
    "recommend": (10_000, "recommend s500 networks{n}.csv --out out.csv", "loop.recommend('s500', 'networks{n}.csv')"),
    "emulate": (50, "emulate networks{n}.csv --out out.csv", "loop.emulate('networks{n}.csv')"),
    "advise": (65_532, "advise table{n}.csv --label {label}", "loop.advise('table{n}.csv', '{label}')"),
    "compare": (
        50,
        "compare --out c{n} --start {n} --added 20 --test {n} --rounds 1 --repeats 1 --strategies uniform,ale",
        "loop.compare('d{n}', start={n}, added=20, test={n}, rounds=1, repeats=1, strategies='uniform,ale')",
    ),
}


def measure(*arguments):
    began = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-P", *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return f"{time.perf_counter() - began:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def write_inputs(table):
    settings, rng = loop.Settings(), np.random.default_rng(0)
    for count in (1, 50, 500, 10_000, 100_000):
        pd.DataFrame(settings.space.scenarios(sample(settings.domain, count, rng))).to_csv(
            f"networks{count}.csv", index=False
        )
    for count in (65_532, 655_320):
        pd.read_csv(table).sample(count, replace=count > 65_532, random_state=0).to_csv(
            f"table{count}.csv", index=False
        )


def one_round():
    from threadpoolctl import threadpool_limits

    study = Snapshot.of("s5000")
    training = study.ledger.examples(study.ledger.in_role("training"))[:1500]
    for name in ("ale", "ale", "focused"):  # the first warms the libraries up
        situation = Situation(study.settings, Builtin(), training, training.codes, np.random.default_rng(0))
        began = time.perf_counter()
        with threadpool_limits(1):
            committee = STRATEGIES[name].fit(situation)
            STRATEGIES[name].propose(situation, committee, situation.curves(committee, 500), 500)
        print(f"refit, ALE and sampling at 1,500 scenarios, {name}: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=os.path.abspath, help="for advise, such as the UCI firewall data")
    parser.add_argument("--label", default="Action")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs(arguments.table)
        print("| command | size | command line | Python | ten times: command line | Python |\n" + "|---" * 6 + "|")
        for name, (size, command, call) in CASES.items():
            cells = []
            for n in dict.fromkeys([size, 10 * size]):
                cells.append(measure("-m", "loop", *command.format(n=n, label=arguments.label).split()))
                cells.append(measure("-c", f"import loop; {call.format(n=n, label=arguments.label)}"))
            print(
                f"| `{name}` | {f'{size:,}' if size else ''} | {' | '.join(cells + [''] * (4 - len(cells)))} |",
                flush=True,
            )
        print(f"report at 5,000 scenarios: {os.stat('s5000/report.html').st_size / 1e6:.1f} MB")  # noqa: PTH116
        one_round()
