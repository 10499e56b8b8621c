"""This module lets `python -m codekeeper` run the command."""

from codekeeper.cli import main

if __name__ == "__main__":
    main()
