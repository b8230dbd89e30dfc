# Builds and tries the files of a release. pyproject.toml says which wheels, and how they are tested.
name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - run: pipx run --spec "cibuildwheel>=3.2,<4" cibuildwheel --output-dir dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: pipx run build --sdist
      - run: pipx install dist/*.tar.gz
      - run: starverify run networks/cruise_control.onnx specs/brakes_when_closing_in.vnnlib
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist
