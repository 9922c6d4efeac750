# Builds the release's files for a tag, and keeps them with the run. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: cli/release
      - name: Try the wheel
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install dist/*x86_64.whl
          "$RUNNER_TEMP/venv/bin/launchtrace" show samples/traces/sorts.ltrace
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist/
