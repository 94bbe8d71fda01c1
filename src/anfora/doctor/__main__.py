"""Runs the check that is named on the command line, and prints its outcome."""

import sys
import traceback

from anfora.doctor.checks import run

if __name__ == "__main__":
    try:
        print(run(sys.argv[1]))
    except Exception as error:
        sys.exit(
            "".join(
                [*traceback.format_exception_only(error), *traceback.format_tb(error.__traceback__)]
            )
        )
