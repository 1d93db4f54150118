package remote

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	tc "github.com/firelay-project/firelay/internal/testcluster"
	"github.com/firelay-project/firelay/internal/testnode"
)

const patience = 10 * time.Minute

func newNode(t *testing.T) *testnode.Node {
	t.Helper()
	t.Parallel()
	n := testnode.New(t)
	n.Write("/etc/firelay/node.env", "NODE_NAME=m1\n")
	return n
}

// login runs some lines of bash before the command.
func login(n *testnode.Node, lines string) func(string) *exec.Cmd {
	return func(line string) *exec.Cmd { return n.Login(lines + "\n" + line) }
}

func TestArgumentsAndInputStayText(t *testing.T) {
	n := newNode(t)
	args := []string{"it's", "$(exit 1)", "two\nlines", ""}
	got, err := Command{Name: "test", Script: `printf '[%s]' "$@" "$client" "$(cat)"`, Args: args, Input: []byte("`a`")}.Run(t.Context(), patience, login(n, ""))
	if want := "[" + strings.Join(args, "][") + "][198.51.100.7][`a`]"; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestAHungCallIsGivenUp(t *testing.T) {
	n := newNode(t)
	for _, c := range []Command{{Name: "test"}, {Name: "test", Grace: 100 * time.Millisecond}} {
		for _, hang := range []string{"exec sleep infinity", "while echo banner; do sleep 0.01; done", "printf '" + begins + "'; exec sleep infinity"} {
			_, err := c.Run(t.Context(), 100*time.Millisecond, login(n, hang))
			tc.Contains(t, fmt.Sprint(err), "no answer within --timeout, 100ms")
		}
	}
}

func TestWhatALoginPrintsIsNoAnswer(t *testing.T) {
	n := newNode(t)
	c := Command{Name: "test", Script: "echo result", Answer: func(context.Context, []string) bool {
		t.Error("the login asked")
		return true
	}}
	got, err := c.Run(t.Context(), patience, login(n, `printf '\nfirelay-asks this\nWelcome'`))
	if err != nil || got != "result\n" {
		t.Errorf("got %q, %v", got, err)
	}
	for _, code := range []string{"0", "3"} {
		_, err := c.Run(t.Context(), patience, login(n, "echo Change your password; exit "+code))
		tc.Contains(t, fmt.Sprint(err), "exit status "+code+": Change your password")
		if exit, _ := errors.AsType[*ExitError](err); exit.Began {
			t.Error("the login's exit status counts as the script's")
		}
	}
}

func TestResultsStayOutOfErrors(t *testing.T) {
	got, err := Command{Name: "test", Script: "echo key; echo why >&2; exit 4"}.Run(t.Context(), patience, login(newNode(t), ""))
	if got != "key\n" || fmt.Sprint(err) != "exit status 4: why" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAScriptAsksAndWaits(t *testing.T) {
	var questions []string
	c := Command{
		Name: "test", Input: []byte("yes\n"), Script: `head -c 4 >&2; ! ask a b && [[ ! $alone ]] && ask`,
		Answer: func(_ context.Context, question []string) bool {
			questions = append(questions, fmt.Sprint(question))
			return len(question) == 0
		},
	}
	_, err := c.Run(t.Context(), patience, login(newNode(t), ""))
	if err != nil || !slices.Equal(questions, []string{"[a b]", "[]"}) {
		t.Errorf("asked %q, %v", questions, err)
	}
}

func TestAScriptThatWaitsShowsThatItLives(t *testing.T) {
	n := newNode(t)
	got, err := Command{Name: "test", Script: "ask", Input: []byte("wait\nwait\nyes\n")}.Run(t.Context(), patience, login(n, ""))
	if err != nil || !strings.HasSuffix(got, "firelay-asks \n\n\n") {
		t.Errorf("want a tick for each wait, got %q, %v", got, err)
	}

	answer := make(chan bool, 1)
	var said []string
	last := await(answer, writerFunc(func(data []byte) {
		said = append(said, string(data))
		if len(said) == 2 {
			answer <- true
		}
	}), time.Millisecond)
	if last != "yes" || len(said) < 2 || said[1] != "wait\n" {
		t.Errorf("said %q, and then %q", said, last)
	}
}

type writerFunc func([]byte)

func (writerFunc) Close() error { return nil }

func (w writerFunc) Write(data []byte) (int, error) {
	w(data)
	return len(data), nil
}

// A late answer belongs to an earlier question.
func TestAScriptThatWasLeftAloneStaysSo(t *testing.T) {
	const silence = `read() { unset -f read; return 142; }; ` // As after its time limit.
	for _, c := range []Command{{Name: "test"}, {Name: "test", Script: silence, Input: []byte("yes\n")}} {
		c.Script += `! ask && ! ask && echo "alone=$alone"`
		t.Run("", func(t *testing.T) {
			got, err := c.Run(t.Context(), patience, login(newNode(t), ""))
			tc.Check(t, err)
			tc.Contains(t, got, "alone=yes")
		})
	}
}

func TestACallerThatLeavesGivesNoAnswer(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	questions := make(chan []string, 1)
	questions <- nil
	c := Command{Answer: func(context.Context, []string) bool { interrupt(); return false }}
	c.talk(ctx, writerFunc(func(data []byte) {
		if len(data) > 0 {
			t.Errorf("it said %q", data)
		}
	}), questions, patience)
}
