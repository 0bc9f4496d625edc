"""`python -m graphcore`."""

from graphcore.cli import main

if __name__ == "__main__":
    main()
