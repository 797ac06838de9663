version: 1
id: fix-rounding
goal: Round halves to even, so that totals do not drift upwards.
write:
  app: ["money/**"]
criteria:
  - id: tests
    text: The suite passes.
    repo: app
    run: go test ./...
  - id: covered
    text: Tests cover positive and negative halves.
