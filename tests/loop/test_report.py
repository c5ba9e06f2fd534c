"""The report, as a reader uses it in Chromium. Its numbers are held against `recommend`, `decide` and stored runs."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import loop
from emulators.base import Outcome
from loop.results.decision.weighing import decision_of
from loop.results.report.figures import PALETTE
from loop.storage.snapshot import read_whole
from scenarios.wording import scheme_name
from tests.helpers import FRESH, TOY, UNIT, Toy, run_toy, skip_unless_ci, toy_truth

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
NASTY = ["*/ \"'\\ ??/ é $(false)", "</script><img src=x onerror=alert(1)>"]
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
SCHEMES = loop.Settings().label.schemes


class Player(Toy):
    """`a` has the best picture, but stalls above x = 0.5 and crashes above y = 0.8. Only `b` reports a skew."""

    def run(self, scenario, scheme, seed):
        x, y = scenario["x"], scenario["y"]
        if scheme == "a" and y > 0.8:
            return Outcome("crashed", detail=NASTY[1])
        bonus = 3 * (scenario["kind"] == NASTY[0]) + scenario["count"]
        picture, stalls = {"a": (90, 0.04 * x), "b": (60 + bonus, 0.1 * (x > 0.9)), "c": (61, 0.1 * (x > 0.85))}[scheme]
        return Outcome.of({"vmaf": picture, "stall_share": stalls} | ({"skew_ms": y - 0.5} if scheme == "b" else {}))


@pytest.fixture(scope="module")
def player(tmp_path_factory):
    """Choices, counts, failures, limits, a tie margin, a region left out, and names that look like code."""
    folder = tmp_path_factory.mktemp("player") / "it's a $study"
    space = {"x": UNIT, "y": UNIT, "kind": {"choices": NASTY}, "count": {"low": 0, "high": 2, "integer": True}}
    label = {"objective": {"vmaf": 1}, "require": {"stall_share": {"max": 0.02}}, "tie_margin": 0.02}
    settings = TOY | {"space": space, "label": TOY["label"] | label}
    settings |= {"knowledge": {"leave_out": [{"x": [0, 0.2], "y": [0, 0.2]}]}}
    run_toy(folder, Player(), settings, target="none", max_scenarios=100, rounds={"validation": 200})
    return folder


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """Told labels, and no measurements."""
    folder = tmp_path_factory.mktemp("labelled")
    study = loop.Study(folder, TOY | {"emulator": "command"})
    study.tell(FRESH[:80].assign(label=toy_truth(FRESH.x[:80], FRESH.y[:80])))
    study.ask()
    return folder


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        skip_unless_ci("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture(scope="module")
def pages(browser, tmp_path_factory):
    """Opens a study's report, and keeps it open for the next test. No page may err, or ask for another file."""
    paths, opened, trouble = {}, {}, []

    def page_of(folder, **device):
        if folder not in paths:
            paths[folder] = loop.report(folder, tmp_path_factory.mktemp("page") / "report.html").as_uri()
        address, key = paths[folder], (folder, str(device))
        if key not in opened:
            page = opened[key] = browser.new_page(**device)
            page.on("console", lambda message: message.type in ("error", "warning") and trouble.append(message.text))
            page.on("pageerror", trouble.append)
            page.on("dialog", trouble.append)
            page.on("request", lambda sent: sent.url.startswith((address, "data:")) or trouble.append(sent.url))
            page.goto(address)
            page.wait_for_selector("body[data-ready]")
        opened[key].evaluate("location.hash = 'as=opened'")
        opened[key].wait_for_function("String(state.codes) === String(OPENING.codes)")
        return opened[key]

    return page_of, trouble


@pytest.fixture
def page_of(pages):
    page_of, trouble = pages
    yield page_of
    found, trouble[:] = list(trouble), []
    assert found == []


