"""Running a program in a new process, to show what a restart keeps."""

import subprocess
import sys

from ...errors import HelpersError
from ..models.mismatch import NO_RECORDING, NoRecordingError


def run_program(program: str) -> str:
    """Run Python source in a new process, and return what it printed. If it fails, raise its whole error here."""
    command = [sys.executable, "-X", "utf8", "-c", program]
    finished = subprocess.run(command, capture_output=True, encoding="utf-8")
    if finished.returncode == 0:
        return finished.stdout
    _, found, explanation = finished.stderr.rpartition(NO_RECORDING)
    if found:
        raise NoRecordingError(found + explanation.rstrip())
    raise HelpersError(f"The program ended with exit code {finished.returncode}.\n{finished.stderr}")
