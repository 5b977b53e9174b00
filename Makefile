PYTHON ?= python3
BIN := .venv/bin
# Extras to install: `make setup EXTRAS=dev,vllm` on a GPU machine.
EXTRAS ?= dev
READY := .venv/ready-$(EXTRAS)

.PHONY: setup demo lint pytest test test-vllm test-hosts gpu-check

setup: $(READY)

$(READY): setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch $@

demo: setup
	$(BIN)/python -m sweeper -m reward=beta,acoer beta=0,0.01,0.05,0.1 seed=42,43

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint pytest

pytest: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 3 --dist loadfile --no-loadscope-reorder

test-vllm:
	PYTHON=$(PYTHON) tests/vllm_cpu.sh

test-hosts: setup
	OMP_NUM_THREADS=1 slurm/hosts $(BIN)/pytest --quiet tests/sweeper/test_slurm_nodes.py

# The first check fails where the tests would only skip. Each command has the GPU to itself.
gpu-check:
	$(MAKE) setup EXTRAS=dev,vllm
	$(BIN)/python -c 'from sweeper.launch.cuda import cuda_problem; raise SystemExit(cuda_problem())'
	$(BIN)/pytest --quiet tests/evaluation/test_gpu.py
	$(BIN)/pytest --quiet tests/sweeper/test_vllm.py
	SWEEPER_TEST_DEVICE=gpu $(BIN)/pytest --quiet tests/training/test_full_weights.py
# In float32, vLLM's attention is a Triton kernel, whose default precision would change the samples.
	TRITON_F32_DEFAULT=ieee SWEEPER_TEST_DEVICE=gpu SWEEPER_TEST_BACKEND=vllm $(BIN)/pytest --quiet tests/training/test_full_weights.py
	$(BIN)/python benchmarks/gpu_check.py
	$(BIN)/python benchmarks/nodes_check.py
