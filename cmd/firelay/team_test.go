package main

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/pki"
	"github.com/firelay-project/firelay/internal/secrets"
	tc "github.com/firelay-project/firelay/internal/testcluster"
)

// way is how a team shares its store.
type way struct {
	name                       string
	encrypted, inGit, asDriver bool
}

// team plays operators who share a cluster through real git, and knows what each must have.
type team struct {
	way
	t      *testing.T
	random *rand.Rand
	head   string
	added  int
	// hostKeys has the first key of each node. forgotten nodes are never listed again.
	hostKeys  map[config.Name]string
	forgotten map[config.Name]bool
}

// history is what a commit and its ancestors have seen.
type history struct {
	listed, known map[config.Name]bool
	dead          map[string]bool // Keys that were replaced or forgotten.
}

func (h history) clone() history {
	return history{maps.Clone(h.listed), maps.Clone(h.known), maps.Clone(h.dead)}
}

type commit struct {
	history
	id, store string
}

type operator struct {
	*team
	*tc.Cluster
	history
	commits []commit
	live    []string
}

func (o *operator) try(argv ...string) (string, error) {
	output, err := command(o.Cluster, argv...).CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (o *operator) run(argv ...string) string {
	o.t.Helper()
	output, err := o.try(argv...)
	if err != nil {
		o.t.Fatalf("%s: %v\n%s", argv, err, output)
	}
	return output
}

func (o *operator) store() string {
	if o.encrypted {
		return secrets.EncryptedFile
	}
	return secrets.PlainFile
}

func secretsOf(b *pki.Bundle) (list []string) {
	for _, pair := range b.Leaves {
		list = append(list, pair.Key)
	}
	for _, key := range b.HostKeys {
		list = append(list, key.Private)
	}
	return append(list, b.Tokens["burst"].Secret)
}

func (o *operator) writeClusterFile() {
	text := o.head
	maps.DeleteFunc(o.listed, func(name config.Name, _ bool) bool { return o.forgotten[name] })
	for _, name := range slices.Sorted(maps.Keys(o.listed)) {
		text += fmt.Sprintf("  - {name: %s, role: worker}\n", name)
	}
	o.Write("cluster.yaml", text)
}

func (o *operator) check(b *pki.Bundle) {
	o.t.Helper()
	for name := range o.known {
		if o.hostKeys[name] == "" {
			o.hostKeys[name] = b.HostKeys[name].Private
		}
		if key := o.hostKeys[name]; !o.forgotten[name] && (key == "" || b.HostKeys[name].Private != key) {
			o.t.Fatalf("the host key of %s is lost", name)
		}
	}
	if slices.ContainsFunc(secretsOf(b), func(key string) bool { return o.dead[key] }) {
		o.t.Fatal("a key that was ended is back")
	}
}

// render fails if a key is issued that nobody asked for.
func (o *operator) render(asked func(id string) bool) {
	o.t.Helper()
	o.writeClusterFile()
	job := o.Job()
	job.Renew = func(e pki.Entry) bool { return asked(pki.ID(e.Holder, e.Name)) }
	tc.Check(o.t, job.Write(o.t.Context()))
	for _, change := range job.Keys.Changes {
		if !asked(change.ID) {
			o.t.Fatalf("%s was lost, and issued again: %s", change.ID, change.Reason)
		}
	}
	now := secretsOf(job.Keys.Bundle)
	for _, key := range o.live {
		o.dead[key] = o.dead[key] || !slices.Contains(now, key)
	}
	o.live = now
	o.check(job.Keys.Bundle)
	o.run("git", "add", "-A")
	o.run("git", "commit", "-q", "--allow-empty", "-m", "step")
	o.commits = append(o.commits, commit{o.clone(), o.run("git", "rev-parse", "HEAD"), o.Read(o.store())})
}

func nothing(string) bool { return false }

func heldBy(name config.Name) func(string) bool {
	return func(id string) bool { return strings.HasPrefix(id, string(name)+"/") }
}

// pick returns a node that was once added, or "".
func (o *operator) pick() config.Name {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(o.known)), func(name config.Name) bool { return o.forgotten[name] })
	return append(names, "")[o.random.IntN(len(names)+1)]
}

func (o *operator) edit() {
	switch name, step := o.pick(), o.random.IntN(6); {
	case step == 0:
		o.t.Log("renew the pool's token")
		o.render(heldBy("burst"))
	case name == "":
		o.added++
		name = config.Name(fmt.Sprint("n", o.added))
		o.listed[name], o.known[name] = true, true
		o.t.Log("add", name)
		o.render(heldBy(name))
	case o.listed[name] && step < 3:
		o.t.Log("renew", name)
		o.render(heldBy(name))
	case o.listed[name]:
		o.t.Log("remove", name)
		delete(o.listed, name)
		o.render(nothing)
	case step < 3:
		o.t.Log("bring back", name)
		o.listed[name] = true
		o.render(nothing)
	default:
		o.t.Log("forget", name)
		o.writeClusterFile()
		o.run("firelay", "forget", string(name))
		o.forgotten[name] = true
		o.render(nothing)
	}
}

