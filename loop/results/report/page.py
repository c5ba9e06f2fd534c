"""The report: one HTML file that needs no network."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import platformdirs
from jinja2 import Environment, PackageLoader, StrictUndefined

from loop.core.states import Role
from loop.core.threads import single_threaded_algebra
from loop.engine.narration import round_line
from loop.engine.status import status_of
from loop.learning.surrogates.model import Model
from loop.results.explanation.explain import Explanation, explain_study
from loop.results.explanation.text import sections
from loop.results.report import curves, maps, samples
from loop.results.report.figures import CONFIG, FORMATS, Figure, panels, save_figure
from loop.results.report.verdict import verdict
from loop.storage.snapshot import Snapshot, read_whole
from scenarios.checked import listed
from scenarios.errors import InputError, require_known
from scenarios.files import replacing, require_writable
from scenarios.wording import amount, describe, scheme_name, term

SHOWN_FAILURES = 200
SHOWN_REGIONS = 40


@dataclass
class Figures:
    single: dict[str, Figure] = field(default_factory=dict)
    ale: list[Figure] = field(default_factory=list)
    last_ale: list[Figure] = field(default_factory=list)
    dependence: list[Figure] = field(default_factory=list)
    winners: dict[tuple[str, str], Figure] = field(default_factory=dict)


def report(
    folder: str | Path,
    out: str | Path | None = None,
    figures: str | Path | None = None,
    formats: str | Sequence[str] = "svg",
) -> Path:
    """Write the page; and, into the folder `figures`, each figure in each of `formats`."""
    formats = listed(formats)
    require_known("format", formats, FORMATS)
    study, findings = read_whole(folder)
    path = Path(out) if out else study.folder / "report.html"
    require_writable(path, study.settings.trace_paths)
    explained = explain_study(study, findings) if findings.model else None
    explanation = explained if isinstance(explained, Explanation) else None
    with single_threaded_algebra():
        drawn = _draw(study, findings.model, explanation)
    with replacing(path) as scratch:
        scratch.write_text(_render(study, explanation, drawn), encoding="utf-8")
    if figures:
        _save(drawn, Path(figures), formats)
    return path


def _draw(study: Snapshot, model: Model | None, explanation: Explanation | None) -> Figures:
    settings, ledger, drawn = study.settings, study.ledger, Figures()
    space, training = settings.space, ledger.examples(Role.TRAINING)
    rounds = [past for past in study.rounds if past.rule == settings.label]
    if any(past.accuracy for past in rounds):
        drawn.single["accuracy"] = curves.accuracy_figure(rounds, settings.stop.target)
    if tradeoff := samples.tradeoff_figure(ledger.everything()[ledger.runs_all], settings.label.schemes):
        drawn.single["tradeoff"] = tradeoff
    if len(training):
        drawn.single["samples"] = samples.parallel_figure(space, training, settings.label.candidate)
    for name, feature in space.varying.items():
        history = [
            (past.number, curve, past.regions)
            for past in study.rounds
            for curve in past.curves
            if curve.feature == name
        ]
        if history:
            sampled = [entry for entry in history if entry[2]] or history
            drawn.ale.append(curves.ale_panel(name, feature, history, "effect on the vote"))
            drawn.last_ale.append(curves.ale_panel(name, feature, sampled[-1:], "effect on the vote"))
    if explanation and model:
        ranked = [found.features[0] for found in explanation.importance if len(found.features) == 1]
        drawn.winners = maps.winner_maps(model, ranked)
        for name in dict.fromkeys(curve.feature for curve in explanation.dependence):
            drawn.dependence.append(
                curves.dependence_panel(space, [c for c in explanation.dependence if c.feature == name])
            )
        if explanation.pair:
            drawn.single["pair"] = maps.pair_figure(space, explanation.pair)
    return drawn


def _render(study: Snapshot, explanation: Explanation | None, drawn: Figures) -> str:
    settings, space, status = study.settings, study.settings.space, status_of(study)
    rounds = [
        {
            "number": past.number,
            "line": round_line(settings, past),
            "regions": [
                describe(space, r.box) + (f" ({r.decision})" if r.decision else "")
                for r in past.regions[:SHOWN_REGIONS]
            ],
            "more": max(len(past.regions) - SHOWN_REGIONS, 0),
        }
        for past in study.rounds
        if past.curves and not status["nothing_found"]
    ]
    failures = study.ledger.failures()
    mapped = [*dict.fromkeys(name for pair in drawn.winners for name in pair)]
    templates = Environment(loader=PackageLoader("loop.results.report"), autoescape=True, undefined=StrictUndefined)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates.get_template("report.html.jinja").render(
        candidate=scheme_name(settings.label.candidate),
        rivals=", ".join(map(scheme_name, settings.label.rivals)),
        conditions=[describe(space, {name: (axis.low, axis.high)}) for name, axis in space.axes.items()]
        + [f"{term(name)[0]} {amount(name, value)}" for name, value in space.fixed.items()],
        verdict=verdict(study, status, explanation),
        sections=explanation and sections(explanation),
        rounds=rounds,
        mapped=[term(name)[0] for name in mapped],
        failure_count=len(failures),
        failures=[(study.ledger.scenarios[run.scenario], run) for run in failures[:SHOWN_FAILURES]],
        figures={
            "config": CONFIG,
            "single": drawn.single,
            "ale": drawn.ale,
            "dependence": drawn.dependence,
            "winners": {f"{mapped.index(x)},{mapped.index(y)}": figure for (x, y), figure in drawn.winners.items()},
        },
        library=_vega_bundle(),
    )


def _save(drawn: Figures, folder: Path, formats: Sequence[str]) -> None:
    named = drawn.single | {f"winner-{x}-{y}": figure for (x, y), figure in drawn.winners.items()}
    named |= {name: panels(own) for name, own in (("ale", drawn.last_ale), ("dependence", drawn.dependence)) if own}
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in named.items():
        for suffix in formats:
            save_figure(figure, folder / f"{name}.{suffix}")


def _vega_bundle() -> str:
    """The drawing library as one script. Bundling takes a second or two, so the result is kept."""
    kept = platformdirs.user_cache_path("aleloop") / f"vega-{version('vl-convert-python')}.js"
    with contextlib.suppress(OSError):
        return kept.read_text(encoding="utf-8")
    import vl_convert

    bundle = vl_convert.javascript_bundle().replace("</script", "<\\/script")  # type: ignore[call-arg]
    with contextlib.suppress(OSError, InputError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        with replacing(kept) as scratch:
            scratch.write_text(bundle, encoding="utf-8")
    return bundle
