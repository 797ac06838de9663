version: 1
id: report-rounding
goal: Report how the new rounding changes the corpus's totals, and note it in the engine's changelog.
depends_on: [fix-rounding]
write:
  research: ["reports/**"]
  engine: ["CHANGELOG.md"]
inputs: [verify/corpus.csv]
criteria:
  - id: written
    text: The report exists.
    repo: research
    run: test -s reports/rounding.md
  - id: traceable
    text: Each figure in the report comes with the command that produced it.
