package textfile

import "testing"

func TestDecode(t *testing.T) {
	for saved, want := range map[string]string{
		"":                             "",
		"é\n":                          "é\n",
		"\ufeffé\r\nb\r":               "é\nb\n",
		"\xff\xfe\xe9\x00\r\x00\n\x00": "é\n",
		"\xfe\xff\x00\xe9\x00\n":       "é\n",
		"\xff\xfea\x00b":               "a\ufffd",
		"\xe9\n":                       "\xe9\n",
		"\ufeff\xe9\n":                 "\xe9\n",
		"a\x00\n\x00":                  "a\x00\n\x00",
	} {
		if got := string(Decode([]byte(saved))); got != want {
			t.Errorf("%q gives %q, not %q", saved, got, want)
		}
	}
}
