package certpem_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/firelay-project/firelay/internal/certpem"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

func TestNoCertificateIsDropped(t *testing.T) {
	c := tc.New(t, "")
	c.WriteCA("a")
	c.WriteCA("b")
	a, b := c.Read("a.crt"), c.Read("b.crt")
	prefixed := func(prefix string) string { return prefix + strings.ReplaceAll(b, "\n", "\n"+prefix) }
	for name, text := range map[string]string{
		"byte-order marks": strings.ReplaceAll("\ufeff"+a+"\ufeff"+b, "\n", "\r\n"),
		"no line break":    strings.TrimSpace(a) + b,
		"indented":         a + prefixed("  "),
		"on one line":      a + strings.ReplaceAll(b, "\n", " "),
		"typeset dashes":   a + strings.ReplaceAll(b, "-----", "—–"),
		"among other text": "Subject: a\n" + a + c.Read("a.key") + prefixed("# ") + "\n" + b,
	} {
		if certs, err := certpem.Parse([]byte(text)); err != nil || string(certpem.Encode(certs...)) != a+b {
			t.Errorf("%s: %d certificates, %v", name, len(certs), err)
		}
	}
	for text, want := range map[string]string{
		a + b[:200]:           fmt.Sprintf("on line %d, a certificate that is cut short", strings.Count(a, "\n")+1),
		b[:200] + a:           "on line 1, a certificate that is cut short",
		a + b[200:]:           "cut short",
		a + b[:100] + b[108:]: "a damaged certificate",
		a + strings.ReplaceAll(b, "CERT", "TRUSTED CERT"): "a TRUSTED CERTIFICATE block",
	} {
		_, err := certpem.Parse([]byte(text))
		tc.Contains(t, fmt.Sprint(err), want)
	}
}
