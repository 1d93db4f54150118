package render

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/secrets"
)

// witnessFile, in the output folder, records the host keys and tokens that it was rendered with.
// When git takes the store and the lock file back together, nothing else shows it.
const witnessFile = ".firelay-keys"

func (j *Job) witness() (text []byte) {
	for _, r := range j.Keys.Bundle.LastingRecords(j.Plan) {
		line, _ := r.MarshalText() // It cannot fail.
		text = append(append(text, line...), '\n')
	}
	return text
}

// checkWitness fails if the store would give a listed machine a key other than the output has, and has never known that one.
func (j *Job) checkWitness() error {
	text, _ := j.Out().Read(witnessFile) // Without it, there is nothing to compare.
	var records []pki.Record
	for line := range bytes.Lines(text) {
		var r pki.Record
		if r.UnmarshalText(line) == nil {
			records = append(records, r)
		}
	}
	behind := slices.DeleteFunc(j.State.Bundle.Behind(records, j.Now), func(r pki.Record) bool { return !j.Plan.Has(r.Holder()) })
	if len(behind) == 0 || !j.State.Exists() {
		return nil
	}
	stale := &secrets.StaleError{Store: j.State.StorePath(), Witness: string(j.Out()), Behind: behind}
	return fmt.Errorf("%w. To render an older branch as it is, delete %s", stale, j.Out().Path(witnessFile))
}
