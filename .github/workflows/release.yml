# A version tag drafts a release with a binary and a wheel for each platform. A manual run only builds them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          # A Linux binary needs the glibc that it was built with, so these runners are old ones.
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025, suffix: .exe }
    env:
      BINARY: target/dist/inkloom${{ matrix.suffix }}
      BUNDLE: inkloom-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"

      - name: Build the binary
        run: |
          rustup toolchain install stable --profile minimal --no-self-update
          cargo +stable build --locked --profile dist --package inkloom-cli
      - name: Try the binary
        run: |
          "$BINARY" train samples/places.txt --steps 50 -o places.safetensors
          "$BINARY" generate places.safetensors -n 5
      - name: Pack the binary
        env:
          FORMAT: ${{ runner.os == 'Windows' && 'zip' || 'gztar' }}
        run: |
          mkdir dist "$BUNDLE"
          cp "$BINARY" LICENSE-APACHE LICENSE-MIT "$BUNDLE"
          python -c 'import shutil, sys; shutil.make_archive(*sys.argv[1:])' "dist/$BUNDLE" "$FORMAT" . "$BUNDLE"

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --locked --profile dist --out dist
      - name: Try the wheel
        run: |
          python -m pip install --no-index --find-links dist inkloom
          inkloom generate places.safetensors -n 5
          python -c 'import inkloom; print(*inkloom.train("samples/places.txt", steps=50).generate(n=5))'

      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum inkloom-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes inkloom-* SHA256SUMS
