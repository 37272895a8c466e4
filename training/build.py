"""Rebuild the built-in model from the simulator alone.

python training/build.py --device cuda --workers 14    # as shipped
python training/build.py --steps 6000 --batch 4 --float32 --stacks 1000    # without a GPU
"""

import argparse
from pathlib import Path

import torch
from export import to_onnx
from fit_network import fit_network
from fit_prior import fit_prior
from threadpoolctl import threadpool_limits

import cytoteach as ct
from cytoteach.nuclei.model import NucleusModel

BUILT_IN = Path(__file__).parents[1] / "src/cytoteach/nuclei/built_in.model.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=8000, help="of the network; 0 keeps the one in OUT")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--float32", action="store_true", help="faster on a CPU that lacks bfloat16")
    parser.add_argument("--threads", type=int, default=1, help="of torch")
    parser.add_argument("--workers", type=int, default=0, help="processes that simulate")
    parser.add_argument("--stacks", type=int, default=2000, help="simulated stacks for the prior")
    parser.add_argument("--rules", type=int, default=300, help="of the prior")
    parser.add_argument("--out", type=Path, default=BUILT_IN)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    with threadpool_limits(1, "blas"):
        if args.steps:
            options = {name: getattr(args, name) for name in ("seed", "steps", "batch", "device", "workers")}
            network = to_onnx(fit_network(**options, bfloat16=not args.float32), args.seed)
        else:
            network = ct.load_model(args.out).network
        prior = fit_prior(network, seed=args.seed, stacks=args.stacks, rules=args.rules, workers=args.workers)
    NucleusModel(network=network, prior=prior).save(args.out)
    print(f"Wrote {args.out}, {args.out.stat().st_size / 1e6:.2f} MB.")


if __name__ == "__main__":
    main()
