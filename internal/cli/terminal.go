package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/encode"
)

type terminal struct{ in, out, err *os.File }

func newTerminal() terminal { return terminal{os.Stdin, os.Stdout, os.Stderr} }

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

type colour string

const (
	bold   colour = "1"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

// paint colours text that goes to a terminal, unless NO_COLOR is set.
func paint(to *os.File, c colour, text string) string {
	if os.Getenv("NO_COLOR") != "" || !isTerminal(to) {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// printf prints a line of a result.
func (t terminal) printf(format string, args ...any) { fmt.Fprintf(t.out, format+"\n", args...) }

// sayf prints a line of a message.
func (t terminal) sayf(format string, args ...any) { fmt.Fprintf(t.err, format+"\n", args...) }

func (t terminal) write(data []byte, err error) error {
	if err == nil {
		_, err = t.out.Write(data)
	}
	return err
}

func printJSON[T any](t terminal, value T) error {
	encoder := json.NewEncoder(t.out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func (t terminal) printTable(rows [][]string) error {
	return writeTable(t.out, rows)
}

func writeTable(to io.Writer, rows [][]string) error {
	w := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	return w.Flush()
}

func (t terminal) printError(err error) {
	if problems, ok := errors.AsType[config.Problems](err); ok && problems.Error() == err.Error() {
		t.printProblems(problems)
		t.sayf("%s found.", count(len(folded(problems)), "problem"))
		return
	}
	t.sayf("%s %s", paint(t.err, red, "firelay:"), strings.TrimSpace(err.Error()))
}

// progress shows a bar on a terminal once a stage has taken half a second.
func (t terminal) progress(stage string) func(total int) {
	if !isTerminal(t.err) {
		return nil
	}
	var bar *progressbar.ProgressBar
	var once sync.Once
	var done atomic.Int64
	start := time.Now()
	return func(total int) {
		if done.Add(1); time.Since(start) < 500*time.Millisecond {
			return
		}
		once.Do(func() {
			bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(t.err), progressbar.OptionSetDescription(stage),
				progressbar.OptionShowCount(), progressbar.OptionClearOnFinish(), progressbar.OptionThrottle(100*time.Millisecond))
		})
		_ = bar.Set64(done.Load()) // A bar that cannot be drawn is no reason to stop.
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// some lists the first few names.
func some[T ~string](list []T) string {
	const most = 6
	names := encode.Words(list)
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return strings.Join(names, ", ")
}
