"""The paragraph for a paper's methods section."""

from collections.abc import Iterable, Sequence

from cytoteach.batch.options import CELL_METHODS
from cytoteach.model import Model
from cytoteach.records import Outcome
from cytoteach.wording import counted, length_text, voxel_text

_HOW = {
    "network": "a small 3D neural network, trained on simulated stacks, gave evidence for candidate "
    "outlines, and an alternating decision tree chose among them",
    "planes": "connected components from a sweep of thresholds in each plane were scored by an alternating "
    "decision tree and linked between planes (Beaver et al. 2007)",
    "rays": "spherical harmonics were fitted to the boundary evidence on rays from each cell's centre, using "
    "edge profiles learned as in Keuper et al. (2010)",
    "flow": "an active surface in spherical harmonics was evolved in the gradient vector flow of a learned "
    "edge map (Keuper et al. 2010)",
}


def methods_paragraph(model: Model, outcomes: Sequence[Outcome]) -> str:
    """What was done to these scenes, from their records."""
    counts = [count for outcome in outcomes for count in outcome.counts]
    settings = [outcome.settings for outcome in outcomes]
    objects = "Cells" if model.method in CELL_METHODS else "Nuclei"
    channels = _joined(each.channel_name or f"number {each.channel}" for each in settings)
    digest = outcomes[0].model.sha256[:12] if outcomes[0].model else ""
    how = f": {_HOW[model.method]}" if model.method in _HOW else ""
    sentences = [
        f"{objects} were segmented in 3D in {counted(len(counts), 'stack')} (channel {channels}) "
        f"with cytoteach {_joined(outcome.cytoteach for outcome in outcomes)}{how}.",
        f"The model ({digest}) was taught interactively on {counted(len(model.taught_on), 'stack')}."
        if model.taught_on
        else f"The model ({digest}) was used without teaching.",
    ]
    if sizes := [voxel_text(each.voxel_size) for each in settings if None not in each.voxel_size]:
        sentences.append(f"The voxel size (z × y × x) was {_joined(sizes)}.")
    if uncalibrated := sum(each.times for each in settings if None in each.voxel_size):
        sentences.append(
            f"In {counted(uncalibrated, 'stack')} with no voxel size, sizes were measured in voxels."
        )
    if given := [
        f"{each.diameter:g} {'µm' if each.voxel_size[2] else 'pixels'}" for each in settings if each.diameter
    ]:
        sentences.append(f"The typical diameter was given as {_joined(given)}.")
    if any(each.seeds for each in settings):
        sentences.append("One seed for each cell was supplied.")
    if stains := [str(each.seeds_from_channel) for each in settings if each.seeds_from_channel is not None]:
        sentences.append(f"The nuclei of channel number {_joined(stains)} served as seeds.")
    if any(each.corrections for each in settings):
        sentences.append("Manual corrections were applied.")
    total, cut = sum(count.objects for count in counts), sum(count.at_border for count in counts)
    sentences += [
        f"This gave {counted(total, 'object')}, including {cut:,} in contact with a face of the stack.",
        "Intensities were measured on the raw values of every channel.",
    ]
    return " ".join(sentences)


def diameter_text(outcome: Outcome) -> str:
    """The typical diameter that was used in a scene's first stack."""
    look, origin = outcome.counts[0].appearance, "given" if outcome.settings.diameter else "estimated"
    if look.diameter_um:
        return f"{length_text(look.diameter_um)} µm ({origin})"
    return f"{length_text(look.width_vox)} pixels ({origin})" if look.width_vox else "none"


def _joined(words: Iterable[str]) -> str:
    *first, last = dict.fromkeys(words)
    if len(first) > 3:
        return f"{', '.join(first[:3])} or one of {len(first) - 2} others"
    return f"{', '.join(first)} or {last}" if first else last
