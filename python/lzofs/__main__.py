"""The `lzofs` command."""

import signal
import sys

from lzofs import _native


def main() -> int:
    # Python's own handler would not run until the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command(sys.argv)


if __name__ == "__main__":
    sys.argv[0] = "lzofs"
    sys.exit(main())