READ_ANSWER = """() => ({
  ranking: [...byId("ranking").children].map((row) => row.dataset.scheme).join(" "),
  remarks: byId("remarks").textContent,
  outside: byId("outside").textContent,
  ...Object.fromEntries([...byId("explorer").querySelectorAll("td")].map(
    (cell) => [`${cell.parentNode.dataset.scheme}_${cell.dataset.name}`, Number(cell.dataset.value)])),
})"""


def answers(page, codes):
    script = f"(networks) => networks.map((codes) => (showAnswer({{ codes }}), ({READ_ANSWER})()))"
    return pd.DataFrame(page.evaluate(script, np.asarray(codes, float).tolist()))


def assert_same(shown, recommended):
    """`recommend` rounds to four digits."""
    assert shown.ranking.tolist() == recommended.ranking.tolist()
    for column in shown.select_dtypes("number"):
        expected = pytest.approx(recommended[column].astype(float).tolist(), rel=6e-4, abs=6e-5, nan_ok=True)
        assert shown[column].tolist() == expected, column
    for column, words in (("near_tie", "near tie with"), ("fails", "fails here"), ("misses_limits", "limit")):
        assert shown.remarks.str.contains(words).tolist() == (recommended[column] != "").tolist(), column
    assert (shown.outside != "").tolist() == (recommended.outside != "").tolist()


def settle(page):
    page.wait_for_selector("#map[data-grid=fine]")


def type_in(page, **values):
    for name, value in values.items():
        page.fill(f"#at-{name}", str(value))
        page.press(f"#at-{name}", "Tab")


def test_the_page_answers_as_recommend_does(page_of, study):
    rng = np.random.default_rng(0)
    wider = {"rate_mbps": (0.5, 200), "delay_ms": (3, 200), "loss_rate": (1e-6, 0.05), "queue_packets": (8, 1200)}
    networks = pd.DataFrame({name: np.exp(rng.uniform(*np.log(ends), 400)) for name, ends in wider.items()})
    networks["flows"] = rng.choice([1, 1.5, 2, 2.5, 3, 4, 5], 400)
    networks.loc[:40, "loss_rate"] = 0
    recommended, shown = loop.recommend(study, networks), answers(page_of(study), networks)
    assert len(shown.select_dtypes("number").columns) == 5 * len(SCHEMES)
    assert recommended.best_scheme.nunique() > 3
    assert_same(shown, recommended)


def test_it_does_so_with_choices_limits_and_failures(page_of, player):
    rng = np.random.default_rng(0)
    codes = np.column_stack([rng.uniform(-0.05, 1.05, (400, 2)), rng.integers(2, size=400), rng.integers(3, size=400)])
    networks = pd.DataFrame(codes, columns=["x", "y", "kind", "count"])
    recommended = loop.recommend(player, networks.assign(kind=[NASTY[int(code)] for code in networks.kind]))
    assert all(recommended[column].nunique() > 1 for column in ("fails", "near_tie", "misses_limits"))
    assert recommended.outside.str.contains("left out").any()
    assert_same(answers(page_of(player), codes), recommended)


def test_it_does_so_without_competitors(page_of, tmp_path):
    class Sharer(Toy):
        def run(self, scenario, scheme, seed):
            share = 0.5 + scenario["x"] if scenario["competing_flows"] else 1.0
            return super().run(scenario, scheme, seed).with_metrics({"competitor_share": share}, ["competitor_share"])

    space = {"x": UNIT, "y": UNIT, "competing_flows": {"choices": [2, 0]}}
    run_toy(tmp_path, Sharer(), TOY | {"space": space}, target="none", max_scenarios=40)
    recommended = loop.recommend(tmp_path, [{"x": 0.9, "y": 0.5, "competing_flows": flows} for flows in (2, 0)])
    assert recommended.a_competitor_share.tolist() == [pytest.approx(1.4, abs=0.2), 1]
    assert_same(answers(page_of(tmp_path), [[0.9, 0.5, 0], [0.9, 0.5, 1]]), recommended)


