"""What the end-to-end tests and the lab share."""
import os
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PMUD_BUILD", SOURCE / "build/dev")).resolve()
PMUD = BUILD / "pmud"
SYNTHETIC = BUILD / "tests/bench/synthetic"
SANITIZED = BUILD.name in ("sanitize", "threads")
# A sanitizer would add page faults of its own to their loads.
PROGRAMS = (BUILD.with_name("dev") if SANITIZED else BUILD) / "tests/programs"

# Where ./bootstrap unpacks the programs whose packages would start a service.
os.environ["PATH"] = f"{SOURCE}/build/unpacked/usr/bin:{os.environ['PATH']}"


def wait_for(condition, timeout=30, pause=0.02):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s: {condition}"
        time.sleep(pause)
    return value
