package encode_test

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"
	"gopkg.in/yaml.v3"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
)

// awkwardTexts are made of what means something in one of the formats.
func awkwardTexts() []string {
	pieces := []string{" ", "\n", "\t", `"`, "'", `\`, "$", "$(id)", "`", "#", ": ", "- ", "%", "{", "]", "*", "!value", "no", "007", "1.10", "null", "é", "---", "word "}
	random := rand.New(rand.NewPCG(1, 2))
	texts := append([]string{"", strings.Repeat("a long line ", 30)}, pieces...)
	for range 300 {
		var text strings.Builder
		for range 2 + random.IntN(4) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		texts = append(texts, text.String())
	}
	return texts
}

func TestParsersReadTheTextBack(t *testing.T) {
	for _, text := range awkwardTexts() {
		object := encode.Object{"text": text}
		for format, read := range map[string]func(*map[string]string) error{
			"YAML": func(got *map[string]string) error { return yaml.Unmarshal(encode.YAML(object), got) },
			"TOML": func(got *map[string]string) error { return toml.Unmarshal(encode.TOML(object), got) },
			"template": func(got *map[string]string) error {
				return yaml.Unmarshal(encode.YAML(encode.Fill([]byte("text: !value text"), object)...), got)
			},
		} {
			var got map[string]string
			if err := read(&got); err != nil || len(got) != 1 || got["text"] != text {
				t.Errorf("%s: %q came back as %q, error %v", format, text, got, err)
			}
		}
	}
}

func TestAShellReadsTheTextBack(t *testing.T) {
	var script strings.Builder
	var want []string
	for _, text := range awkwardTexts() {
		script.Write(encode.Env{"TEXT": text}.File())
		script.WriteString(`printf '%s\0' "$TEXT" ` + encode.ShellWord(text) + "\n")
		want = append(want, text, text)
	}
	shell := exec.CommandContext(t.Context(), "sh")
	shell.Stdin = strings.NewReader(script.String())
	out, err := shell.Output()
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(append(want, ""), strings.Split(string(out), "\x00")); diff != "" {
		t.Error(diff)
	}
}

func TestFill(t *testing.T) {
	const template = `
# A comment.
kind: Pod
gone: {only: !value none}
list: [a, !splice more, !when {on: b}, !when {off: c}, !value none]
---
!when {off: {kind: Secret}}
`
	docs := encode.Fill([]byte(template), encode.Object{"none": nil, "more": []int{1, 2}, "on": true, "off": false})
	docs.Label("app", "x")
	const want = "kind: Pod\nlist:\n  - a\n  - 1\n  - 2\n  - b\nmetadata:\n  labels:\n    app: x\n"
	if diff := cmp.Diff(want, string(encode.YAML(docs...))); diff != "" {
		t.Error(diff)
	}
	if !docs.Hold("Pod") || docs.Hold("Secret") {
		t.Errorf("Hold gives %t for a Pod and %t for a Secret", docs.Hold("Pod"), docs.Hold("Secret"))
	}
}

func TestOverlay(t *testing.T) {
	ours := encode.Object{"keep": 1, "drop": 2, "deep": encode.Object{"keep": 3, "set": 4}}
	got := encode.JSON(encode.Overlay(ours, encode.Object{"drop": nil, "deep": encode.Object{"set": 5}}))
	if want := `{"deep":{"keep":3,"set":5},"keep":1}` + "\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := encode.JSON(ours), `{"deep":{"keep":3,"set":4},"drop":2,"keep":1}`+"\n"; got != want {
		t.Errorf("ours became %s", got)
	}
}

func TestOverlayPodFlags(t *testing.T) {
	ours := config.Args{"address": "$(POD_IP)", "drop": "1", "feature-gates": "A=true", "enable-admission-plugins": "NodeRestriction"}
	theirs := config.Args{"drop": "", "empty": "", "text": "$(POD_IP)", "feature-gates": "B=true", "enable-admission-plugins": "AlwaysPullImages"}
	want := []string{
		"--address=$(POD_IP)", "--empty=", "--enable-admission-plugins=AlwaysPullImages,NodeRestriction",
		"--feature-gates=A=true,B=true", "--text=$$(POD_IP)",
	}
	if diff := cmp.Diff(want, encode.Flags(encode.OverlayPodFlags(ours, theirs))); diff != "" {
		t.Error(diff)
	}
}

func TestINI(t *testing.T) {
	var file encode.INI
	file.Section("A").Set("Many", "1", "2").Set("None", "")
	file.Section("B").Set("Words", encode.UnitWords([]string{"--plain=1", `a "b"`}))
	if diff := cmp.Diff("[A]\nMany=1\nMany=2\n\n[B]\nWords=--plain=1 \"a \\\"b\\\"\"\n", file.String()); diff != "" {
		t.Error(diff)
	}
}
