# `python course.py` builds this for you. Python packages and their versions are listed in pyproject.toml.
name: memory-aware-agents
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pytorch-cpu=2.13.* # for Linux, where pip's build brings several GB of CUDA. Elsewhere, delete this line.
  - pip:
      - --editable .[course,test]
