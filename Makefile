PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

.PHONY: demo test lint bench accuracy mutate docs

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[test,lint]' $(PINS)
	touch $@

demo: $(READY)
	$(BIN)/tidl-logparse summary sample_logs/8bit
	$(BIN)/tidl-logparse diagnose sample_logs/failed.log
	$(BIN)/tidl-logparse diff sample_logs/8bit sample_logs/mixed
	$(BIN)/tidl-logparse precision sample_logs/classifier --frames sample_logs/classifier/frames.npy --suggest
	mkdir -p build
	$(BIN)/tidl-logparse report sample_logs/mixed --baseline sample_logs/8bit -o build/report.html

test: $(READY)
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Without cached bytecode, each start would mostly time the compiling of pandas and matplotlib.
bench: $(READY)
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m benchmarks.speed
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m benchmarks.accuracy_speed

accuracy: $(READY)
	$(BIN)/python -m benchmarks.accuracy
	$(BIN)/python -m benchmarks.rough_time

mutate: $(READY)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[mutate]'
	$(BIN)/python -m benchmarks.mutation $(ONLY)

docs: $(READY)
	$(BIN)/python -m tests.support.samples
	$(BIN)/python -m docs.generate
	$(BIN)/python -m docs.screenshot
	$(BIN)/jupyter-execute --inplace notebooks/*.ipynb
