# Runs waveprobe's conformance suite on your build of amd-dbgapi, with no GPU.
#
# Copy this to .github/workflows/waveprobe.yml, and call it after the job that uploads the library:
#
#   conformance:
#     needs: build
#     uses: ./.github/workflows/waveprobe.yml
#     with: { artifact: dbgapi, waveprobe: URL }
name: waveprobe check

on:
  workflow_call:
    inputs:
      artifact:
        description: The artifact that holds librocm-dbgapi.so
        required: true
        type: string
      waveprobe:
        description: The URL of waveprobe's repository
        required: true
        type: string

jobs:
  check:
    runs-on: ubuntu-latest
    # Debian, whose own mirror and keys set-up can use.
    container: rust:1-bookworm
    timeout-minutes: 30
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: ${{ inputs.artifact }}
          path: build
      - uses: mamba-org/setup-micromamba@v2
      - name: Install waveprobe and ROCm
        env:
          URL: ${{ inputs.waveprobe }}
        run: |
          cargo install --locked --git "$URL" waveprobe
          waveprobe setup
      - name: Check the build
        run: waveprobe check --dbgapi build/librocm-dbgapi.so --junit check.xml --json check.json
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: waveprobe-check
          path: check.*
