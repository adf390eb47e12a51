"""What was typed at a terminal while the program was busy."""

import os
import select
import sys


def typed_ahead() -> list[str]:
    """Takes the whole lines that wait to be read. Half a line is discarded, or it would begin the next.

    A pipe gives none: its lines are a script, written as answers to what will be asked.
    """
    if not sys.stdin.isatty():
        return []
    typed = ""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            typed += msvcrt.getwch().replace("\r", "\n")
    else:
        import termios

        terminal = sys.stdin.fileno()
        while select.select([terminal], [], [], 0)[0] and (line := os.read(terminal, 4096)):
            typed += line.decode(sys.stdin.encoding, "replace")
        termios.tcflush(terminal, termios.TCIFLUSH)
    return [line for line in typed.split("\n")[:-1] if line.strip()]