def test_it_does_so_from_labels_alone(page_of, labelled):
    page = page_of(labelled)
    shown, recommended = answers(page, FRESH[:200]), loop.recommend(labelled, FRESH[:200])
    assert shown.a_probability.tolist() == pytest.approx(recommended.probability.tolist(), abs=6e-5)
    assert shown.ranking.str.startswith("a a").tolist() == (recommended.best_scheme == "a").tolist()
    assert "has not finished" in page.inner_text("#answer")


def test_a_typed_network_is_read_in_the_fields_units_and_an_impossible_one_is_refused(page_of, study):
    page = page_of(study)
    type_in(page, rate_mbps=500, delay_ms=34, loss_rate=2.2, queue_packets=200, flows=1)
    recommended = loop.recommend(study, rate_mbps=500, delay_ms=34, loss_rate=0.022, queue_packets=200, flows=1)
    assert_same(pd.DataFrame([page.evaluate(READ_ANSWER)]), recommended)
    assert "rate was studied from 1 Mbit/s to 120 Mbit/s" in page.inner_text("#outside")
    for text, problem in (("100", "must be below 100%"), ("-1", "must be at least 0%"), ("", "needs a number")):
        type_in(page, loss_rate=text)
        assert page.inner_text("#problem-loss_rate") == f"This {problem}. The answer is still for 2.2%."
    assert_same(pd.DataFrame([page.evaluate(READ_ANSWER)]), recommended)


@pytest.mark.parametrize(
    ("across", "up", "grid"), [("one-way delay", "flows", "fine"), ("rate", "loss", "fine"), ("loss", "rate", "quick")]
)
def test_every_cell_of_a_map_has_the_colour_of_what_recommend_advises(page_of, study, across, up, grid):
    page = page_of(study)
    type_in(page, rate_mbps=9, queue_packets=200)
    page.select_option("#across", label=across)
    page.select_option("#up", label=up)
    settle(page)
    cells = page.evaluate(
        """(grid) => (grid === "quick" && updateMap(), drawnMap.cells).flatMap((own, column) =>
        own.map(({ codes }, row) => {
          const { xs, ys } = drawnMap.frame;
          const centre = new DOMPoint((xs[column] + xs[column + 1]) / 2, (ys[row] + ys[row + 1]) / 2);
          const paths = [...document.querySelectorAll("#map [fill-opacity]")].filter((p) => p.isPointInFill(centre));
          return [...codes, paths.map((path) => path.getAttribute("fill")).join()];
        }))""",
        grid,
    )
    cells = pd.DataFrame(cells, columns=[*loop.Settings().space.varying, "color"])
    advised = loop.recommend(study, cells.drop(columns="color")).best_scheme
    assert (cells.queue_packets == 200).all()
    assert advised.nunique() > 1
    assert cells.color.tolist() == [PALETTE[SCHEMES.index(scheme)] for scheme in advised]
    named = set(page.locator("#map .names text").all_text_contents())
    assert {scheme_name(advised.mode()[0])} <= named <= set(map(scheme_name, advised))


def assert_cell_is_read_rightly(page, study):
    """For a map of queue by flows, through the network that the form holds."""
    queue, flows = re.fullmatch(r"queue (\d+) packets\nflows (\d)", page.inner_text("#cell-values")).groups()
    rate, delay, loss = (float(page.input_value(f"#at-{name}")) for name in ("rate_mbps", "delay_ms", "loss_rate"))
    network = {"rate_mbps": rate, "delay_ms": delay, "loss_rate": loss / 100, "queue_packets": queue, "flows": flows}
    recommended = loop.recommend(study, **network).iloc[0]
    lines = {line.get_attribute("data-scheme"): line.text_content() for line in page.locator("#cell li").all()}
    chances = [recommended[f"{scheme}_probability"] for scheme in lines]
    assert chances == sorted(chances, reverse=True)
    assert set(lines) == set(SCHEMES)
    assert all(line.endswith(f"{chance:.0%}") for line, chance in zip(lines.values(), chances, strict=True))
    assert [scheme for scheme, line in lines.items() if "advised" in line] == [recommended.best_scheme]
    return int(queue), int(flows)


