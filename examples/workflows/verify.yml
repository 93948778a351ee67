# Judges each pull request. Copy it to .github/workflows/, and fill in the two install steps.
#
# The settings that narrow or excuse tests come from the base branch. But a pull request runs its
# own copy of this file and its own install step, so it can change or skip the check. To prevent
# that, require this check, and a code owner's review of .github/ and of the packaging files.
name: verify
on: pull_request
permissions:
  contents: read
jobs:
  verify:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The merge base is needed.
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
      # A rejected or inconclusive change fails the step.
      - run: reflexion verify --allow-empty --isolation bubblewrap --base "origin/$GITHUB_BASE_REF"
