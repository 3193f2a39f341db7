# Each target installs the Debian or Ubuntu packages that it lacks.

TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
LZOFS := $(TARGET_DIR)/release/lzofs
# Where the release files are built, for this machine's processor.
ARCH := $(shell uname -m)
PORTABLE := $(shell CARGO_TARGET_DIR="$(TARGET_DIR)" scripts/cross $(ARCH) --print-release)

ARCHES ?= x86_64 aarch64
PREFIX ?= /usr/local
STRESS_SECONDS ?= 600
STRESS_PROFILE ?= release
FUZZ_SECONDS ?= 600
CORPUS ?= ../shared/corpus
# What the benchmark's group `released` compares with.
RELEASE ?= 98b2f70

# Many tests mostly wait, so more of them run at once than there are cores.
export RUST_TEST_THREADS ?= $(shell echo $$(($$(nproc) + 2)))

# Cargo picks the features of dependencies by the packages that it builds. Every target that tests
# names the same ones, so that they share one build.
CARGO_TEST := cargo test --locked --no-fail-fast --workspace \
	--exclude lzofs-fuzz --exclude lzofs-python \
	--exclude lzofs-benchmark-csv --exclude lzofs-samples --exclude lzofs-test-support \
	--config 'target."cfg(unix)".runner=["$(CURDIR)/scripts/run-test"]'

.PHONY: build demo check test test-rust test-python test-tools conformance stress fuzz bench
.PHONY: test-engines test-arm lint lint-rust install uninstall deb wheel test-install
.PHONY: portable dist test-dist jar test-jar test-jar-hadoop2 demo-hive

build:
	@scripts/need build-essential fuse3
	cargo build --locked --release

portable:
	scripts/cross $(ARCH) cargo build --locked --release

# In a folder of its own, so that `make install` never takes this smaller build for the whole one.
demo:
	@scripts/need build-essential fuse3 lzop
	cargo build --locked --release --target-dir "$(TARGET_DIR)/demo" \
		--package lzofs --no-default-features --features mount --bins \
		--package lzofs-benchmark-csv --example benchmark_csv
	ln -sf examples/benchmark_csv "$(TARGET_DIR)/demo/release"
	@scripts/demo "$(TARGET_DIR)/demo/release"

test-tools:
	@scripts/need build-essential fuse3 lzop acl curl rsync mount procps util-linux strace systemd
	@scripts/need-fuse

# Once the packages above are there, this needs no sudo, JDK or Maven.
check: lint-rust test-tools
	$(CARGO_TEST) --lib --test local

test: test-rust test-jar test-python
	@if [ -d "$(CORPUS)" ]; then $(MAKE) conformance; \
	elif [ -n "$$CI" ]; then echo "There is no corpus in $(CORPUS)." >&2; exit 1; \
	else echo "Skipped the conformance tests: there is no corpus in $(CORPUS)." >&2; fi

test-rust: test-tools
	scripts/with-servers $(CARGO_TEST)

test-python:
	scripts/with-engines scripts/with-servers --only-s3 pytest python/tests

jar:
	@scripts/build-jar

test-jar: jar
	@scripts/need lzop
	scripts/maven --activate-profiles hive test
	scripts/with-servers --only-s3 scripts/maven --activate-profiles cluster test -Dtest=S3aTest,YarnTest

test-jar-hadoop2: jar
	@scripts/need lzop
	scripts/maven -Dhadoop.version=2.10.2 test

demo-hive: jar
	@scripts/need lzop
	cargo build --locked --package lzofs-benchmark-csv --example benchmark_csv
	@scripts/demo-hive $(TARGET_DIR)/debug/examples/benchmark_csv

# Once with overflow checks and debug assertions, and once on the binary that users get.
conformance: export LZOFS_CORPUS = $(abspath $(CORPUS))
conformance: test-tools
	@test -d "$(CORPUS)" || { echo "Usage: make conformance CORPUS=DIR" >&2; exit 2; }
	$(CARGO_TEST) --test conformance
	$(MAKE) portable
	LZOFS_TEST_BINARY="$(abspath $(PORTABLE))/lzofs" $(CARGO_TEST) --test conformance
	$(MAKE) jar
	scripts/maven test -Dtest=ConformanceTest

dist: deb
	@scripts/build-dist $(ARCHES)

test-dist: export LZOFS_CORPUS = $(abspath $(CORPUS))
test-dist: test-tools dist
	@test -d "$(CORPUS)" || { echo "Usage: make test-dist CORPUS=DIR" >&2; exit 2; }
	for arch in $(ARCHES); do scripts/test-dist $$arch $(CARGO_TEST) --test conformance || exit; done

stress: test-tools
	LZOFS_STRESS_SECONDS=$(STRESS_SECONDS) $(CARGO_TEST) --profile $(STRESS_PROFILE) --test stress -- --nocapture

fuzz:
	@scripts/fuzz $(FUZZ_SECONDS)

# ONLY=decode,mount picks groups; docs/performance.md lists them.
bench: export LZOFS_TEST_BINARY = $(abspath $(PORTABLE))/lzofs
bench: export LZOFS_RELEASED = $(RELEASE)
bench: portable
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

deb: portable
	@cargo deb --version >/dev/null 2>&1 || cargo install --locked --debug cargo-deb
	rm -rf "$(PORTABLE)/generated" "$(TARGET_DIR)/debian"
	"$(PORTABLE)/lzofs" generate "$(PORTABLE)/generated"
	gzip -9n "$(PORTABLE)"/generated/man/*.1
	scripts/cross $(ARCH) cargo deb --locked --no-build --no-strip --output "$(abspath $(TARGET_DIR))/debian/"

test-install: deb wheel
	@scripts/need git lzop systemd
	@scripts/need-fuse
	@scripts/test-install "$(TARGET_DIR)" "$(PORTABLE)/lzofs"

lint: lint-rust
	@scripts/need shellcheck
	shellcheck .ci/run scripts/* examples/*.sh
	scripts/python-tool ruff check
	scripts/python-tool ruff format --check
	scripts/maven spotless:check
	scripts/with-engines sh -ec 'mypy; stubtest --mypy-config-file pyproject.toml lzofs._native'

lint-rust:
	@scripts/need build-essential
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --all-features --test conformance -- -D warnings
	cargo clippy --locked --no-default-features -- -D warnings
	cargo clippy --locked --no-default-features --features cli -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --workspace --lib --no-deps --all-features
