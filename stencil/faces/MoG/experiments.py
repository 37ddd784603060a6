"""Run one of the handout's mixture experiments and save its plots in plots/."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from mogEM import q2, q3, q4

EXPERIMENTS = {"mixture": q2, "starts": q3, "errors": q4}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS, help="sections 4.2, 4.3 and 4.4")
    parser.add_argument("--rand-const", type=float, default=1.0, help="randConst of mogEM (default: 1)")
    parser.add_argument("--seed", type=int, default=0, help="another seed finds another local optimum")
    options = parser.parse_args()
    if options.rand_const <= 0:
        parser.error("--rand-const must be positive")
    if not Path("../toronto_face.npz").exists():
        parser.error("../toronto_face.npz is missing: run this from the MoG folder of the student zip")

    np.random.seed(options.seed)
    EXPERIMENTS[options.experiment](options.rand_const)
    Path("plots").mkdir(exist_ok=True)
    for number in plt.get_fignums():
        figure = plt.figure(number)
        path = Path("plots", f"{options.experiment}-{figure.get_label() or number}.png")
        figure.savefig(path)
        print(f"Saved {path}")


if __name__ == "__main__":
    main()
