"""Talk to the agent, or play a scenario, and keep a record. See docs/chat.md."""

import sys

from bias_agent.recording.live import main

if __name__ == "__main__":
    sys.exit(main())
