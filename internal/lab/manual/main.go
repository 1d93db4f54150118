// Command manual writes the parts of the manual that come from the code. It lies in
// the lab's module to keep the man page generator out of the product's.
//
//	manual reference DIR
//	manual man DIR
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/firelay-project/firelay/internal/cli"
)

func main() {
	err := errors.New("usage: manual reference|man DIR")
	switch args := os.Args[1:]; {
	case len(args) != 2:
	case args[0] == "reference":
		err = writeReference(args[1])
	case args[0] == "man":
		err = doc.GenManTree(cli.Root(), &doc.GenManHeader{Source: "firelay", Section: "1"}, args[1])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func writeReference(dir string) error {
	pages, err := reference()
	err = errors.Join(err, os.MkdirAll(dir, 0o755))
	for name, text := range pages {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return err
}
