"""Counts the rows of `table --json` as they come, and passes its own arguments to that command.

The benchmarks must not hold the text themselves, since a process inherits the peak memory of the one that starts it.
"""

import subprocess
import sys

command = [sys.executable, "-m", "perfectplay", "table", *sys.argv[1:], "--json"]
with subprocess.Popen(command, stdout=subprocess.PIPE) as table:
    print(sum(b'"state":' in line for line in table.stdout))
sys.exit(table.returncode)
