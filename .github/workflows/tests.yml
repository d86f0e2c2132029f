name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - name: Keep the small models between runs
        uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface/hub
          key: models-${{ runner.os }}-${{ hashFiles('helpers/settings.py', 'helpers/retrieval/rerank.py') }}
      - name: Build the environment, as a student would
        run: python course.py setup
      - name: Run the tests and the lessons
        if: runner.os != 'Linux'
        run: python course.py test
      - name: Install micromamba, which installs PostgreSQL
        if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
      - name: Lint, check types, and run the tests and the lessons
        if: runner.os == 'Linux'
        env:
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu # the usual build brings several GB of CUDA
        run: .ci/run
