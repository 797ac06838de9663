# One repository, one role to do the work and one to review it.
version: 1
require_change: true
repos: {app: .}
roles:
  worker:
    kind: worker
    runner: opencode
    model: openai/gpt-6-astra
    prompt: roles/worker.md
    timeout: 30m
    env: [OPENAI_API_KEY]
  reviewer: # With no prompt, a role gets the built-in one for its kind.
    kind: reviewer
    runner: opencode
    model: openai/gpt-6-astra
    env: [OPENAI_API_KEY]
