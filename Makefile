# Every target sets up its own virtual environment, from Python 3.11 or later.
PYTHON ?= python3
DATA ?= ../shared/data
GIOTTO := giotto-tda==0.6.2

.PHONY: demo test test-slow test-newest lint benchmark claims networks archives targets trust gpu saved-models tutorials api

demo: .venv/ready
	@mkdir -p output
	@.venv/bin/python tutorials/digits.py output 2>output/demo.log || { cat output/demo.log; exit 1; }

test: .venv/ready
	.venv/bin/python -m pytest -n 2 $(ARGS)

test-slow: .venv/ready
	.venv/bin/python -m pytest -m slow $(ARGS)

test-newest: .venv-newest/ready
	.venv-newest/bin/python -m pytest -n 2 $(ARGS)

lint: .venv-newest/ready
	.venv-newest/bin/ruff check .
	.venv-newest/bin/ruff format --check .
	.venv-newest/bin/mypy
	.venv-newest/bin/lint-imports

benchmark: .venv-newest/peers .venv/ready
	for name in features masked memory layers relational precision; do \
		.venv-newest/bin/python -m benchmarks.$$name || exit 1; done
	.venv/bin/python -m pip install -q kmapper
	.venv/bin/python -m benchmarks.mapper
	if [ -d "$(DATA)" ]; then .venv-newest/bin/python -m benchmarks.estimators "$(DATA)"; fi

claims: .venv-newest/ready
	for claim in learning_speed generalisation planted_column stations second_instrument; do \
		.venv-newest/bin/python -m benchmarks.claims.$$claim "$(DATA)" || exit 1; done
	.venv-newest/bin/python -m benchmarks.claims.locality

networks: .venv-newest/ready
	.venv-newest/bin/python -m benchmarks.networks "$(DATA)" $(ARGS)

trust: .venv-newest/ready
	.venv-newest/bin/python -m pip install -q -c .ci/newest.txt mapie
	.venv-newest/bin/python -m benchmarks.trust.flags "$(DATA)"
	.venv-newest/bin/python -m benchmarks.trust.coverage "$(DATA)" --mapie $(ARGS)
	.venv-newest/bin/python -m benchmarks.trust.server

archives: .venv-newest/ready
	.venv-newest/bin/python -m benchmarks.archives "$(DATA)" $(ARGS)

targets: .venv-newest/ready
	.venv-newest/bin/python -m pip install -q -c .ci/newest.txt aeon
	.venv-newest/bin/python -m benchmarks.targets "$(DATA)" $(ARGS)

gpu: export KERAS_BACKEND = jax
gpu: export JAX_PLATFORMS = cuda
gpu: export XLA_PYTHON_CLIENT_PREALLOCATE = false
gpu: .venv-gpu/ready
	JAX_DEFAULT_MATMUL_PRECISION=highest .venv-gpu/bin/python -m pytest -m "" tests/layers
	.venv-gpu/bin/python -m benchmarks.masked $(ARGS)
	.venv-gpu/bin/python -m benchmarks.layers
	.venv-gpu/bin/python -m benchmarks.precision

saved-models: .venv/ready
	.venv/bin/python saved_models/rebuild.py

tutorials: .venv/ready
	mkdir -p output
	cd output && for script in ../tutorials/*.py; do ../.venv/bin/python $$script || exit 1; done
	cp output/*.png tutorials/pictures

api: .venv/ready
	.venv/bin/python docs/build_api.py

# giotto-tda's Mapper is pure Python, so its x86 wheel serves on any machine and any NumPy.
define install_bare_giotto
$(1)/bin/python -m pip install -q --no-deps --upgrade --only-binary :all: \
	--platform manylinux2014_x86_64 --python-version 3.11 \
	--target "$$($(1)/bin/python -c 'import site; print(site.getsitepackages()[0])')" $(GIOTTO)
endef

export PIP_DISABLE_PIP_VERSION_CHECK = 1

.venv/ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "$(PYTHON) is older than 3.11. Name a newer one: make PYTHON=python3.12"; exit 1; }
	@echo "Installing into .venv; this takes a few minutes, once."
	@$(PYTHON) -m venv --clear .venv
	@if .venv/bin/python -m pip install -q --dry-run --no-deps $(GIOTTO) >/dev/null 2>&1; \
	then .venv/bin/python -m pip install -q -e ".[mapper,test]"; \
	else .venv/bin/python -m pip install -q -e ".[mapper-imports,test]" && \
		$(call install_bare_giotto,.venv); fi
	@touch $@

.venv-newest/ready: pyproject.toml .ci/newest.txt
	$(PYTHON) -m venv --clear .venv-newest
	.venv-newest/bin/python -m pip install -q -c .ci/newest.txt -e ".[mapper-imports,test,lint,runtimes]" jax
	$(call install_bare_giotto,.venv-newest)
	touch $@

.venv-newest/peers: .venv-newest/ready
	.venv-newest/bin/python -m pip install -q -c .ci/newest.txt aeon psutil tf-keras torch torch-geometric
	touch $@

.venv-gpu/ready: pyproject.toml
	$(PYTHON) -m venv --clear .venv-gpu
	.venv-gpu/bin/python -m pip install -q -e ".[test]" "jax[cuda12]"
	touch $@
