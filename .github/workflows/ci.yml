name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        # `release`, `wheel` and `clients` share one release build.
        stages: [lint lint-scripts schema, test upgrade, conformance, package, release wheel clients]
    runs-on: ubuntu-latest
    container:
      image: rust:1.100-bookworm
      # The stages create user namespaces and mount binfmt_misc, and the tests need a PID 1 that reaps orphans.
      options: --privileged --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          # The `upgrade` stage builds the commits of earlier releases.
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: bash .ci/run ${{ matrix.stages }}

  macos:
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install 1.100 --profile default && rustup default 1.100
      - run: bash .ci/run lint test

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [linux, macos]
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - name: The tag is the crate's version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid | sed 's/.*[#@]//')"
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install -r scripts/requirements.txt
      - run: rustup target add {aarch64,x86_64}-{apple-darwin,unknown-linux-musl}
      - run: scripts/release
      - uses: actions/upload-artifact@v7
        with:
          name: hookrules-${{ github.ref_name }}
          path: dist
