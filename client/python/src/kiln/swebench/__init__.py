"""Runs SWE-bench predictions on kiln: `python -m kiln.swebench --help`. See docs/harnesses.md."""
