"""`python -m starverify`."""

from starverify.cli import main

if __name__ == "__main__":
    main()
