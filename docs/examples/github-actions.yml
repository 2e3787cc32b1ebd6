# Tests a CUDA project on GitHub's runners, which have no GPU. Copy it to .github/workflows/cuda.yml.
# It expects anywarp's wheel in the project's tools/ folder, and a `make test`.
name: CUDA tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5

      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"

      - name: Install LLVM
        run: sudo apt-get update && sudo apt-get install --yes libllvm18

      - name: Install anywarp and nvcc
        run: pip install "$(echo tools/anywarp-*.whl)[cuda]"

      - name: Keep compiled kernels between runs
        uses: actions/cache@v4
        with:
          path: ~/.cache/anywarp/kernels
          key: anywarp-${{ github.sha }}
          restore-keys: anywarp-

      - name: Show what anywarp found
        run: anywarp doctor

      - name: Test
        run: anywarp run --engine jit -- make test

      - name: Look for races, bad accesses and unset reads
        run: anywarp check --format sarif --output anywarp.sarif -- make test

      - name: Keep the findings
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: findings
          path: anywarp.sarif
          if-no-files-found: ignore
