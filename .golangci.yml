version: "2"

run:
  tests: true
  allow-parallel-runners: true

linters:
  default: none
  enable: [depguard, errcheck, errorlint, govet, ineffassign, misspell, revive, staticcheck, unused]
  settings:
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
        - name: context-keys-type
        - name: dot-imports
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: exported
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: redefines-builtin-id
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: unreachable-code
        - name: unused-parameter
        - name: var-declaration
        - name: var-naming
    # Imports point one way:
    # cmd -> launch, promotion -> campaign -> internal/core -> roles, evidence -> schema, the rest of internal.
    depguard:
      rules:
        temporal:
          files: ["$all", "!${base-path}/cmd/runagent/internal/cluster/**"]
          deny:
            - {pkg: go.temporal.io, desc: only the package cluster knows Temporal}
        launch:
          files: ["${base-path}/launch/**"]
          deny:
            - {pkg: github.com/runagent/runagent/cmd, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/promotion, desc: imports point one way}
        promotion:
          files: ["${base-path}/promotion/**"]
          deny:
            - {pkg: github.com/runagent/runagent/cmd, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/launch, desc: imports point one way}
        campaign:
          files: ["${base-path}/campaign/**"]
          deny:
            - {pkg: github.com/runagent/runagent/cmd, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/launch, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/promotion, desc: imports point one way}
        core:
          files: ["${base-path}/internal/core/**"]
          deny:
            - {pkg: github.com/runagent/runagent/cmd, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/launch, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/promotion, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/campaign, desc: imports point one way}
        forge:
          files: ["${base-path}/campaign/**", "${base-path}/internal/core/**"]
          deny:
            - {pkg: github.com/runagent/runagent/internal/forge$, desc: it brings the SDKs of the forges; use forgename}
        pure:
          files: ["${base-path}/internal/core/state/**", "!$test"]
          deny:
            - {pkg: os, desc: the state and its evaluation do no I/O}
            - {pkg: net, desc: the state and its evaluation do no I/O}
            - {pkg: github.com/runagent/runagent/internal/git, desc: the state and its evaluation do no I/O}
            - {pkg: github.com/runagent/runagent/internal/disk, desc: the state and its evaluation do no I/O}
            - {pkg: github.com/runagent/runagent/internal/core/site, desc: the state and its evaluation do no I/O}
        roles:
          files: ["${base-path}/roles/**"]
          deny:
            - {pkg: github.com/runagent/runagent/cmd, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/launch, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/promotion, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/campaign, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/internal/core, desc: imports point one way}
        evidence:
          files: ["${base-path}/evidence/**"]
          deny:
            - {pkg: github.com/runagent/runagent/cmd, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/launch, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/promotion, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/campaign, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/roles, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/internal/core, desc: imports point one way}
        schema:
          files: ["${base-path}/schema/**"]
          deny:
            - {pkg: github.com/runagent/runagent/cmd, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/launch, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/promotion, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/campaign, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/roles, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/evidence, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/internal, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/samples, desc: imports point one way}
        internal:
          files: ["${base-path}/internal/**", "!${base-path}/internal/core/**"]
          deny:
            - {pkg: github.com/runagent/runagent/internal/core, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/cmd, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/launch, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/promotion, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/campaign, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/roles, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/evidence, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/schema, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/samples, desc: imports point one way}
        samples:
          files: ["${base-path}/samples/**"]
          deny:
            - {pkg: github.com/runagent/runagent/cmd, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/launch, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/promotion, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/campaign, desc: imports point one way}
        testrepos:
          files: ["${base-path}/testrepos/**"]
          deny:
            - {pkg: github.com/runagent/runagent/cmd, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/launch, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/promotion, desc: imports point one way}
            - {pkg: github.com/runagent/runagent/campaign, desc: imports point one way}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