def place_in_map(page, queue_packets, flows):
    page.select_option("#across", label="queue")
    page.select_option("#up", label="flows")
    settle(page)
    frame = page.evaluate("drawnMap.frame")
    x = frame["left"] + (frame["right"] - frame["left"]) * np.log(queue_packets / 10) / np.log(100)
    return {"x": x, "y": frame["bottom"] - (frame["bottom"] - frame["top"]) * (flows - 0.5) / 4}


def test_hover_and_keys_give_a_cells_values_and_every_chance(page_of, study):
    page = page_of(study)
    type_in(page, rate_mbps=9, loss_rate=0.2)
    page.hover("#map", position=place_in_map(page, 200, 2))
    queue, flows = assert_cell_is_read_rightly(page, study)
    assert (queue, flows) == (pytest.approx(200, rel=0.12), 2)
    page.press("#map", "ArrowUp")
    assert assert_cell_is_read_rightly(page, study) == (queue, 3)
    page.press("#map", "Enter")
    assert (page.input_value("#at-queue_packets"), page.input_value("#at-flows")) == (str(queue), "3")


def test_on_a_phone_a_tap_reads_a_cell_and_nothing_is_cut_off(page_of, study):
    page = page_of(study, **PHONE)
    page.tap("#map", position=place_in_map(page, 40, 4))
    assert assert_cell_is_read_rightly(page, study) == (pytest.approx(40, rel=0.12), 4)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert cut_off(page) == []


def cut_off(page):
    """The tables and the figures' words that reach beyond their place, or beyond the page."""
    return page.evaluate(
        """() => [...document.querySelectorAll("figure text, table")].filter((node) => {
          const [own, place] = [node, node.closest("svg") ?? node.parentNode].map((n) => n.getBoundingClientRect());
          const right = Math.min(place.right, innerWidth);
          return node.getAttribute("opacity") !== "0" && (own.left < place.left - 2 || own.right > right + 2);
        }).map((node) => node.textContent)"""
    )


def test_back_and_forward_keep_the_menus_and_the_charts_in_step(page_of, study):
    page = page_of(study)

    def shown():
        settle(page)
        page.wait_for_function("[...document.querySelectorAll('#ale .chart')].every((own) => !own.view._running)")
        controls = [page.input_value(own) for own in ("#across", "#up", "#round", "#at-rate_mbps")]
        titles = [page.locator(f"{menu} option:checked").text_content() for menu in ("#across", "#up")]
        assert all(title in page.text_content("#map") for title in titles)
        curves = page.eval_on_selector_all("#ale .mark-line path", "(all) => all.map((own) => own.getAttribute('d'))")
        return (
            controls,
            page.inner_html("#map"),
            page.inner_text("#ranking"),
            page.inner_text("#rounds ul:visible"),
            curves,
        )

    def travel(steps):
        page.evaluate("(n) => new Promise((done) => (addEventListener('popstate', done), history.go(n)))", steps)

    page.mouse.move(0, 0)
    seen = [shown()]
    for step in (
        lambda: page.select_option("#up", label="queue"),
        lambda: page.select_option("#across", label="queue"),
        lambda: type_in(page, rate_mbps=77),
        lambda: page.press("#round", "Home"),
    ):
        step()
        seen.append(shown())
        assert seen[-1] != seen[-2]
    page.evaluate("document.querySelector('nav a').click()")
    assert shown() == seen[-1]
    for expected in reversed(seen):
        travel(-1)
        assert shown() == expected
    travel(4)
    assert shown() == seen[-1]
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("body[data-ready]")
    assert shown() == seen[-1]


