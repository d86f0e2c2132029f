# `python course.py` gives this to conda on a computer that has no suitable Python, and then installs the packages with pip.
# To do that by hand: conda env create, activate it, and run pip install --editable ".[course]"
name: memory-aware-agents
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
