package config

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The minor releases of Kubernetes 1 that firelay supports.
const (
	OldestMinor = 33
	NewestMinor = 37
)

// APIPort is the port on which every API server listens.
const APIPort = 6443

// Version is a release of Kubernetes 1.
type Version struct{ Minor, Patch int }

var versionForm = regexp.MustCompile(`^[vV]?1\.(\d{1,3})\.(\d{1,3})$`)

// UnmarshalText reads a version with or without its v.
func (v *Version) UnmarshalText(text []byte) error {
	m := versionForm.FindSubmatch(text)
	if m == nil {
		return fmt.Errorf("%q is not a Kubernetes release; write all three numbers, such as v1.34.3", text)
	}
	v.Minor, _ = strconv.Atoi(string(m[1]))
	v.Patch, _ = strconv.Atoi(string(m[2]))
	return nil
}

func (v Version) String() string { return fmt.Sprintf("v1.%d.%d", v.Minor, v.Patch) }

// MAC is an Ethernet address. Its zero value means none.
type MAC [6]byte

// UnmarshalText reads the spellings with colons, hyphens, dots, spaces or no separator.
func (m *MAC) UnmarshalText(text []byte) error {
	groups := strings.FieldsFunc(string(text), func(r rune) bool { return strings.ContainsRune(":-. ", r) })
	for i, group := range groups {
		if len(groups) == len(m) && len(group) == 1 { // BSD tools drop leading zeros.
			groups[i] = "0" + group
		}
	}
	raw, err := hex.DecodeString(strings.Join(groups, ""))
	if err != nil || len(raw) != len(m) || MAC(raw).IsZero() {
		return fmt.Errorf("%q is not a MAC address; write one such as 52:54:00:a1:9c:ae", text)
	}
	*m = MAC(raw)
	return nil
}

// IsZero reports whether there is no address.
func (m MAC) IsZero() bool { return m == MAC{} }

func (m MAC) String() string { return net.HardwareAddr(m[:]).String() }

// Endpoint is a host and port. Its zero value means none.
type Endpoint struct {
	Host Host
	Port uint16
}

// UnmarshalText reads host[:port], with or without https://.
func (e *Endpoint) UnmarshalText(text []byte) error {
	address := strings.TrimSuffix(strings.TrimPrefix(string(text), "https://"), "/")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), strconv.Itoa(APIPort)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 || strings.HasPrefix(host, "*") || e.Host.UnmarshalText([]byte(host)) != nil {
		return fmt.Errorf("%q is not an endpoint; write host[:port], such as k8s.example.com:6443", text)
	}
	e.Port = uint16(number)
	return nil
}

// IsZero reports whether there is no endpoint.
func (e Endpoint) IsZero() bool { return e == Endpoint{} }

func (e Endpoint) String() string {
	return net.JoinHostPort(string(e.Host), strconv.Itoa(int(e.Port)))
}

// URL returns the endpoint as an https URL.
func (e Endpoint) URL() string { return "https://" + e.String() }

// PortRange is a run of ports, ends included.
type PortRange struct{ First, Last uint16 }

// UnmarshalText reads a port or first-last.
func (r *PortRange) UnmarshalText(text []byte) error {
	from, to, isRange := strings.Cut(string(text), "-")
	if !isRange {
		to = from
	}
	low, lowErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
	high, highErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
	if lowErr != nil || highErr != nil || low == 0 || low > high {
		return fmt.Errorf("%q is not a port or range; write one such as 30000-32767", text)
	}
	*r = PortRange{uint16(low), uint16(high)}
	return nil
}

// Contains reports whether the port is in the range.
func (r PortRange) Contains(port uint16) bool { return r.First <= port && port <= r.Last }

func (r PortRange) String() string { return fmt.Sprintf("%d-%d", r.First, r.Last) }

// Duration is a length of time that may be written in days.
type Duration time.Duration

// UnmarshalText reads forms such as 90d, 12h and 30s.
func (d *Duration) UnmarshalText(text []byte) error {
	value := strings.ToLower(string(text))
	length, err := time.ParseDuration(value)
	if days, ok := strings.CutSuffix(value, "d"); ok {
		var count uint64
		count, err = strconv.ParseUint(days, 10, 16)
		length = time.Duration(count) * 24 * time.Hour
	}
	if err != nil || length <= 0 {
		return fmt.Errorf("%q is not a length of time; write one such as 90d, 12h or 30s", text)
	}
	*d = Duration(length)
	return nil
}

func (d Duration) String() string { return time.Duration(d).String() }

func parseAddr(text string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(text)
	if prefix, prefixErr := netip.ParsePrefix(text); prefixErr == nil {
		return addr, fmt.Errorf("%q has a prefix length; write %s, and put a node's subnet in link.subnet", text, prefix.Addr())
	}
	if err != nil || addr.Zone() != "" || addr.IsUnspecified() || addr.IsMulticast() {
		return netip.Addr{}, fmt.Errorf("%q is not a machine's IP address; write one such as 192.0.2.11, without leading zeros", text)
	}
	return addr.Unmap(), nil
}

func parsePrefix(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	switch {
	case err != nil || prefix.Addr().Is4In6():
		return netip.Prefix{}, fmt.Errorf("%q is not an address range; write one such as 10.2.0.0/16", text)
	case prefix != prefix.Masked():
		return netip.Prefix{}, fmt.Errorf("%s has host bits set; write %s if that is the range you mean", prefix, prefix.Masked())
	}
	return prefix, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("write true or false")
}
