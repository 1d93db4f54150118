package main

import (
	"crypto/ed25519"
	"errors"
	"io"
	"net"
	"regexp"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/firelay-project/firelay/internal/remote"
)

// fleet is an ssh server on loopback that answers for every node of a rendered cluster.
type fleet struct {
	net.Listener
	dir    string
	config *ssh.ServerConfig
}

func startFleet(dir string) (*fleet, error) {
	_, key, keyErr := ed25519.GenerateKey(nil)
	signer, signerErr := ssh.NewSignerFromKey(key)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(keyErr, signerErr, err); err != nil {
		return nil, err
	}
	f := &fleet{listener, dir, &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return nil, nil }}}
	f.config.AddHostKey(signer)
	go func() {
		for conn, err := f.Accept(); err == nil; conn, err = f.Accept() {
			go f.serve(conn)
		}
	}()
	return f, nil
}

func (f *fleet) port() int { return f.Addr().(*net.TCPAddr).Port }

// distant is a connection on which all that is written arrives a round trip later.
type distant struct {
	net.Conn
	packets chan packet
}

type packet struct {
	data []byte
	due  time.Time
}

func (d distant) Write(data []byte) (int, error) {
	d.packets <- packet{append([]byte{}, data...), time.Now().Add(roundTrip)}
	return len(data), nil
}

func (f *fleet) serve(conn net.Conn) {
	defer conn.Close()
	time.Sleep(roundTrip) // TCP's own handshake.
	far, ended := distant{conn, make(chan packet, 1024)}, make(chan struct{})
	defer close(ended)
	go func() {
		for {
			select {
			case <-ended:
				return
			case p := <-far.packets:
				time.Sleep(time.Until(p.due))
				_, _ = conn.Write(p.data) // The reader sees the end too.
			}
		}
	}()
	login, sessions, requests, err := ssh.NewServerConn(far, f.config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range sessions {
		if session, requests, err := offer.Accept(); err == nil {
			go f.runSession(login.User(), session, requests)
		}
	}
}

var (
	callForm = regexp.MustCompile(`' firelay-(\S+) \d+ "\$SSH_CLIENT"(.*)$`)
	wordForm = regexp.MustCompile(`'([^']*)'`)
)

// A call that goes wrong here fails the command that is being timed.
func (f *fleet) runSession(node string, session ssh.Channel, requests <-chan *ssh.Request) {
	defer func() { _ = session.Close() }()
	for request := range requests {
		var exec struct{ Line string }
		if _ = request.Reply(true, nil); request.Type != "exec" || ssh.Unmarshal(request.Payload, &exec) != nil {
			continue
		}
		call := callForm.FindStringSubmatch(exec.Line)
		command := remote.Command{Name: call[1]}
		for _, word := range wordForm.FindAllStringSubmatch(call[2], -1) {
			command.Args = append(command.Args, word[1])
		}
		_, _ = io.WriteString(session, "\nfirelay-begins\n")
		if command.Name == "keep" {
			_, _ = io.WriteString(session, "\nfirelay-asks \n")
		}
		command.Input, _ = io.ReadAll(session)
		if results, err := f.answer(node, command); err == nil {
			_, _ = io.WriteString(session, results)
			_, _ = session.SendRequest("exit-status", false, make([]byte, 4))
		}
		return
	}
}
