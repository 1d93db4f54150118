package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
)

// module is a throwaway Go module that requires one release of a program.
type module struct {
	dir    string
	source string // Where that release lies.
}

var goEnv = append(os.Environ(), "GOFLAGS=-mod=mod", "GOOS=linux", "CGO_ENABLED=0")

func newModule(pathAndVersion string) module {
	m := module{dir: must(os.MkdirTemp("", "firelay-upstream-"))}
	m.run("go", "mod", "init", "ask")
	m.run("go", "mod", "edit", "-require="+pathAndVersion)
	var download struct{ Dir string }
	check(json.Unmarshal(module{dir: os.TempDir()}.run("go", "mod", "download", "-json", pathAndVersion), &download))
	m.source = download.Dir
	return m
}

func (m module) run(argv ...string) []byte {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = m.dir, goEnv, os.Stderr
	return must(cmd.Output())
}

func (m module) read(name string) []byte { return must(os.ReadFile(filepath.Join(m.source, name))) }

func (m module) remove() { check(os.RemoveAll(m.dir)) }
