# Each target installs the Debian or Ubuntu packages that it lacks.

TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
LZOFS := $(TARGET_DIR)/release/lzofs

PREFIX ?= /usr/local
STRESS_SECONDS ?= 600
STRESS_PROFILE ?= release
FUZZ_SECONDS ?= 600

.PHONY: build demo test conformance stress fuzz bench test-engines test-arm lint
.PHONY: install uninstall deb wheel test-install

build:
	@scripts/need build-essential fuse3
	cargo build --locked --release

demo: build
	@scripts/need lzop
	@scripts/need-fuse
	cargo build --locked --release --example benchmark_csv
	@scripts/demo $(LZOFS) $(TARGET_DIR)/release/examples/benchmark_csv

test:
	@scripts/need build-essential fuse3 lzop acl rsync mount util-linux strace systemd
	@scripts/need-fuse
	scripts/with-servers cargo test --locked --no-fail-fast --config 'target."cfg(unix)".runner=["$(CURDIR)/scripts/run-test"]'
	scripts/with-engines scripts/with-servers --only-s3 pytest python/tests

conformance:
	@test -d "$(CORPUS)" || { echo "Usage: make conformance CORPUS=DIR" >&2; exit 2; }
	@scripts/need build-essential fuse3
	@scripts/need-fuse
	LZOFS_CORPUS="$(abspath $(CORPUS))" cargo test --locked --test conformance

stress:
	@scripts/need build-essential fuse3 lzop
	@scripts/need-fuse
	LZOFS_STRESS_SECONDS=$(STRESS_SECONDS) cargo test --locked --profile $(STRESS_PROFILE) --test stress -- --nocapture

fuzz:
	@scripts/fuzz $(FUZZ_SECONDS)

# ONLY=decode,mount picks groups; docs/performance.md lists them.
bench:
	@scripts/need build-essential fuse3 lzop liblzo2-dev curl
	@scripts/need-fuse
	cargo bench --locked --features internals --bench suite -- $(ONLY)

test-engines:
	@scripts/test-engines

wheel:
	@scripts/build-wheel

test-arm:
	@scripts/test-arm

# Under sudo this takes what `make` built: root seldom has cargo, and must not own the build.
install: $(if $(SUDO_USER),,$(if $(shell command -v cargo),build))
	@DESTDIR="$(DESTDIR)" scripts/install add "$(PREFIX)" "$(LZOFS)"

uninstall:
	@DESTDIR="$(DESTDIR)" scripts/install remove "$(PREFIX)"

deb: build
	@cargo deb --version >/dev/null 2>&1 || cargo install --locked cargo-deb
	rm -rf "$(TARGET_DIR)/release/generated" "$(TARGET_DIR)/debian"
	"$(LZOFS)" generate "$(TARGET_DIR)/release/generated"
	gzip -9n "$(TARGET_DIR)"/release/generated/man/*.1
	cargo deb --locked --no-build

test-install: deb wheel
	@scripts/need git lzop systemd
	@scripts/need-fuse
	@scripts/test-install "$(TARGET_DIR)"

lint:
	@scripts/need build-essential shellcheck
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --all-features --test conformance -- -D warnings
	cargo clippy --locked -- -D warnings
	cargo clippy --locked --no-default-features -- -D warnings
	cargo clippy --locked --no-default-features --features cli -- -D warnings
	shellcheck .ci/run scripts/*
