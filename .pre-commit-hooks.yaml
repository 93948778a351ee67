- id: reflexion-verify
  name: reflexion verify
  description: Reject a commit that breaks a test, silences one or hard-codes its answer.
  entry: reflexion verify --staged --allow-empty
  language: python
  pass_filenames: false
  always_run: true
  require_serial: true
  verbose: true # A doubt does not fail the hook, and would not be shown.
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
