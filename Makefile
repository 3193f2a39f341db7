# Each target installs the Debian or Ubuntu packages that it lacks.

TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
LZOFS := $(TARGET_DIR)/release/lzofs

STRESS_SECONDS ?= 600
FUZZ_SECONDS ?= 600

.PHONY: build demo test conformance stress fuzz bench test-engines lint

build:
	@scripts/need build-essential fuse3
	cargo build --locked --release

demo: build
	@scripts/need lzop
	@scripts/need-fuse
	cargo build --locked --release --example benchmark_csv
	@scripts/demo $(LZOFS) $(TARGET_DIR)/release/examples/benchmark_csv

test:
	@scripts/need build-essential fuse3 lzop acl rsync
	@scripts/need-fuse
	cargo test --locked --no-fail-fast

conformance:
	@test -d "$(CORPUS)" || { echo "Usage: make conformance CORPUS=DIR" >&2; exit 2; }
	@scripts/need build-essential fuse3
	@scripts/need-fuse
	LZOFS_CORPUS="$(abspath $(CORPUS))" cargo test --locked --test conformance

stress:
	@scripts/need build-essential fuse3 lzop
	@scripts/need-fuse
	LZOFS_STRESS_SECONDS=$(STRESS_SECONDS) cargo test --locked --release --test stress -- --nocapture

fuzz:
	@scripts/fuzz $(FUZZ_SECONDS)

# ONLY=decode,mount picks groups; docs/performance.md lists them.
bench:
	@scripts/need build-essential fuse3 lzop liblzo2-dev
	@scripts/need-fuse
	cargo bench --locked --features internals --bench suite -- $(ONLY)

test-engines: build
	@scripts/need-fuse
	@scripts/test-engines $(LZOFS)

lint:
	@scripts/need build-essential shellcheck
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --all-targets --all-features --test conformance -- -D warnings
	shellcheck .ci/run scripts/*
