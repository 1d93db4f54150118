package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"time"
)

const requests, crowd = 2000, 500

func (b *bench) serve() error {
	few, err := b.startServer(5)
	if err != nil {
		return err
	}
	defer few.stop()
	many, err := b.startServer(large)
	if err != nil {
		return err
	}
	defer many.stop()

	times := map[*server][]time.Duration{}
	for i := range requests {
		for _, s := range []*server{few, many} {
			start := time.Now()
			if _, err := s.get("ignition", masters+i*7919%(s.nodes-masters)); err != nil {
				return err
			}
			times[s] = append(times[s], time.Since(start))
		}
	}
	quick, slow := median(times[few]).Seconds(), median(times[many]).Seconds()
	b.report("serve: a config among 5 nodes, and among 5,000", fmt.Sprintf("%.2f ms, %.2f ms", quick*1000, slow*1000))
	b.judge("  slower among 5,000", fmt.Sprintf("%.2f times", slow/quick), "at most 2", slow/quick <= 2)

	var group sync.WaitGroup
	var served atomic.Int32
	start := time.Now()
	for i := range crowd {
		group.Go(func() {
			if many.boots(i) {
				served.Add(1)
			}
		})
	}
	group.Wait()
	b.judge("  500 machines at once that got their own config", fmt.Sprintf("%d in %.2f s", served.Load(), time.Since(start).Seconds()), "all", served.Load() == crowd)
	return nil
}

// server is firelay serve on the loopback address.
type server struct {
	*exec.Cmd
	nodes int
	url   string
}

var listening = regexp.MustCompile(`address=(\S+)`)

func (b *bench) startServer(nodes int) (*server, error) {
	dir, err := b.cluster(nodes, true)
	if err == nil {
		_, err = measure(dir, nil, b.firelay, "render")
	}
	s := &server{Cmd: exec.Command(b.firelay, "serve", "--listen=127.0.0.1:0", "--any-address"), nodes: nodes}
	s.Dir = dir
	log, pipeErr := s.StderrPipe()
	if err = errors.Join(err, pipeErr); err == nil {
		err = s.Start()
	}
	if err != nil {
		return nil, err
	}
	line, _ := bufio.NewReader(log).ReadString('\n') // No line is reported below.
	go func() { _, _ = io.Copy(io.Discard, log) }()
	address := listening.FindStringSubmatch(line)
	if address == nil {
		s.stop()
		return nil, fmt.Errorf("serve did not start: %s", line)
	}
	s.url = "http://" + address[1]
	return s, nil
}

func (s *server) stop() { _, _ = s.Process.Kill(), s.Wait() }

// client opens a connection for each request, as a booting machine does.
var client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}

func (s *server) get(route string, node int) ([]byte, error) {
	response, err := client.Get(fmt.Sprintf("%s/%s?mac=%s", s.url, route, nodeMAC(node)))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", route, response.Status)
	}
	return io.ReadAll(response.Body)
}

// boots takes a machine's three steps, and reports whether it got its own config.
func (s *server) boots(node int) bool {
	_, chainErr := s.get("boot.ipxe", node)
	_, scriptErr := s.get("ipxe", node)
	got, configErr := s.get("ignition", node)
	want, err := os.ReadFile(filepath.Join(s.Dir, "out", "ignition", nodeName(node)+".ign"))
	return errors.Join(chainErr, scriptErr, configErr, err) == nil && bytes.Equal(got, want)
}
