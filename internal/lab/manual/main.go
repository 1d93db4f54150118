// Command manual writes the reference and the man pages.
// It lies in the lab's module to keep its dependencies out of the product's.
//
//	manual update CHECKOUT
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
	err := errors.New("usage: manual update|man DIR")
	switch args := os.Args[1:]; {
	case len(args) != 2:
	case args[0] == "update":
		err = update(args[1])
	case args[0] == "man":
		err = doc.GenManTree(cli.Root(), &doc.GenManHeader{Source: "firelay", Section: "1"}, args[1])
	}
	if err != nil {
		log.Fatal(err)
	}
}

// generatedFiles returns the files of the checkout that come from code, by path.
func generatedFiles() (map[string]string, error) {
	files := map[string]string{}
	pages, err := reference()
	for name, text := range pages {
		files["docs/reference/"+name] = text
	}
	return files, err
}

func update(checkout string) error {
	files, err := generatedFiles()
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(checkout, name), []byte(text), 0o644))
	}
	return err
}
