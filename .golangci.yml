version: "2"
run:
  build-tags: [integration]
linters:
  enable: [bodyclose, errorlint, misspell, nilerr, unconvert, unparam]
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
