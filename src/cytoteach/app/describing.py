"""A lesson and its objects as plain data for the page."""

from typing import Any

import numpy as np

from cytoteach.app.actions import can_undo
from cytoteach.app.close_ups import close_up
from cytoteach.app.course import Course
from cytoteach.app.overlays import Overlay, middle
from cytoteach.corrections import Correction
from cytoteach.nuclei.answers import Answer, Pointer
from cytoteach.objects import Body

MOST_DOUBTFUL = 48
MOST_POINTS = 400_000


def described(course: Course) -> dict[str, Any]:
    """For nuclei, this also puts the next question on show if there is none."""
    lesson, suited = course.lesson, course.suited
    return {
        "kind": course.kind,
        "method": lesson.method,
        "channel": lesson.stacks[0].channel,
        "seed_channel": course.notes.seed_channel,
        "covered": suited,
        "unsuited": course.unsuited,
        "left_behind": len(course.covered) - len(suited),
        "folder": course.notes.folder,
        "taught": [view[:2] for view in course.taught_views],
        "can_undo": can_undo(course),
        "can_redo": bool(lesson.undone),
        "corrections": _corrections(course),
        "marks": len(course.notes.marks),
        "nuclei": _nuclei(course) if course.kind == "nuclei" else None,
        "cells": _cells(course) if course.kind == "cells" else None,
    }


def objects(overlay: Overlay) -> dict[str, Any]:
    """How many there are, the most doubtful, and the z step that makes them round."""
    scores = np.nan_to_num([body.score for body in overlay.bodies], nan=0.5)
    doubtful = [index for index in np.argsort(scores, kind="stable")[:MOST_DOUBTFUL] if scores[index] < 1]
    sides = overlay.boxes[:, 1] - overlay.boxes[:, 0]
    return {
        "key": overlay.key,
        "count": len(overlay.bodies),
        "z_step": float(np.median(sides[:, 2] / sides[:, 0])) if len(sides) else None,
        "doubtful": [_summary(overlay.bodies[index], float(scores[index])) for index in doubtful],
    }


def edge_points(course: Course) -> bytes:
    """Four floats for each edge of the sample: z, y, x and its cluster."""
    clusters = course.cells.clusters
    step = sum(len(cluster.points) for cluster in clusters) // MOST_POINTS + 1
    rows = [np.insert(cluster.points[::step], 3, number, axis=1) for number, cluster in enumerate(clusters)]
    return np.concatenate(rows or [np.empty(0)]).astype("<f4").tobytes()


def _corrections(course: Course) -> int:
    """How many of the user's actions did nothing but correct. One may be many entries of the log."""
    actions: list[bool] = []
    for at, entry in enumerate(course.lesson.actions):
        so_far = actions.pop() if actions and at in course.notes.joined else True
        actions.append(so_far and isinstance(entry, Correction))
    return sum(actions)


def _summary(body: Body, score: float) -> dict[str, Any]:
    key = f"{hash((repr(body.box), np.count_nonzero(body.mask))):x}"
    return {"label": body.label, "voxel": middle(body), "score": score, "key": key}


def _nuclei(course: Course) -> dict[str, Any]:
    lesson, click = course.nuclei, course.click
    if not click:
        course.question = course.question or lesson.ask()
    shown = None
    if question := course.question:
        index, body = question.stack_index, Body(1, question.box, question.mask)
        shown = {
            "view": course.taught_views[index][:2],
            "pictures": close_up(lesson.stacks[index], body, lesson.usual_size(index), strip=True),
            "reasons": lesson.explain(question) if click and click.finds == "rejected" else [],
        }
    quality = lesson.quality()
    answers = (
        isinstance(each, Pointer) or (isinstance(each, Answer) and each.verdict) for each in lesson.taught
    )
    return {
        "answers": sum(map(bool, answers)),
        "f1": quality.f1,
        "levelled_off": quality.levelled_off,
        "question": shown,
        "click": click and {"voxel": click.voxel, "finds": click.finds},
    }


def _cells(course: Course) -> dict[str, Any]:
    lesson = course.cells
    assert lesson.sample
    chosen, seeds = lesson.chosen, lesson.seeds
    clusters = [
        {
            "profile": cluster.profile.tolist(),
            "points": len(cluster.points),
            "suggested": cluster.suggested,
            "chosen": cluster in chosen,
        }
        for cluster in lesson.clusters
    ]
    return {
        "view": course.catalogue.view_of(lesson.sample)[:2],
        "key": f"{hash((lesson.sample.fingerprint, seeds.tobytes())):x}",
        "clusters": clusters,
        "seeds": seeds.tolist(),
    }
