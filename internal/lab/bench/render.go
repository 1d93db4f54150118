package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const (
	large, small   = 5000, 500
	rounds         = 5
	sampledWorkers = 10
)

func (b *bench) render() error {
	var dir string
	var walls, cpus, smallWalls, peerCPUs []time.Duration
	var mib int64
	var peers *peers
	for range rounds { // In turns, so that a slow minute of the machine falls on all alike.
		_, few, smallErr := b.firstRender(small)
		largeDir, many, err := b.firstRender(large)
		if err := errors.Join(smallErr, err); err != nil {
			return err
		}
		if dir = largeDir; peers == nil {
			if peers, err = b.newPeers(dir); err != nil {
				return err
			}
		}
		peerCPU, err := peers.cpu()
		if err != nil {
			return err
		}
		walls, cpus, smallWalls, peerCPUs = append(walls, many.wall), append(cpus, many.cpu), append(smallWalls, few.wall), append(peerCPUs, peerCPU)
		mib = max(mib, many.mib)
	}
	wall, cpu, peerCPU := median(walls).Seconds(), median(cpus).Seconds(), median(peerCPUs).Seconds()
	growth := wall / median(smallWalls).Seconds()
	b.report("first render of 5,000 nodes", fmt.Sprintf("%.1f s, %.1f s of CPU", wall, cpu))
	b.report("butane --strict and ignition-validate on each node", fmt.Sprintf("%.0f s of CPU", peerCPU))
	b.judge("  less CPU than those", fmt.Sprintf("%.1f times", peerCPU/cpu), "at least 15", peerCPU/cpu >= 15)
	b.judge("  peak memory", fmt.Sprintf("%d MiB", mib), "at most 300", mib <= 300)
	b.judge("  time against 500 nodes", fmt.Sprintf("%.1f times", growth), "at most 12", growth <= 12)
	b.report("  cores in use", fmt.Sprintf("%.1f of %d", cpu/wall, runtime.NumCPU()))
	return b.renderAgain(dir)
}

func (b *bench) firstRender(nodes int) (dir string, c cost, err error) {
	if dir, err = b.cluster(nodes, false); err == nil {
		c, err = measure(dir, nil, b.firelay, "render")
	}
	return dir, c, err
}

func (b *bench) renderAgain(dir string) error {
	time.Sleep(100 * time.Millisecond) // File times come from a coarse clock.
	start, rewritten := time.Now().Add(-50*time.Millisecond), 0
	again, err := measure(dir, nil, b.firelay, "render")
	err = errors.Join(err, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && info.ModTime().After(start) {
			rewritten++
		}
		return err
	}))
	b.report("render with no change", fmt.Sprintf("%.1f s, %d MiB", again.wall.Seconds(), again.mib))
	b.judge("  files rewritten", fmt.Sprint(rewritten), "none", rewritten == 0)
	return err
}

// peers are the stock programs, with the flat Butane files of one master and of some workers.
type peers struct {
	butane, validate string
	files            [][]byte
}

func (b *bench) newPeers(dir string) (*peers, error) {
	butane, butaneErr := measure("", nil, "go", "tool", "-n", "github.com/coreos/butane/internal")
	validate, err := measure("", nil, "go", "tool", "-n", "github.com/coreos/ignition/v2/validate")
	p := &peers{butane: strings.TrimSpace(string(butane.output)), validate: strings.TrimSpace(string(validate.output))}
	for i := range 1 + sampledWorkers {
		shown, showErr := measure(dir, nil, b.firelay, "show", nodeName(i*(large-1)/sampledWorkers), "--butane", "--secrets")
		p.files, err = append(p.files, shown.output), errors.Join(err, showErr)
	}
	return p, errors.Join(butaneErr, err)
}

// cpu scales the sample up to the whole cluster.
func (p *peers) cpu() (total time.Duration, err error) {
	for i, file := range p.files {
		translated, butaneErr := measure("", file, p.butane, "--strict")
		validated, validateErr := measure("", translated.output, p.validate, "-")
		spent := translated.cpu + validated.cpu
		if err = errors.Join(err, butaneErr, validateErr); i == 0 {
			total += spent * masters
		} else {
			total += spent * (large - masters) / sampledWorkers
		}
	}
	return total, err
}