// merge takes in a commit that git has. The cluster file is left out of it: the model writes that.
func (o *operator) merge(theirs commit) {
	if output, err := o.try("git", "merge", "-q", "--no-edit", theirs.id); err != nil && o.asDriver {
		o.t.Fatalf("the driver left a conflict:\n%s", output)
	}
	if !o.inGit {
		o.Write(".firelay-theirs", theirs.store)
		o.run("firelay", "merge", ".firelay-theirs")
	} else if !o.asDriver {
		o.run("firelay", "merge")
	}
	maps.Copy(o.listed, theirs.listed)
	maps.Copy(o.known, theirs.known)
	for key, dead := range theirs.dead {
		o.dead[key] = o.dead[key] || dead
	}
	o.render(nothing)
}

func (o *operator) last() commit { return o.commits[len(o.commits)-1] }

func (o *operator) older() commit { return o.commits[o.random.IntN(len(o.commits))] }

// restoreOldStore is refused unless the old store is as good as the new one.
func (o *operator) restoreOldStore() {
	o.Write(".firelay-newest", o.Read(o.store()))
	o.Write(o.store(), o.older().store)
	if job := o.Job(); job.Open(o.t.Context()) == nil {
		o.check(job.State.Bundle)
	}
	o.run("firelay", "merge", ".firelay-newest")
	o.render(nothing)
}

func (o *operator) workOnStaleCheckout() {
	newest, old := o.last(), o.older()
	o.run("git", "reset", "-q", "--hard", old.id)
	o.Write(o.store(), old.store)
	o.history, o.live = old.clone(), nil
	tc.Check(o.t, os.RemoveAll(o.Path("out"))) // It would give the checkout away.
	o.render(nothing)
	o.edit()
	o.merge(newest)
}

func TestTwoOperatorsLoseAndReviveNoKey(t *testing.T) {
	key, err := age.GenerateX25519Identity()
	tc.Check(t, err)
	for name, value := range map[string]string{
		secrets.KeyVariable: key.String(), "GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_AUTHOR_NAME": "test", "GIT_AUTHOR_EMAIL": "test@example.com", "GIT_COMMITTER_NAME": "test", "GIT_COMMITTER_EMAIL": "test@example.com",
	} {
		t.Setenv(name, value)
	}
	for seed, w := range []way{
		{"age with the driver", true, true, true}, {"age by hand", true, true, false},
		{"plain in git", false, true, false}, {"plain beside git", false, false, true},
	} {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			head := tc.Head + "pools: [{name: burst}]\nnetwork: {plugin: none}"
			if w.encrypted {
				head += fmt.Sprintf("\nsecrets: {recipients: [%s]}", key.Recipient())
			}
			play(&team{w, t, rand.New(rand.NewPCG(uint64(seed), *teamSeed)), head + tc.Nodes, 0, map[config.Name]string{}, map[config.Name]bool{}})
		})
	}
}

var (
	teamSeed  = flag.Uint64("team-seed", 1, "the seed of the operators' moves")
	teamSteps = flag.Int("team-steps", 16, "how many moves they make")
)

func play(team *team) {
	var pair [2]*operator
	for i := range pair {
		o := &operator{team: team, Cluster: tc.New(team.t, "")}
		tc.Check(o.t, os.Remove(o.Path("cluster.yaml")))
		if o.run("git", "init", "-q"); team.asDriver {
			o.run("git", "config", "merge.firelay.driver", "firelay merge %O %A %B")
		}
		pair[i] = o
	}
	first, second := pair[0], pair[1]
	first.run("firelay", "init")
	ignored := first.Read(".gitignore") + "cluster.yaml\n"
	if team.inGit {
		ignored = strings.Replace(ignored, secrets.PlainFile, "", 1)
	}
	first.Write(".gitignore", ignored)
	first.history = history{map[config.Name]bool{"a": true}, map[config.Name]bool{"a": true}, map[string]bool{}}
	first.render(func(string) bool { return true })
	second.run("git", "pull", "-q", first.Dir)
	second.Write(second.store(), first.last().store)
	second.history = first.clone()
	second.render(nothing)

	pull := func(i int) {
		team.t.Log("operator", i, "merges")
		pair[i].run("git", "fetch", "-q", pair[1-i].Dir)
		pair[i].merge(pair[1-i].last())
	}
	for range *teamSteps {
		switch i, step := team.random.IntN(2), team.random.IntN(10); step {
		case 0, 1:
			pull(i)
		case 2:
			pair[i].restoreOldStore()
		case 3:
			pair[i].workOnStaleCheckout()
		default:
			pair[i].edit()
		}
	}
	pull(0)
	pull(1)
	if first.Read("out/ignition/m1.ign") != second.Read("out/ignition/m1.ign") || !slices.Equal(slices.Sorted(slices.Values(first.live)), slices.Sorted(slices.Values(second.live))) {
		team.t.Error("the two have other keys in the end")
	}
}
