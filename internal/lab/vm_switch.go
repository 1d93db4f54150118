//go:build e2e

package lab

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func (ns namespace) newTap(t *testing.T) string {
	t.Helper()
	name := fmt.Sprint("tap", serial.Add(1))
	ns.script(t, fmt.Sprintf("ip tuntap add %s mode tap && ip link set %[1]s master br0 up", name))
	return name
}

// plainPort returns a cable to the site's bridge, as QEMU's -netdev takes it.
func (ns namespace) plainPort(t *testing.T) string {
	t.Helper()
	return "tap,script=no,downscript=no,ifname=" + ns.newTap(t)
}

// taggedPort returns a cable that carries the site's network as a VLAN, and nothing else.
// The lab sets the tags itself, since a host's kernel may know no VLANs.
func (ns namespace) taggedPort(t *testing.T, vlan uint16) string {
	t.Helper()
	name := ns.newTap(t)
	tap := must(inside(ns, func() (*os.File, error) { return openTap(name) }))(t)
	listener := must(inside(ns, func() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") }))(t)
	t.Cleanup(func() { check(t, errors.Join(listener.Close(), tap.Close())) })
	tag := binary.BigEndian.AppendUint16([]byte{0x81, 0x00}, vlan)
	go func() {
		for { // QEMU connects anew each time that its machine is powered on.
			cable, err := listener.Accept()
			if err != nil {
				return
			}
			go addTags(cable, tap, tag)
			stripTags(tap, cable, tag)
			_ = cable.Close() // Its other end has gone.
		}
	}()
	return "socket,connect=" + listener.Addr().String()
}

func openTap(name string) (*os.File, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
	return os.NewFile(uintptr(fd), name), err
}

// A tag follows a frame's two addresses. On QEMU's cable, each frame follows its length.
const tagOffset = 12

func addTags(cable io.Writer, tap io.Reader, tag []byte) {
	frame := make([]byte, 1<<16)
	for {
		size, err := tap.Read(frame)
		if err != nil {
			return
		}
		length := binary.BigEndian.AppendUint32(nil, uint32(size+len(tag)))
		if _, err := cable.Write(slices.Concat(length, frame[:tagOffset], tag, frame[tagOffset:size])); err != nil {
			return
		}
	}
}

func stripTags(tap io.Writer, cable io.Reader, tag []byte) {
	var size uint32
	for binary.Read(cable, binary.BigEndian, &size) == nil {
		frame := make([]byte, size)
		if _, err := io.ReadFull(cable, frame); err != nil {
			return
		}
		if rest, isTagged := bytes.CutPrefix(frame[tagOffset:], tag); isTagged {
			_, _ = tap.Write(slices.Concat(frame[:tagOffset], rest)) // A switch may drop a frame.
		}
	}
}
