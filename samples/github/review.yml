# Save as .github/workflows/review.yml. See docs/github.md.
#
# pull_request_target runs this file from the default branch, with a token that can write.
# So nothing here checks out, builds or runs the pull request: runagent fetches its commits as data.
name: review

on:
  pull_request_target:
    # "edited" is how a change of base arrives.
    types: [opened, reopened, synchronize, edited, ready_for_review, converted_to_draft, labeled, unlabeled]

permissions:
  contents: read
  pull-requests: write

# One job at a time for a pull request. A job that is cancelled may leave an approval that it cannot take back.
concurrency:
  group: review-${{ github.event.pull_request.number }}
  cancel-in-progress: false

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    steps:
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      # Pin both to versions that you have looked at.
      - run: go install github.com/runagent/runagent/cmd/runagent@latest
      - run: npm install --global @anthropic-ai/claude-code
      # The judge runs sealed, and Ubuntu keeps the namespaces for that from ordinary users.
      - name: Install bubblewrap
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # A refusal leaves the pull request to people. Only an error, such as a failed dismissal, fails the job.
      - name: Review
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          runagent review pr "$GITHUB_REPOSITORY#$NUMBER" --forge github --login 'github-actions[bot]' \
            --runner claude --model claude-sonnet-4-6 --env ANTHROPIC_API_KEY --budget-usd 2 --json | tee "$RUNNER_TEMP/review.json"
          jq -e '.review.result | . != null and . != "error"' "$RUNNER_TEMP/review.json"
