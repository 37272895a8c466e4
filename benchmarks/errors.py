"""Sort each error of the default nucleus method by its cause, untaught or after a scripted lesson.

    python benchmarks/errors.py --simulated 20 --actions 50     # fresh simulated microscopes
    python benchmarks/errors.py --data FOLDER --actions 50      # FOLDER/SET/image_*.tif with labels_*.tif

A lesson is taught on half of a set and scored on the other half, both ways round. An error is a true nucleus
or a found object with no partner at IoU 0.5, so one bad outline is two errors.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

import cytoteach as ct
from cytoteach.nuclei.model import built_in
from cytoteach.nuclei.teaching.bench import Bench
from cytoteach.objects import Body
from cytoteach.simulate.nuclei import random_stack
from cytoteach.simulate.teacher import Teacher

CAUSES = ("no candidate", "wrong choice", "wrong extent", "split", "merge", "false object", "wrong diameter")
Case = tuple[ct.Stack, Teacher]


def taught(cases: list[Case], actions: int, rng: np.random.Generator) -> ct.NucleusLesson:
    """Every fifth action points at a missed nucleus, if there is one."""
    lesson = ct.NucleusLesson([stack for stack, _ in cases])
    for action in range(1, actions + 1):
        if action % 5 == 0:
            index = int(rng.integers(len(cases)))
            stack, teacher = cases[index]
            if len(missed := teacher.missed(ct.Result(stack, lesson.found(index), None).labels)):
                lesson.point_at(index, rng.choice(missed))
                continue
        if not (question := lesson.ask()):
            break
        lesson.answer(question, cases[question.stack_index][1].verdict(question.box, question.mask))
    return lesson


def proposed(bench: Bench, model, teacher: Teacher) -> np.ndarray:
    """For each true id: does some candidate match it?"""
    matched = np.zeros(len(teacher.sizes), bool)
    for pool in bench.pools():
        for outline in filter(None, pool.outlines(np.arange(len(pool.features)), model.extent).masks()):
            matched |= teacher.ious(*outline) > 0.5
    return matched


def off_scale(bench: Bench, teacher: Teacher) -> bool:
    """Is the estimated width off by half or more?"""
    planes = np.array([np.bincount(plane.ravel(), minlength=len(teacher.sizes)) for plane in teacher.truth])
    width = 2 * np.sqrt(np.median(planes.max(0)[teacher.whole]) / np.pi)
    return not bench.survey or not 1 / 1.5 < bench.survey.size_vox[2] / width < 1.5


def causes(bodies: list[Body], teacher: Teacher, has_candidate: np.ndarray) -> Counter:
    shared = np.array([teacher.shared(body.box, body.mask) for body in bodies]).reshape(
        -1, len(teacher.sizes)
    )
    sizes = np.array([np.count_nonzero(body.mask) for body in bodies])[:, None]
    on_fragments = 2 * shared[:, ~teacher.whole].sum(1) >= sizes[:, 0]
    shared, true_sizes = shared[:, teacher.whole], teacher.sizes[teacher.whole]
    matched = 3 * shared > sizes + true_sizes
    covers, lies_in = shared >= 0.4 * true_sizes, shared >= 0.4 * sizes
    merges, splits = covers.sum(1) > 1, lies_in.sum(0) > 1
    counts = Counter(found=int(matched.sum()))
    for nucleus in np.flatnonzero(~matched.any(0)):
        if (covers[:, nucleus] & merges).any():
            counts["merge"] += 1
        elif splits[nucleus]:
            counts["split"] += 1
        elif (covers | lies_in)[:, nucleus].any():
            counts["wrong extent"] += 1
        else:
            counts["wrong choice" if has_candidate[teacher.whole][nucleus] else "no candidate"] += 1
    for body in np.flatnonzero(~matched.any(1) & ~on_fragments):
        if merges[body]:
            counts["merge"] += 1
        elif (lies_in[body] & splits).any():
            counts["split"] += 1
        else:
            counts["wrong extent" if (covers | lies_in)[body].any() else "false object"] += 1
    return counts


def errors(case: Case, model) -> Counter:
    stack, teacher = case
    bench = Bench(stack, model.network, model.diameter)
    bodies = [body for pool in bench.pools() for body in model.bodies_in(stack, pool)]
    counts = causes(bodies, teacher, proposed(bench, model, teacher))
    if off_scale(bench, teacher):
        return Counter({"found": counts["found"], "wrong diameter": counts.total() - counts["found"]})
    return counts


def f1(counts: Counter) -> float:
    return 2 * counts["found"] / max(counts["found"] + counts.total(), 1)


def sets(args: argparse.Namespace) -> Iterator[tuple[str, list[Case]]]:
    for number in range(args.simulated):
        views = [random_stack((args.seed, 2, number), view=view) for view in range(4)]
        if all(truth.any() for _, truth in views):
            yield f"simulated {number}", [(stack, Teacher(truth)) for stack, truth in views]
    for folder in sorted(args.data.iterdir()) if args.data else []:
        pairs = [
            (path.with_name(path.name.replace("labels_", "image_")), path)
            for path in sorted(folder.glob("labels_*.tif"))
        ]
        if len(pairs) > 1:
            yield (
                folder.name,
                [(ct.open_stack(image), Teacher(tifffile.imread(truth))) for image, truth in pairs],
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--simulated", type=int, default=0, help="how many simulated microscopes")
    parser.add_argument("--actions", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if not args.data and not args.simulated:
        parser.error("give --data or --simulated")
    print(f"{'':18}    F1 guess", *CAUSES, sep="  ")
    scores, misses, total = [], [], Counter()
    for name, cases in sets(args):
        counts, guesses, rng = Counter(), [], np.random.default_rng(args.seed)
        for teaching, scored in ((cases[::2], cases[1::2]), (cases[1::2], cases[::2])):
            lesson = taught(teaching, args.actions, rng) if args.actions else None
            guesses += [guess] if lesson and (guess := lesson.quality().f1) else []
            counts += sum(
                (errors(case, lesson.model if lesson else built_in()) for case in scored), Counter()
            )
        scores.append(f1(counts))
        misses += [np.mean(guesses) - scores[-1]] if guesses else []
        total += counts
        guess = f"{np.mean(guesses):5.2f}" if guesses else " " * 5
        print(
            f"{name:18} {scores[-1]:.3f} {guess}",
            *(f"{counts[each]:{len(each)}}" for each in CAUSES),
            sep="  ",
            flush=True,
        )
    print(
        f"{'mean, sum':18} {np.mean(scores):.3f}      ",
        *(f"{total[each]:{len(each)}}" for each in CAUSES),
        sep="  ",
    )
    if misses:
        print(f"The guess is off by {np.mean(np.abs(misses)):.3f}, with a bias of {np.mean(misses):+.3f}.")


if __name__ == "__main__":
    main()
