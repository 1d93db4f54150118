//go:build e2e

package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const cgroupRoot = "/sys/fs/cgroup"

// makeCgroups gives a node a cgroup of its own in every hierarchy. nspawn roots
// the node's view there, so the node cannot touch the caller's.
func makeCgroups(name string) (dirs []string, err error) {
	if controllers, err := os.ReadFile(cgroupRoot + "/cgroup.controllers"); err == nil {
		return makeUnifiedCgroup(name, string(controllers))
	}
	own, err := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		hierarchy := strings.TrimPrefix(fields[1], "name=")
		if hierarchy == "" {
			hierarchy = "unified"
		}
		dir := filepath.Join(cgroupRoot, hierarchy, fields[2])
		if _, err := os.Stat(dir); err != nil {
			continue // This hierarchy is not mounted.
		}
		for _, child := range []string{prefix, name} {
			parent := dir
			dir = filepath.Join(dir, child)
			err = errors.Join(err, os.MkdirAll(dir, 0o755))
			for _, file := range []string{"cpuset.cpus", "cpuset.mems"} { // A new cpuset is empty, and takes no process.
				if value, readErr := os.ReadFile(filepath.Join(parent, file)); readErr == nil && hierarchy == "cpuset" {
					err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), value, 0o644))
				}
			}
		}
		dirs = append(dirs, dir)
	}
	return dirs, err
}

// makeUnifiedCgroup starts at the root, since in v2 a cgroup with processes in it cannot hand controllers down.
func makeUnifiedCgroup(name, controllers string) ([]string, error) {
	parent := filepath.Join(cgroupRoot, prefix)
	err := os.MkdirAll(filepath.Join(parent, name), 0o755)
	for _, dir := range []string{cgroupRoot, parent} {
		for controller := range strings.FieldsSeq(controllers) {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, "cgroup.subtree_control"), []byte("+"+controller), 0o644))
		}
	}
	return []string{filepath.Join(parent, name)}, err
}

// removeCgroups ends every process in the cgroups, and removes them.
func removeCgroups(roots []string) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		var dirs []string
		for _, root := range roots {
			_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // They vanish as we walk.
				if err == nil && entry.IsDir() {
					dirs = append(dirs, path)
				}
				return nil
			})
		}
		if len(dirs) == 0 {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("cannot remove the cgroup %s", dirs[len(dirs)-1])
		}
		for _, dir := range slices.Backward(dirs) {
			pids, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
			for _, pid := range numbers(string(pids)) {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
			// runc freezes a container for a moment as it starts, and in v1 a frozen process does not die.
			if state, _ := os.ReadFile(filepath.Join(dir, "freezer.state")); len(state) > 0 {
				_ = os.WriteFile(filepath.Join(dir, "freezer.state"), []byte("THAWED"), 0o644)
			}
			_ = syscall.Rmdir(dir) // Busy until its processes are gone; the next round tries again.
		}
	}
}

func numbers(text string) (list []int) {
	for word := range strings.FieldsSeq(text) {
		if n, err := strconv.Atoi(word); err == nil && n > 1 {
			list = append(list, n)
		}
	}
	return list
}

// unmountBelow makes it safe to delete a folder.
func unmountBelow(dir string) error {
	table, err := os.ReadFile("/proc/self/mounts")
	for _, line := range slices.Backward(strings.Split(string(table), "\n")) {
		if fields := strings.Fields(line); len(fields) > 1 && strings.HasPrefix(fields[1]+"/", dir+"/") {
			err = errors.Join(err, syscall.Unmount(fields[1], syscall.MNT_DETACH))
		}
	}
	return err
}

// sweep removes all that this run, or an interrupted one, has made outside the cache.
func sweep() error {
	var cgroups []string
	_ = filepath.WalkDir(cgroupRoot, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == prefix {
			cgroups = append(cgroups, path)
			return fs.SkipDir
		}
		return nil
	})
	namespaces, err := filepath.Glob(namespace(prefix + "-*").path())
	err = errors.Join(err, removeCgroups(cgroups))
	for _, path := range namespaces {
		err = errors.Join(err, namespace(filepath.Base(path)).remove())
	}
	if err = errors.Join(err, unmountBelow(workDir)); err != nil {
		return err
	}
	return os.RemoveAll(workDir)
}
