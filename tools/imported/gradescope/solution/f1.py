"""Read lines of "truth,prediction", each 0 or 1, and print the F1 score with three decimals."""

import sys


def main():
    pairs = [line.strip().split(",") for line in sys.stdin]
    hits = sum(pair == ["1", "1"] for pair in pairs)
    errors = sum(truth != guess for truth, guess in pairs)
    print(f"{2 * hits / (2 * hits + errors):.3f}")


if __name__ == "__main__":
    main()
