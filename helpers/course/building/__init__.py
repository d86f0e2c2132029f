"""The build, in which a student writes `my_agent/`. See docs/contributing.md."""

from .folder import student_folder
from .packages import solution
from .process import run_program
from .scratch import scratch_stores
from .workshop import Workshop, show_source, start_build

__all__ = ["Workshop", "run_program", "scratch_stores", "show_source", "solution", "start_build", "student_folder"]
