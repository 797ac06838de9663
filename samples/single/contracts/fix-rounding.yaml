version: 1
id: fix-rounding
goal: Round halves to even, so that totals do not drift upwards.
write:
  app: ["money/**"]
criteria:
  - id: tests
    text: The suite passes.
    repo: app
    run: go test -json ./...
    report: go  # every test of the baseline must pass, by name
    fails_before: true  # the work's tests must fail without its fix
  - id: covered
    text: Tests cover positive and negative halves.
