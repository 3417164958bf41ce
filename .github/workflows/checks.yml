name: Checks

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      # The recipes have uv fetch the Python of .python-version.
      - uses: astral-sh/setup-uv@v7
      - run: recipes/check.sh
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site
