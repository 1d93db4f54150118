package main

import (
	"os"
	"testing"
)

func TestTheReferenceIsCurrent(t *testing.T) {
	pages, err := reference()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range pages {
		if got, err := os.ReadFile("../../../docs/reference/" + name); string(got) != want {
			t.Errorf("docs/reference/%s is stale; run make docs (%v)", name, err)
		}
	}
}