def test_the_top_says_what_was_compared_what_best_means_and_what_it_gains_and_costs(page_of, study):
    page, decision = page_of(study), decision_of(*read_whole(study))
    top = page.inner_text("#answer")
    for words in ("Simulated only", "version 1 of SCReAM (RFC 8298)", "rate 1 to 120 Mbit/s", '"Best" means the high'):
        assert words in top
    assert f"scores {np.expm1(decision.gain.estimate):.0%} higher than {scheme_name(decision.incumbent)} alone" in top
    before, after = (decision.policy(name).metrics["throughput_mbps"] for name in (decision.incumbent, "recommended"))
    assert re.search(rf"throughput\n[−+][\d.]+%\n.* from {before:.3g} to {after:.3g} Mbit/s", top)
    assert not re.search("ALE|fANOVA|balanced", top)


def inside(rows, box):
    return rows[np.all([rows[name].between(*ends) for name, ends in box.items()], axis=0)]


def test_each_region_of_the_top_has_the_share_that_validation_measured(page_of, study):
    page, rows = page_of(study), loop.export(study).query("role == 'validation'")
    for branch, line in zip(
        decision_of(*read_whole(study)).short_rule.branches, page.locator("#places tbody tr").all(), strict=True
    ):
        own = inside(rows, branch.box)
        assert f"{np.mean(own.best_scheme == branch.scheme):.0%} going by {len(own)} checked" in line.inner_text()
    for rule in loop.explain(study).rules.rules[:2]:
        own = inside(rows, rule.box)
        assert f"{own.label.mean():.0%} of it, going by {len(own)} validation networks" in page.inner_text("#candidate")


def test_a_cause_holds_on_fresh_runs_and_has_its_run_over_time(page_of, study, fresh_runs):
    causes, cards = loop.explain(study).causes, page_of(study).locator(".cause")
    index, cause = next((index, cause) for index, cause in enumerate(causes) if cause.feature == "rate_mbps")
    assert (cause.is_win, cause.metric) == (False, "throughput_mbps")
    for side in (cause.here, cause.there):
        medians = inside(fresh_runs, side.box).groupby("scheme").throughput_mbps.median()
        assert side.values["throughput_mbps"] == pytest.approx(tuple(medians[["scream", cause.rival]]), rel=0.3)
    text = cards.nth(index).inner_text()
    assert f"{cause.here.values['throughput_mbps'][0]:.3g} Mbit/s" in text
    assert f"rate above {cause.here.box['rate_mbps'][0]:g} Mbit/s" in text
    assert "run again on the simulator" in text
    assert "time (s)" in text


def test_failures_and_limits_are_found_as_causes_and_a_users_program_is_not_run_again(page_of, player):
    found = {cause.feature: cause for cause in loop.explain(player).causes}
    assert found["x"].here.box["x"] == pytest.approx((0.5, 1), abs=0.03)
    assert found["y"].here.box["y"] == pytest.approx((0.8, 1), abs=0.03)
    text = page_of(player).inner_text("#causes")
    assert re.search(r"a loses here because its stall_share rises to 0\.03\d* with x above 0\.[45]", text)
    assert re.search(r"a loses here because it fails in (100|9\d)% of runs with y above 0\.[78]", text)
    assert "simulator" not in text


def test_a_round_is_told_as_it_happened(page_of, study):
    page, rows = page_of(study), loop.export(study).query("role == 'training' and round == 1")
    page.press("#round", "Home")
    told = page.locator(".round:visible")
    counts = [int(own) for own in told.locator("ol b").all_text_contents()]
    assert f"All its regions ({len(counts)})" in told.inner_text()
    assert sum(counts) == len(rows)
    assert sum(map(bool, counts)) == rows.region.nunique()
    assert sum(map(int, re.findall(r"(\d+) networks? in \d", told.locator("ul").inner_text()))) == len(rows)
    stretches = int(re.search(r"in (\d+) broad stretch", told.inner_text())[1])

    shaded = page.evaluate(
        """() => [...document.querySelectorAll("#ale .chart")].flatMap((chart) =>
          [...chart.querySelectorAll(".mark-rect path[opacity='0.22']")].map(
            ({ __data__: { datum } }) => [chart.dataset.name.slice(4), datum.x, datum.end]))"""
    )
    assert len(shaded) == stretches
    for name, low, high in shaded:
        assert (rows[name] * (100 if name == "loss_rate" else 1)).between(low, high).any()


