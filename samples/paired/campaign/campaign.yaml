# The home repository holds the research; the engine is checked out beside it.
version: 1
require_change: true
repos:
  research: .
  engine: {path: ../engine, branch: main, setup: go mod download}
architecture: {engine: ["design/**"]}
exclude: {research: ["out/**"]}
handoff_max_age: 7d
check_timeout: 20m
roles:
  worker: &agent
    kind: worker
    runner: opencode
    model: openai/gpt-6-astra
    prompt: roles/worker.md
    timeout: 30m
    env: [OPENAI_API_KEY]
  reviewer: {<<: *agent, kind: reviewer, prompt: roles/reviewer.md}
  pilot: {kind: pilot, runner: opencode, model: openai/gpt-6-astra, env: [OPENAI_API_KEY]}
  resolver: {kind: resolver, runner: opencode, model: openai/gpt-6-astra, env: [OPENAI_API_KEY]}
