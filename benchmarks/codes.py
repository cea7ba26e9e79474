"""Every kind of code, by the protocol for learned codes. Needs both plugins."""

from collections.abc import Iterator
from typing import Any

from benchmarks.inputs import real
from rsretrieval_gui.api import Method, Trial, evaluate, run
from rsretrieval_gui.engine.learning.evaluation import Report

COLUMNS = (
    "Method",
    "UC Merced mAP",
    "EuroSAT mAP",
    "Unseen gallery",
    "Unseen classes",
    "Training, s",
    "Bytes a tile",
)


def trial(codes: str | None, bits: int = 64, metric: Any = "cosine", **more: Any) -> Trial:
    return Trial(method=Method(codes=codes, metric=metric), code_settings={"bits": bits}, **more)


IDLH: dict[str, Any] = {"features": "autoencoder", "metric": "l2"}
BOTH = {
    **{f"`centres` {bits}": trial("centres", bits) for bits in (16, 32, 64)},
    **{
        f"`centres` {bits}, 20% share": trial("centres", bits, train_share=0.2) for bits in (16, 64)
    },
    "`fchnn` 64": trial("fchnn"),
    **{
        f"`{name}` 64": trial(name) for name in ("dpsh", "ksh", "klsh", "prh", "lsh", "dcc", "dpca")
    },
    "`binary` 256": trial("binary", 256),
    "`autoencoder`, `idlh` 64": trial("idlh", **IDLH),
    "the same, best 100 ranked again": trial("idlh", rerank=100, **IDLH),
    "`autoencoder`, `lsh` 64": trial("lsh", **IDLH),
}
UC_MERCED_ONLY = {
    **{f"`fchnn` {bits}": trial("fchnn", bits) for bits in (16, 32)},
    **{f"`dcc` 64, {metric}": trial("dcc", metric=metric) for metric in ("l1", "l2")},
    "`dcc` 4,096": trial("dcc", 4096),
    "`dcc` features, frozen trunk": trial(None, features="dcc"),
    **{
        f"`vgg16-fc`, `{name}` 64": trial(name, features="vgg16-fc")
        for name in ("fchnn", "dcc", "dpca")
    },
    "`fisher`, `fchnn` 64": trial("fchnn", features="fisher"),
}


def measure() -> Iterator[str]:
    """The last four columns are of UC Merced."""
    yield from ("", _line(COLUMNS), _line(("---",) * len(COLUMNS)))
    trials = BOTH | UC_MERCED_ONLY
    eurosat = dict(
        zip(BOTH, run(evaluate(real("collections/eurosat"), [*BOTH.values()])), strict=True)
    )
    reports = run(evaluate(real("collections/ucmerced"), [*trials.values()]))
    plain = [part["controls"]["features"] for part in (reports[0], next(iter(eurosat.values())))]
    yield _line(
        ("no code: the features, by cosine", *(_figure(p, "map") for p in plain), "", "", "", "624")
    )
    wide = reports[list(trials).index("`vgg16-fc`, `dcc` 64")]["controls"]["features"]
    yield _line(("no code: `vgg16-fc`, by cosine", _figure(wide, "map"), "", "", "", "", "8192"))
    for name, report in zip(trials, reports, strict=True):
        unseen = (_figure(report, f"map_unseen_{what}") for what in ("gallery", "classes"))
        maps = _figure(report, "map"), _figure(eurosat.get(name, {}), "map")
        yield _line(
            (
                name,
                *maps,
                *unseen,
                f"{report['training_seconds']:.1f}",
                str(report["bytes_per_tile"]),
            )
        )


def _figure(report: Report, key: str) -> str:
    return f"{report[key]:.3f}" if key in report else ""


def _line(cells: tuple[str, ...]) -> str:
    return f"| {' | '.join(cells)} |"
