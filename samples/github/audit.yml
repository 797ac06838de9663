# Save as .github/workflows/audit.yml, or as .gitea/workflows/audit.yml. See docs/audit.md.
#
# It fails a push to main that brings a commit with no proof. Whom it trusts is in two variables of the
# repository, which only its admins can set: RUNAGENT_KEYS, and if people commit by hand, RUNAGENT_SIGNERS.
name: audit

on:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-latest
    timeout-minutes: 25
    steps:
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      # Pin it to a version that you have looked at.
      - run: go install github.com/runagent/runagent/cmd/runagent@latest
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      # A merged offer gets its statement only once the campaign has seen the merge, and checked it.
      # So this tries again every PAUSE seconds, for WAIT seconds: 15 minutes.
      - name: Audit
        env:
          KEYS: ${{ vars.RUNAGENT_KEYS }}
          SIGNERS: ${{ vars.RUNAGENT_SIGNERS }}
          BEFORE: ${{ github.event.before }}
          AFTER: ${{ github.sha }}
          WAIT: 900
          PAUSE: 15
        run: |
          printf '%s\n' "$KEYS" >"$RUNNER_TEMP/keys"
          printf '%s\n' "$SIGNERS" >"$RUNNER_TEMP/signers"
          # After a first push or a forced one, all of the history is in question.
          range=$AFTER
          if git merge-base --is-ancestor "$BEFORE" "$AFTER" 2>/dev/null; then range=$BEFORE..$AFTER; fi
          while :; do
            git fetch --quiet origin '+refs/heads/runagent-evidence:refs/remotes/origin/runagent-evidence' || echo "There is no evidence to fetch yet."
            status=0
            runagent audit "$range" --key "$RUNNER_TEMP/keys" --signers "$RUNNER_TEMP/signers" >"$RUNNER_TEMP/audit" 2>&1 || status=$?
            if [ "$status" != 1 ] || [ "$SECONDS" -ge "$WAIT" ]; then break; fi
            sleep "$PAUSE"
          done
          # Commit messages are other people's text, and must not be read as commands to the runner.
          sed 's/^/| /; s/##\[/# #[/g' "$RUNNER_TEMP/audit"
          exit "$status"
