package serve

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/firelay-project/firelay/internal/outdir"
	"github.com/firelay-project/firelay/internal/secrets"
)

// CheckAssets refuses a public folder that overlaps the output or the store.
func (o Options) CheckAssets() error {
	const advice = "anyone could fetch its keys from /assets/; name a folder of its own with --assets"
	if o.Out.Overlaps(o.Assets) {
		return fmt.Errorf("the public folder %s overlaps the output in %s, so %s", o.Assets, o.Out, advice)
	}
	if isPrivate(o.Assets) || exists(filepath.Join(o.Assets, "auth", "kubeconfig")) && exists(filepath.Join(o.Assets, "tls", "service-account.key")) {
		return fmt.Errorf("the public folder %s has files of an earlier render, so anyone could fetch their keys; remove them and the %s that lists them, or name another folder with --assets", o.Assets, outdir.IndexFile)
	}
	for _, dir := range []string{o.Dir, o.Out.Home()} {
		for _, name := range []string{secrets.PlainFile, secrets.EncryptedFile} {
			if store := filepath.Join(dir, name); exists(store) && (outdir.Holds(o.Assets, dir) || outdir.Holds(o.Assets, store)) {
				return fmt.Errorf("the public folder %s holds %s, so %s", o.Assets, store, advice)
			}
		}
	}
	return nil
}

// isPrivate finds keys that came into the public folder after the start, or are another cluster's.
func isPrivate(file string) bool {
	file = outdir.RealPath(file)
	for dir := filepath.Dir(file); ; dir = filepath.Dir(dir) {
		if out := outdir.Dir(dir); exists(out.Path(outdir.IndexFile)) && out.Overlaps(file) {
			return true
		}
		if dir == filepath.Dir(dir) {
			return secrets.IsStore(file)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
