PYTHON ?= python3
BIN := .venv/bin

.PHONY: reproduce test lint lab

reproduce: .venv/installed
	$(BIN)/cropcap reproduce

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: .venv/installed
	$(BIN)/cropcap lab

# PINS names exact versions, such as PINS="torch==2.14.1 torchvision==0.29.1".
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install $(PINS) -e '.[dev]'
	touch $@
