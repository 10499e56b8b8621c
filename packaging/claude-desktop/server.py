"""The bundle's entry point: `codekeeper stdio`, with this script's arguments."""

import sys

from codekeeper.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "stdio")
    main()