def test_the_pair_chart_has_a_titled_scale_of_its_own(page_of, study):
    page = page_of(study)
    assert "What the pair adds to the chance" in page.text_content("[data-name=pair] .role-legend-title")
    assert not set(page.evaluate("data.charts.figures.pair.encoding.color.scale.range")) & set(PALETTE)


def test_figures_are_saved_from_the_page_in_the_colours_of_paper(page_of, study, tmp_path):
    page = page_of(study)
    page.emulate_media(color_scheme="dark")
    for name in ("map.svg", "accuracy.svg", "map.png", "cause-1.png"):
        with page.expect_download() as download:
            page.get_by_label(f"Save {name}").click()
        download.value.save_as(tmp_path / name)
    page.emulate_media(color_scheme="light")
    for name, words in (("map.svg", "SCReAM v1"), ("accuracy.svg", "balanced accuracy")):
        picture = ElementTree.parse(tmp_path / name).getroot()
        assert words in "".join(picture.itertext())
        assert picture[0].get("fill") == "white"
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("map.png", "cause-1.png"))


def test_the_page_is_dark_when_asked_and_light_and_whole_on_a4(page_of, study):
    page = page_of(study)

    def lightness(selector, style):
        color = page.eval_on_selector(selector, f"(node) => getComputedStyle(node).{style}")
        return np.mean([int(part) for part in re.findall(r"\d+", color)[:3]]) / 255

    texts = (("h1", "color"), ("#map .legend text", "color"), (".chart .role-axis-label text", "fill"))
    page.emulate_media(color_scheme="dark")
    assert lightness("body", "backgroundColor") < 0.15
    assert all(lightness(*text) > 0.6 for text in texts)

    size = page.viewport_size
    page.emulate_media(media="print")
    page.set_viewport_size({"width": round(180 / 25.4 * 96), "height": 1000})
    assert lightness("body", "backgroundColor") == 1
    assert all(lightness(*text) < 0.4 for text in texts)
    assert cut_off(page) == []
    width_pt, height_pt = re.search(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)", page.pdf(prefer_css_page_size=True)).groups()
    assert (float(width_pt), float(height_pt)) == pytest.approx((595, 842), abs=1.5)
    page.set_viewport_size(size)
    page.emulate_media(media="screen", color_scheme="light")


