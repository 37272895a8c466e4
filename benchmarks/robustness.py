"""Do real stacks keep their nuclei when their brightness, background or calibration is changed?

    python benchmarks/robustness.py STACK...

For each change it prints the F1 at IoU 0.5 against the plain stack's result, and after "+" the number of
objects that lie wholly in added background.
"""

import argparse
from pathlib import Path

import numpy as np

import cytoteach as ct
from cytoteach.simulate.brightness import Changes


def agreement(plain: np.ndarray, labels: np.ndarray) -> float:
    shared = np.zeros((plain.max() + 1, labels.max() + 1))
    either = (plain > 0) | (labels > 0)
    np.add.at(shared, (plain[either], labels[either]), 1)
    one, other = shared.sum(1)[1:], shared.sum(0)[1:]
    matched = 3 * shared[1:, 1:] > one[:, None] + other
    return 2 * matched.sum() / max(np.count_nonzero(one) + np.count_nonzero(other), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("stacks", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", choices=Changes.NAMES, default=Changes.NAMES)
    args = parser.parse_args()
    print(" " * 26, *(f"{name[:8]:8}" for name in args.only))
    scores = []
    for path in args.stacks:
        stack = ct.open_stack(path, channel=0)
        plain = ct.segment(stack).labels
        changes, cells = Changes(stack, plain), []
        for name in args.only:
            changed = getattr(changes, name)()
            result = ct.segment(changed.stack)
            labels = changed.restore(result.labels)
            strays = len(result.bodies) - np.count_nonzero(np.bincount(labels.ravel())[1:])
            scores.append(agreement(plain, labels))
            cells.append(f"{scores[-1]:.2f}" + (f"+{strays}" if strays else ""))
        print(
            f"{path.parent.name[:10] + '/' + path.stem[:10]:21} {plain.max():4}",
            *(f"{cell:8}" for cell in cells),
            flush=True,
        )
    kept = np.mean(np.array(scores) >= 0.9)
    print(f"mean {np.mean(scores):.3f}, lowest {min(scores):.2f}, {kept:.0%} at 0.9 or more")


if __name__ == "__main__":
    main()
