package render

import (
	"context"
	"maps"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/artifact"
	"github.com/firelay-project/firelay/internal/secrets"
)

// Pin records checksums in the lock file, all of them or none.
func (j *Job) Pin(ctx context.Context, pinner *artifact.Pinner) error {
	lock, err := secrets.ReadLock(j.Dir())
	if err != nil {
		return err
	}
	checksums, err := pinner.Pin(ctx, lock.Checksums)
	if err != nil {
		return err
	}
	// Downloads are slow, so the folder is held only now, and the file read again.
	release, err := secrets.Hold(ctx, j.Dir())
	if err != nil {
		return err
	}
	defer release()
	if lock, err = secrets.ReadLock(j.Dir()); err != nil {
		return err
	}
	if lock.Checksums == nil {
		lock.Checksums = map[config.URL]string{}
	}
	maps.Copy(lock.Checksums, checksums)
	return lock.Write(j.Dir())
}