def run_in_shell(command, folder):
    done = subprocess.run(["sh", "-c", command], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_names_stay_text_and_the_commands_run_as_printed(page_of, player, tmp_path):
    page = page_of(player)
    page.select_option("#across", label="kind")
    page.select_option("#at-kind", label=NASTY[0])
    page.click("#failures summary")
    assert all(NASTY[1] in page.text_content(part) for part in ("#answer", "#failures", "#map"))
    assert page.locator("img").count() == 0
    assert f"best_scheme: {page.inner_text('#advised')}" in run_in_shell(page.inner_text("#recommend"), tmp_path)
    for command in page.locator("#next .command").all_inner_texts():
        run_in_shell(command, tmp_path)
    assert (player / "selector/selector.c").exists()


def test_the_printed_command_goes_on_with_a_study_whose_budget_is_spent(page_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {"space": {"rate_mbps": {"low": 1, "high": 9}, "delay_ms": 20, "duration_s": 2}, "search": {"trials": 0}}
    loop.run("s", settings, max_scenarios=6, rounds={"validation": 4}, report=False)
    run_in_shell(f"{page_of('s').locator('#next .command').first.inner_text()} --no-report", "/")
    assert loop.status("s")["training_scenarios"] == 12


class Reality(Toy):
    """`a` has 20% more delay than the study saw."""

    def run(self, scenario, scheme, seed):
        outcome = super().run(scenario, scheme, seed)
        return Outcome("ok", 5.0, outcome.delay_p95_ms * (1.2 if scheme == "a" else 1), 0.0)


def test_the_page_speaks_of_a_population_and_leads_with_a_measured_gain(tmp_path):
    sessions = FRESH[:200].assign(x=FRESH.x[:200] / 2, y=FRESH.y[:200].where(FRESH.z[:200] < 0.2))
    run_toy(tmp_path, None, TOY | {"population": {"table": sessions}}, target="none", max_scenarios=40)
    modelled = loop.decide(tmp_path, incumbent="b")["gain"]["estimate"]
    measured = loop.decide(tmp_path, incumbent="b", confirm=Reality(), max_runs=80)["gain"]["estimate"]
    assert 0.1 < measured < modelled - 0.05
    page = loop.report(tmp_path, incumbent="b").read_text().split("<script")[0]
    assert f"<h1>Choosing the scheme for each session scores {np.expm1(measured):.0%} higher than b alone, meas" in page
    assert f"{sessions.y.isna().mean():.0%} of the sessions do not give the y. Measuring that would" in page
    assert all(words in page for words in ("The 200 sessions", "share of sessions", f"+{np.expm1(modelled):.0%}"))
    assert "measured on" not in re.search("<h1>.*</h1>", loop.report(tmp_path, incumbent="c").read_text())[0]


def test_a_study_with_no_runs_says_so(page_of, tmp_path):
    loop.Study(tmp_path).ask()
    assert page_of(tmp_path).inner_text("h1") == "There is no answer yet"
    with pytest.raises(loop.InputError, match="no model yet"):
        loop.report(tmp_path, tmp_path / "map.svg")


def test_the_saved_map_is_the_slice_that_was_asked_for(player, tmp_path, aleloop):
    aleloop("report", player, "--out", "map.svg", "--map", "x,y", "--at", "count=2")
    picture = ElementTree.parse(tmp_path / "map.svg").getroot()
    assert "count 2" in "".join(picture.itertext())
    area_of_a = 0.0
    for path in picture.iter("{http://www.w3.org/2000/svg}path"):
        rectangle = re.fullmatch(r"M([\d.]+),.*?h([\d.]+)v([\d.]+)h.*Z", path.get("d") or "")
        if path.get("aria-label") == "a" and rectangle:
            left, width, height = map(float, rectangle.groups())
            if left < 0.75 * 560:  # at the right edge all three stall, so `a` is the best there again
                area_of_a += width * height / (560 * 300)
    steps = (np.arange(100) + 0.5) / 100
    grid = pd.DataFrame([(x, y) for x in steps[:75] for y in steps if max(x, y) > 0.2], columns=["x", "y"])
    advised = loop.recommend(player, grid.assign(kind=NASTY[0], count=2)).best_scheme
    assert area_of_a == pytest.approx((advised == "a").sum() / 100**2, abs=0.005)
    assert area_of_a == pytest.approx(0.5 * 0.8 - 0.2 * 0.2, abs=0.06)  # the truth, which 100 scenarios only sketch
    for axes, problem in (("x", "two different features"), ("x,speed", "unknown feature")):
        with pytest.raises(loop.InputError, match=f"--map: .*{problem}"):
            loop.report(player, tmp_path / "map.svg", axes=axes)


def test_figures_are_saved_for_a_paper(labelled, tmp_path):
    loop.report(labelled, tmp_path / "r.html", tmp_path, ["svg", "pdf", "png"])
    assert len(list(tmp_path.glob("winner-*.svg"))) == 3
    for suffix, start in (("svg", b"<svg"), ("pdf", b"%PDF"), ("png", b"\x89PNG")):
        assert (tmp_path / f"ale.{suffix}").read_bytes().startswith(start)
