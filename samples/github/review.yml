# Save as .github/workflows/review.yml, beside review-events.yml. See docs/forges.md.
#
# That workflow starts this one when a pull request is opened, pushed to, edited, labelled or reviewed.
# Public repositories block pull_request_target by default, and do not block workflow_run.
# Like it, workflow_run runs this file from the default branch, with a token that can write.
# So nothing here checks out, builds or runs the pull request: runagent fetches its commits as data.
name: review

on:
  workflow_run:
    workflows: [review events]
    types: [completed]

permissions:
  checks: read
  contents: read
  issues: read # For reactions.
  pull-requests: write
  statuses: write

jobs:
  find:
    if: github.event.workflow_run.conclusion == 'success'
    runs-on: ubuntu-latest
    outputs:
      number: ${{ steps.find.outputs.number }}
    steps:
      # The title is the pull request's own word, so it counts only if that pull request has the run's commit.
      - id: find
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
          TITLE: ${{ github.event.workflow_run.display_title }}
          COMMIT: ${{ github.event.workflow_run.head_sha }}
          ACTOR: ${{ github.event.workflow_run.actor.login }}
        run: |
          api() { curl -fsS --retry 3 -H "Authorization: Bearer $GITHUB_TOKEN" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/$1"; }
          number=${TITLE%% *}
          case $number in '' | *[!0-9]*) echo "The title names no pull request."; exit 1 ;; esac
          pull=$(api "pulls/$number")
          # Anyone may review a public repository's pull request, and so could start one judge after another.
          right='{"permission": "write"}'
          if [ "$TITLE" = "$number submitted" ]; then right=$(api "collaborators/$ACTOR/permission"); fi
          if [ "$(jq -r .head.sha <<<"$pull")" != "$COMMIT" ]; then
            echo "The pull request has another head."
          elif ! jq -e '.permission | IN("write", "admin")' <<<"$right"; then
            echo "The reviewer may not write to the repository."
          elif [ "$TITLE" = "$number submitted" ] && api "commits/$COMMIT/statuses?per_page=100" |
            jq -e 'map(select(.context == "runagent/review"))[0].state == "success"'; then
            echo "The status has succeeded already."
          else
            echo "number=$number" >>"$GITHUB_OUTPUT"
          fi

  review:
    needs: find
    if: needs.find.outputs.number != ''
    # One job at a time for a pull request. A job that is cancelled may leave an approval that it cannot take back.
    concurrency:
      group: review-${{ needs.find.outputs.number }}
      cancel-in-progress: false
    runs-on: ubuntu-latest
    timeout-minutes: 95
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
      # A refusal leaves the pull request to people. An error fails the job, and so does a wait that outlasts WAIT.
      - name: Review
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          NUMBER: ${{ needs.find.outputs.number }}
          WAIT: 20m
        run: |
          runagent review pr "$GITHUB_REPOSITORY#$NUMBER" --forge github --login 'github-actions[bot]' --wait "${WAIT:-1m}" \
            --runner claude --model claude-sonnet-4-6 --env ANTHROPIC_API_KEY --budget-usd 2 --json | tee "$RUNNER_TEMP/review.json"
          jq -se '.[0] | (.review.result | IN("approved", "refused", "escalated", "skipped", "superseded"))
            and all(.reasons[]?; .code != "review-failed")' "$RUNNER_TEMP/review.json"
