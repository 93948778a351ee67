# Looks for a patch for a branch's failing tests, and attaches it to the run. It pushes nothing.
# Copy it to .github/workflows/. With no model named, it uses rules and search alone.
name: fix
on: workflow_dispatch
permissions:
  contents: read
jobs:
  fix:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # The last commit is a clue.
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install bubblewrap
        # Without it tests run under Landlock, which refuses loopback ports and pseudo-terminals.
        run: |
          sudo apt-get update -q
          sudo apt-get install -qy bubblewrap
          sudo tee /etc/apparmor.d/bwrap > /dev/null <<'PROFILE'
          abi <abi/4.0>,
          profile bwrap /usr/bin/bwrap flags=(unconfined) {
            userns,
          }
          PROFILE
          sudo apparmor_parser --replace /etc/apparmor.d/bwrap
      - name: Install the project and its test dependencies
        run: python -m venv .venv && .venv/bin/pip install -e . pytest
      - name: Install reflexion
        run: pipx install "$REFLEXION_SOURCE"
        env:
          REFLEXION_SOURCE: ${{ vars.REFLEXION_SOURCE }} # git+URL of your clone, with @COMMIT
      - name: Find and prove a patch
        # Status 3 is "nothing to fix".
        run: reflexion fix --strict > "$RUNNER_TEMP/fix.diff" || [ $? -eq 3 ]
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: fix
          path: ${{ runner.temp }}/fix.diff
