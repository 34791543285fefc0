# Each target does its own set-up. See docs/contributing.md.
export PATH := $(CURDIR)/.tools/node_modules/.bin:$(PATH):$(HOME)/.cargo/bin
export SETDRESS_BIN := $(or $(CARGO_TARGET_DIR),$(CURDIR)/target)/debug/setdress
PYTHON := $(CURDIR)/.venv/bin/python
# Blender's module exists only for Python 3.11 on some systems. Without it, its tests are skipped aloud.
HAS_BPY := $(PYTHON) -c 'import importlib.util as it; exit(not it.find_spec("bpy"))'
export SETDRESS_BPY := $(PYTHON)
# With no desktop, Mesa's device-selection layer prints an error for every adapter that a test opens.
export NODEVICE_SELECT ?= 1

.PHONY: demo test lint corpus setup-run setup-test

demo: setup-run
	cargo run --locked --release -- demo $(DEMO)

test: setup-test
	cargo test --locked --workspace --no-fail-fast
	npm test --prefix client/web
	@if $(HAS_BPY); then set -ex; \
		cargo test --locked --workspace --tests -- --ignored blender --skip corpus; \
		$(PYTHON) -m pytest -q client/blender -m 'not corpus'; \
	else echo "Skipped the Blender tests: bpy needs Python 3.11"; fi

# SETDRESS_CORPUS names a folder of real levels.
corpus: setup-test
	cargo test --locked --workspace --tests --no-fail-fast -- --ignored corpus
	$(PYTHON) -m pytest -q client/blender -m corpus

# The browser's API types are generated from the binary that the tests use, so that is built too.
lint: setup-test
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	cargo test --locked --workspace --no-run
	npm run lint --prefix client/web
	npm run check --prefix client/web
	tests/js/node_modules/.bin/eslint --config tests/js/eslint.config.js tests benches examples
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy

setup-run setup-test:
	@scripts/setup $(@:setup-%=%)
