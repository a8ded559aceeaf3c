PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS ?= seek seek_command peaks classical plan mdp choose replay track automata studies server \
	client dashboard startup

.PHONY: demo test quality docs bench lock

# Status 3 of `seek` is an answer too: on a busy machine it needs more tries.
demo: .venv/installed
	@mkdir -p build
	$(BIN)/dialin seek --low 1000 --high 5000000 --integer --log --target 50ms --tolerance 10% \
		--name iterations --report build/seek.html -- $(BIN)/python examples/pbkdf2.py {} || test $$? = 3
	@echo
	$(BIN)/dialin replay examples/footfall.csv --seed 1 --report build/replay.html
	@echo
	$(BIN)/dialin plan --report build/plan.html
	@echo
	@echo "The reports are build/seek.html, build/replay.html and build/plan.html."

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy & $(BIN)/pytest -n 2 --dist loadfile; failed=$$?; wait $$! && exit $$failed

# For example: make quality ARGS="limits --salt 7 --without slow_runs"
quality: .venv/installed
	$(BIN)/python -m quality $(ARGS)

docs: .venv/installed
	$(BIN)/mkdocs build --strict

bench: .venv-bench/installed
	@short=0; for name in $(BENCHMARKS); do \
		printf '\n## %s\n\n| What | Measured | Bar |\n|---|---|---|\n' $$name; \
		PATH="$(CURDIR)/.venv-bench/bin:$$PATH" python benchmarks/$$name.py || short=1; \
	done; exit $$short

.venv/installed: requirements/dev.txt pyproject.toml
.venv-bench/installed: requirements/bench.txt pyproject.toml
.venv/installed .venv-bench/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-deps --no-compile -r $(filter %.txt,$^) -e .
	$(@D)/bin/python -m compileall -qq -j 0 $(@D)/lib || true  # pip would use one core.
	@touch $@

# Needs uv.
LOCK := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
	pyproject.toml --all-extras
lock:
	$(LOCK) --group dev -o requirements/dev.txt
	$(LOCK) --group bench -c requirements/dev.txt -o requirements/bench.txt
