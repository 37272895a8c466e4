"""One self-contained page on which to check an experiment."""

import base64
import io
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from pathlib import Path

from PIL import Image

from cytoteach.batch.charts import counts_over_time, histogram, volume_bins
from cytoteach.batch.doubts import Usual
from cytoteach.batch.methods import diameter_text, methods_paragraph
from cytoteach.batch.scenes import time_name
from cytoteach.model import Model
from cytoteach.records import Outcome
from cytoteach.saving import OVERVIEW_SUFFIX, TIMES_SUFFIX
from cytoteach.stored import replacing
from cytoteach.wording import counted, voxel_text

_PICTURE_PIXELS = 40_000_000
"""For all pictures together, which keeps the page to some megabytes."""
_PICTURE_SIDES = (240, 1000)
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@dataclass(frozen=True)
class _Scene:
    name: str
    anchor: str
    outcome: Outcome
    doubts: dict[int, list[str]]
    """For each time point that has any."""

    @property
    def title(self) -> str:
        origin = self.outcome.input
        several = origin.scene or "_scene" in self.name
        return escape((origin.file or self.name) + f", scene {origin.scene}" * bool(several))

    @property
    def voxel(self) -> tuple[float, str]:
        """The volume of a voxel, and its unit."""
        volume = math.prod(step or 0 for step in self.outcome.settings.voxel_size)
        return (volume, "µm³") if volume else (1.0, "voxels")

    @property
    def bins(self) -> Counter[int]:
        return volume_bins((count, self.voxel[0]) for count in self.outcome.counts)

    @property
    def doubt(self) -> str:
        time, sentences = next(iter(self.doubts.items()))
        others = f" (and {len(self.doubts) - 1} more)" * (len(self.doubts) > 1)
        return f"Time point {time}{others}: " * (self.outcome.settings.times > 1) + " ".join(sentences)


def write_report(
    path: Path, model: Model, outcomes: Mapping[str, Outcome], failures: Sequence[str], skipped: Sequence[str]
) -> None:
    """Write the report on the results beside `path`."""
    write_page(path, "Segmentation report", report_parts(path.parent, model, outcomes, failures, skipped))


def write_page(path: Path, title: str, parts: Iterator[str]) -> None:
    """Write a page that holds no script and can load nothing."""
    style = files("cytoteach.batch").joinpath("report.css").read_text(encoding="utf-8")
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="replace") as file:
        file.write(
            f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>{title}</title>'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            f'<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<style>{style}</style></head><body><h1>{title}</h1>\n"
        )
        file.writelines(f"{part}\n" for part in parts)
        file.write("</body></html>\n")


