version: 1
attest: true
repos: {research: ., engine: ../engine}
# No model takes part: each role is a shell script in agent/.
roles:
  pilot:    {kind: pilot,    runner: command, command: [campaign/agent/scripted.sh, pilot]}
  worker:   {kind: worker,   runner: command, command: [campaign/agent/scripted.sh, worker]}
  resolver: {kind: resolver, runner: command, command: [campaign/agent/scripted.sh, resolver]}
  reviewer: {kind: reviewer, runner: command, command: [campaign/agent/scripted.sh, reviewer]}
