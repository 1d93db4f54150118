package testcluster

import (
	"path/filepath"
	"strings"
)

// Finds previews the cluster, which must have just one problem, or with "" none.
// want starts with "warning: " or "error: ", and goes on with parts of the message between "...".
func (c *Cluster) Finds(want string) {
	c.t.Helper()
	job := c.Job()
	err := job.Preview(c.t.Context())
	got, level := job.Warnings.Sorted().Error(), "warning"
	if err != nil {
		got, level = strings.TrimSpace(got+"\n"+err.Error()), "error"
	}
	got = strings.ReplaceAll(got, c.Dir+string(filepath.Separator), "")
	parts, isLevel := strings.CutPrefix(want, level+": ")
	if want != got && (!isLevel || strings.Contains(got, "\n")) {
		c.t.Errorf("want %q, got:\n%s", want, got)
		return
	}
	Contains(c.t, got, strings.Split(parts, "...")...)
}
