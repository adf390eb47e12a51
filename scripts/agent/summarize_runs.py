"""Tabulate and check recorded conversations. See docs/chat.md."""

import sys

from bias_agent.recording.summary import main

if __name__ == "__main__":
    sys.exit(main())
