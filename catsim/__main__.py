"""`python -m catsim`."""

from catsim.cli import main

main()
