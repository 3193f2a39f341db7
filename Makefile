# Each target installs the Debian or Ubuntu packages that it lacks.

TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
LZOFS := $(TARGET_DIR)/release/lzofs

PREFIX ?= /usr/local
STRESS_SECONDS ?= 600
STRESS_PROFILE ?= release
FUZZ_SECONDS ?= 600

# Many tests mostly wait, so more of them run at once than there are cores.
export RUST_TEST_THREADS ?= $(shell echo $$(($$(nproc) + 2)))

# Cargo picks the features of dependencies by the packages that it builds. Every target that tests
# names the same ones, so that they share one build.
CARGO_TEST := cargo test --locked --no-fail-fast --workspace \
	--exclude lzofs-fuzz --exclude lzofs-python --exclude lzofs-samples --exclude lzofs-test-support \
	--config 'target."cfg(unix)".runner=["$(CURDIR)/scripts/run-test"]'

.PHONY: build demo check test test-rust test-python test-tools conformance stress fuzz bench
.PHONY: test-engines test-arm lint install uninstall deb wheel test-install
.PHONY: jar test-jar test-jar-hadoop2 demo-hive

build:
	@scripts/need build-essential fuse3
	cargo build --locked --release

demo: build
	@scripts/need lzop
	@scripts/need-fuse
	cargo build --locked --release --example benchmark_csv
	@scripts/demo $(LZOFS) $(TARGET_DIR)/release/examples/benchmark_csv

test-tools:
	@scripts/need build-essential fuse3 lzop acl curl rsync mount procps util-linux strace systemd
	@scripts/need-fuse

check: lint test-tools
	$(CARGO_TEST) --lib --test local --test root

test: test-rust test-python test-jar

test-rust: test-tools
	scripts/with-servers $(CARGO_TEST)

test-python:
	scripts/with-engines scripts/with-servers --only-s3 pytest python/tests

jar:
	@scripts/build-jar

test-jar: jar
	@scripts/need lzop
	scripts/maven --activate-profiles hive test

test-jar-hadoop2: jar
	@scripts/need lzop
	scripts/maven -Dhadoop.version=2.10.2 test

demo-hive: jar
	@scripts/need lzop
	cargo build --locked --example benchmark_csv
	@scripts/demo-hive $(TARGET_DIR)/debug/examples/benchmark_csv

# Once with overflow checks and debug assertions, and once on the binary that users get.
conformance: export LZOFS_CORPUS = $(abspath $(CORPUS))
conformance: test-tools
	@test -d "$(CORPUS)" || { echo "Usage: make conformance CORPUS=DIR" >&2; exit 2; }
	$(CARGO_TEST) --test conformance
	$(MAKE) build
	LZOFS_TEST_BINARY="$(abspath $(LZOFS))" $(CARGO_TEST) --test conformance
	$(MAKE) jar
	scripts/maven test -Dtest=ConformanceTest

stress: test-tools
	LZOFS_STRESS_SECONDS=$(STRESS_SECONDS) $(CARGO_TEST) --profile $(STRESS_PROFILE) --test stress -- --nocapture

fuzz:
	@scripts/fuzz $(FUZZ_SECONDS)

# ONLY=decode,mount picks groups; docs/performance.md lists them.
bench:
	@scripts/need build-essential fuse3 lzop liblzo2-dev curl time
	@scripts/need-fuse
	cargo bench --locked --bench suite -- $(ONLY)

test-engines: jar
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
	@cargo deb --version >/dev/null 2>&1 || cargo install --locked --debug cargo-deb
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
	shellcheck .ci/run scripts/* examples/*.sh
	scripts/python-tool ruff check
	scripts/python-tool ruff format --check
	scripts/maven spotless:check
	cargo clippy --locked --workspace --all-targets --all-features --test conformance -- -D warnings
	cargo clippy --locked --no-default-features -- -D warnings
	cargo clippy --locked --no-default-features --features cli -- -D warnings
