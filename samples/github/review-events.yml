# Save as .github/workflows/review-events.yml, beside review.yml. See docs/forges.md.
#
# This only tells review.yml that a pull request needs a look. A pull request can change this file,
# so it gets no permission and no secret.
name: review events
run-name: ${{ github.event.pull_request.number }} ${{ github.event.action }}

on:
  pull_request:
    types: [opened, reopened, synchronize, edited, ready_for_review, converted_to_draft, labeled, unlabeled]
  # A writer's approval makes the status succeed, and its dismissal takes that back.
  pull_request_review:
    types: [submitted, dismissed]

permissions: {}

jobs:
  tell:
    # Of the edits, only a change of base counts. Comments and the reviews of bots do not.
    if: >-
      github.event_name == 'pull_request' && (github.event.action != 'edited' || github.event.changes.base) ||
      github.event_name == 'pull_request_review' && github.event.review.state != 'commented' && github.event.review.user.type != 'Bot'
    runs-on: ubuntu-latest
    steps:
      - run: "true"
