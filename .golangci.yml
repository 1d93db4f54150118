version: "2"
run:
  build-tags: [e2e]
linters:
  enable: [bodyclose, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      exclude-functions:
        # Closing what was only read, and printing to the terminal.
        - (*os.File).Close
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
  # Not in comments: a result that is cached from a checkout which is gone would lose those.
  exclusions:
    rules:
      - {path: readers_test\.go, linters: [revive], text: underscores}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
