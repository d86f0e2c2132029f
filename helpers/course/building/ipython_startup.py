"""Lets a `%%build` cell of the course Memory-Aware Agents be the first that a kernel runs.

Installing the package puts this file in the environment's etc/ipython/startup/, where IPython runs it.
"""

from IPython import get_ipython

get_ipython().magics_manager.register_lazy("build", "helpers.course.building.magic")
