"""on_terminal.py ROWS COMMAND...: runs the command on a terminal of that height, and prints what it wrote."""

import os
import pty
import sys
import termios

child, terminal = pty.fork()
if child == 0:
    termios.tcsetwinsize(1, (int(sys.argv[1]), 120))
    os.execv(sys.argv[2], sys.argv[2:])
try:
    while piece := os.read(terminal, 65536):
        sys.stdout.buffer.write(piece)
except OSError:  # How Linux tells that the other side has closed.
    pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
