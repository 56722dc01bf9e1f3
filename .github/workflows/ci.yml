name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

env:
  RUST: "1.95"

jobs:
  linux:
    name: Every check
    runs-on: ubuntu-24.04
    # The scripts install Debian's packages, and Ubuntu's Chromium is a snap. The tests mount filesystems on loop devices and
    # make namespaces, as root. The init process reaps orphans.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init
      # A volume keeps the tests' files off the container's overlay filesystem.
      volumes: ["/dev:/dev", "/tmp"]
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Install what the scripts take for granted
        run: |
          rustup component add clippy rustfmt
          apt-get update -qq
          apt-get install -qqy --no-install-recommends python3-venv
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # This brings its own Node and npm, by way of micromamba.
      - run: .ci/run

  portable:
    name: Portable code, on Linux
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUST" --profile minimal && rustup default "$RUST"
      - run: sudo apt-get install -qqy lsof
      - run: cargo test --locked --features portable

  macos:
    name: macOS on ARM
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUST" --profile minimal && rustup default "$RUST"
      - name: Put the GNU tools that the tests use first on PATH
        run: |
          brew install bash coreutils diffutils findutils gnu-sed gnu-tar grep flock
          for formula in bash diffutils; do
            echo "$(brew --prefix "$formula")/bin" >>"$GITHUB_PATH"
          done
          for formula in coreutils findutils gnu-sed gnu-tar grep; do
            echo "$(brew --prefix "$formula")/libexec/gnubin" >>"$GITHUB_PATH"
          done
      - run: cargo test --locked
