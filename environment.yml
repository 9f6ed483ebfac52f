# pyproject.toml owns the dependencies. Run from the repository: conda env create -f environment.yml
name: cropcap
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pip:
      - -e .[dev]
