package outdir

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// HomeFile leads from an output folder to the folder of its cluster file, unless that is its parent.
const HomeFile = ".firelay-home"

// folders are those that a render may write.
var folders = []string{"assets", "ignition", "matchbox", "site", "userdata", stagingFolder}

// RealPath returns an absolute path with no link in it. Its end need not exist.
func RealPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(resolved) {
		return resolved
	}
	if !filepath.IsAbs(path) {
		if absolute, err := filepath.Abs(path); err == nil {
			return RealPath(absolute)
		}
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(RealPath(parent), filepath.Base(path))
	}
	return path
}

// Holds reports whether a path is a folder or lies in it, once links are followed.
func Holds(folder, path string) bool {
	rest, err := filepath.Rel(RealPath(folder), RealPath(path))
	return err == nil && filepath.IsLocal(rest)
}

// Overlaps reports whether a folder holds rendered files, or would after a render.
func (d Dir) Overlaps(folder string) bool {
	return Holds(folder, string(d)) || slices.ContainsFunc(folders, func(name string) bool { return Holds(d.Path(name), folder) })
}

// WayHome returns the contents of HomeFile, or nil if none is needed.
func (d Dir) WayHome(home string) []byte {
	way, err := filepath.Rel(RealPath(string(d)), RealPath(home))
	if err != nil { // They are on two drives.
		way = RealPath(home)
	}
	if way == ".." {
		return nil
	}
	return []byte(filepath.ToSlash(way) + "\n")
}

// Home returns where the cluster file's folder is, if the output has not been copied elsewhere.
func (d Dir) Home() string {
	text, _ := d.Read(HomeFile)
	way := filepath.FromSlash(cmp.Or(strings.TrimSuffix(string(text), "\n"), ".."))
	if filepath.IsAbs(way) {
		return way
	}
	return filepath.Join(RealPath(string(d)), way)
}