def report_parts(
    folder: Path,
    model: Model,
    outcomes: Mapping[str, Outcome],
    failures: Sequence[str],
    skipped: Sequence[str],
) -> Iterator[str]:
    """The page, piece by piece, so that only one picture is in memory at a time."""
    counts = [count for outcome in outcomes.values() for count in outcome.counts]
    usual = Usual(model.taught_on, [count.appearance for count in counts])
    scenes = [
        _Scene(
            name,
            f"stack-{k}",
            outcome,
            {c.time: doubts for c in outcome.counts if (doubts := usual.doubts(c))},
        )
        for k, (name, outcome) in enumerate(outcomes.items())
    ]
    yield (
        f'<p class="faint">{counted(sum(count.objects for count in counts), "object")} in '
        f"{counted(len(counts), 'stack')}. Every object has a row in objects.csv, beside this page.</p>"
    )
    yield "<h2>Check these first</h2>"
    items = [f'<li><b class="bad">Failed.</b> {escape(message)}</li>' for message in failures]
    items += [f'<li><a href="#{s.anchor}">{s.title}</a>: {s.doubt}</li>' for s in scenes if s.doubts]
    yield (
        f'<ul class="box">{"".join(items)}</ul>'
        if items
        else '<p class="box">No stack failed or stands out.</p>'
    )
    if skipped:
        yield f'<p class="faint">Skipped, since they are single planes: {escape("; ".join(skipped))}.</p>'
    if not scenes:
        return

    yield '<h2>Counts</h2><div class="box"><table><tr><th>Stack<th>Objects<th>At a border<th>Median volume'
    yield "<th>Channel<th>Voxel (z × y × x)<th>Diameter</tr>"
    yield from map(_row, scenes)
    yield "</table></div>"

    pooled = {
        unit: sum((s.bins for s in scenes if s.voxel[1] == unit), Counter[int]())
        for unit in ("µm³", "voxels")
    }
    if len(scenes) > 1 and any(pooled.values()):
        yield '<h2>Sizes</h2><div class="cards">'
        for unit, bins in pooled.items():
            if bins:
                caption = f"Volumes of {counted(bins.total(), 'object')}, in {unit}"
                yield f"<article>{_figure(histogram(bins, bins), caption)}</article>"
        yield "</div>"

    yield '<h2>Outlines</h2><div class="cards">'
    low, high = _PICTURE_SIDES
    side = min(
        max(math.isqrt(_PICTURE_PIXELS // sum(min(len(s.outcome.counts), 2) for s in scenes)), low), high
    )
    for scene in sorted(scenes, key=lambda each: not each.doubts):
        yield from _card(scene, folder, pooled[scene.voxel[1]], side)
    yield "</div>"
    methods = escape(methods_paragraph(model, list(outcomes.values())))
    yield f'<h2>Methods</h2><p class="box methods">{methods}</p>'


def _row(scene: _Scene) -> str:
    counts, settings = scene.outcome.counts, scene.outcome.settings
    voxel, unit = scene.voxel
    volumes = [voxel * count.median_volume_vox for count in counts if count.median_volume_vox]
    cells = (
        f'<a href="#{scene.anchor}">{scene.title}</a>'
        + f" <small>{len(counts)} time points</small>" * (len(counts) > 1),
        _span([count.objects for count in counts]),
        _span([count.at_border for count in counts]),
        f"{_span(volumes)} {unit}" if volumes else "",
        escape(settings.channel_name or str(settings.channel)),
        voxel_text(settings.voxel_size),
        diameter_text(scene.outcome),
    )
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _span(values: Sequence[float]) -> str:
    ends = (f"{value:,.0f}" if value >= 10 else f"{value:.2g}" for value in (min(values), max(values)))
    return "–".join(dict.fromkeys(ends))


def _card(scene: _Scene, folder: Path, everywhere: Counter[int], side: int) -> Iterator[str]:
    counts, is_series = scene.outcome.counts, scene.outcome.settings.times > 1
    yield f'<article id="{scene.anchor}"><h3>{scene.title}</h3>'
    if scene.doubts:
        yield f'<p class="warn">{scene.doubt}</p>'
    if is_series:
        for time in sorted({counts[0].time, next(iter(scene.doubts), 0) or counts[-1].time}):
            picture = folder / f"{scene.name}{TIMES_SUFFIX}" / f"{time_name(time)}{OVERVIEW_SUFFIX}"
            yield _figure(embedded(picture, side), f"Time point {time}")
        yield _figure(
            counts_over_time(counts), f"Objects at each time point: {_span([c.objects for c in counts])}"
        )
    else:
        yield _figure(embedded(folder / f"{scene.name}{OVERVIEW_SUFFIX}", side), "")
    if bins := scene.bins:
        yield _figure(
            histogram(bins, everywhere), f"Volumes of {counted(bins.total(), 'object')}, in {scene.voxel[1]}"
        )
    yield "</article>"


def _figure(content: str, caption: str) -> str:
    return f"<figure>{content}<figcaption>{caption}</figcaption></figure>"


def embedded(path: Path, side: int) -> str:
    """An overview as part of a page, no larger than `side` pixels."""
    try:
        with Image.open(path) as picture:
            colours = picture.convert("RGB")
    except OSError:
        return f'<p class="faint">{escape(path.name)} is missing.</p>'
    colours.thumbnail((side, side))
    colours.save(content := io.BytesIO(), "JPEG", quality=85, subsampling=0)
    data = base64.b64encode(content.getvalue()).decode()
    return f'<img alt="Outlines in three sections" src="data:image/jpeg;base64,{data}">'
