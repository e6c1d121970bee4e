"""Copy cases from stdin to stdout with their times multiplied, for a slow host.

A case is a line of {"job": JOB, "want": {...}}. The factor applies to the job's
time limits and to any bound that "want" puts on a field in milliseconds.
"""

import json
import sys

DEFAULT_WALL_SECONDS = 30

factor = int(sys.argv[1])
for line in sys.stdin:
    case = json.loads(line)
    limits = case["job"].setdefault("limits", {})
    limits.setdefault("wall_seconds", DEFAULT_WALL_SECONDS)
    for fields, mark in (limits, "_seconds"), (case["want"], "_ms"):
        for name in fields:
            if mark in name:
                fields[name] *= factor
    print(json.dumps(case))
