"""Runs the check that is named on the command line, and prints its outcome."""

import sys
import traceback

from anfora.doctor.checks import run

if __name__ == "__main__":
    try:
        print(run(sys.argv[1]))
    except Exception as error:
        cause = traceback.format_exception_only(error)  # First, beside the check's name.
        sys.exit("".join(cause + traceback.format_tb(error.__traceback__)))
