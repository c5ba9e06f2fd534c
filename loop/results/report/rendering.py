"""Puts a report's contents, its scripts and its drawing library into one page."""

import contextlib
from functools import cache
from importlib import resources
from importlib.metadata import version

import platformdirs
from jinja2 import Environment, PackageLoader, StrictUndefined

from loop.core.states import Role
from loop.engine.status import status_of
from loop.results.explanation.text import sections
from loop.results.report.contents import Contents
from loop.results.report.explorer import explorer_data
from loop.results.report.figures import CONFIG, scheme_colors
from loop.results.report.next_steps import next_steps
from loop.results.report.summary import summary_of, unit_noun
from scenarios.errors import InputError
from scenarios.files import replacing
from scenarios.wording import amount, scheme_name, term

PACKAGE = "loop.results.report"
# In this order, each using those before it. The charts come after the library, so that the rest need not wait for it.
SCRIPTS = ("common", "saving", "model", "state", "explorer", "map")
SHOWN_FAILURES = 200


def render(contents: Contents) -> str:
    contents.work_out()
    study, findings = contents.study, contents.findings
    settings, status, explanation = study.settings, status_of(study), contents.explanation
    summary = summary_of(study, status, contents.decision, explanation)
    has_answer = bool(explanation or summary.tiles)
    explorer = None
    if findings.model:
        explorer = explorer_data(study.folder, settings, findings.model, contents.opening, contents.ranked_features)
    shows_only_noise = status["nothing_found"] and study.stopped  # until it stops, a review needs the curves
    ale = {} if shows_only_noise else contents.ale_panels(contents.rounds)
    dependence, last = contents.dependence_panels(), contents.last_sampling_round
    failures = study.ledger.failures()

    return (
        _templates()
        .get_template("report.html.jinja")
        .render(
            candidate=scheme_name(settings.label.candidate),
            noun=unit_noun(settings),
            colors=scheme_colors(settings.label.schemes),
            status=status,
            summary=summary,
            steps=next_steps(study, findings, contents.decision, has_answer),
            has_answer=has_answer,
            explorer=explorer,
            causes=contents.causes,
            rounds=contents.rounds,
            first_batch=sum(row.round == 0 and row.role == Role.TRAINING for row in study.ledger.rows),
            sections=explanation and sections(explanation),
            figures=contents.figures,
            ale=ale,
            dependence=dependence,
            is_weighted=any(row.weight != 1 for row in study.ledger.rows),
            failure_count=len(failures),
            failures=[(study.ledger.scenarios[run.scenario], run) for run in failures[:SHOWN_FAILURES]],
            data={
                "explorer": explorer,
                "rounds": [story.past.number for story in contents.rounds],
                "opening_round": last and last.past.number,
                "charts": {"config": CONFIG, "figures": contents.figures | ale | dependence},
            },
            script="\n".join(map(_script, SCRIPTS)),
            library=_vega_bundle(),
            charts_script=_script("charts"),
        )
    )


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(PACKAGE), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.globals |= {"scheme_name": scheme_name, "amount": amount, "term": term}
    return templates


def _script(name: str) -> str:
    return (resources.files(PACKAGE) / "templates" / "scripts" / f"{name}.js").read_text(encoding="utf-8")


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
