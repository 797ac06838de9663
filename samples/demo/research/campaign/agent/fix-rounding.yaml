id: fix-rounding
goal: Round halves to even.
write: {engine: ["src/**"], research: [verify/corpus.csv]}
criteria:
  - {id: corpus, text: Every row of the corpus holds., repo: research, run: sh verify/run.sh}
  - {id: clear, text: The rule is stated in the code.}
