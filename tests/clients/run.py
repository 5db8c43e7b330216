#!/usr/bin/env python3
"""Test a hookrules binary under the real clients, each against its mock model.

    run.py PATH/TO/hookrules [unittest arguments, such as -k FirstUse]

Needs Linux, `unshare`, `ip`, `tmux` and `npm`. No account is used, and no agent that is already on the machine.
"""

import os
import sys
import unittest
from pathlib import Path

if __name__ == "__main__":
    os.environ["HOOKRULES_BINARY"] = str(Path(sys.argv[1]).resolve())
    unittest.main(module=None, argv=["run.py", "discover", "-v", "-s", str(Path(__file__).parent), *sys.argv[2:]])
