"""`python -m cytoteach` is the command line."""

from cytoteach.cli import main

if __name__ == "__main__":
    main()
