"""Read lines of "truth,prediction", each 0 or 1, and print the F1 score with three decimals."""


def main():
    pass


if __name__ == "__main__":
    main()
