package main

import (
	"os"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generatedFiles()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, err := os.ReadFile("../../../" + name); string(got) != want {
			t.Errorf("%s is stale; run make docs (%v)", name, err)
		}
	}
}
