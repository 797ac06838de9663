package main

import (
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/runagent/runagent/schema"
)

// attesting is a campaign with `attest`, whose repositories have the tag start, and whose key is in lead.pem.
func attesting(t *testing.T) *lead {
	t.Helper()
	l := newLead(t)
	l.Sh(`echo 'attest: true' >> campaign/campaign.yaml; git commit -qam Attest; git tag start; git -C ../engine tag start; runagent key > ../lead.pem`)
	return l
}

// approved takes a new contract, whose worker runs a script, as far as its promotion.
func (l *lead) approved(id, script string) {
	l.Helper()
	l.accept("{id: " + id + ", goal: A secret goal., write: {engine: ['**'], research: [notes]}, " +
		"criteria: [{id: there, text: It is there., run: test -d " + l.Work + "}, {id: clear, text: It is clear.}]}")
	l.Write("agents/worker.sh", script+`; echo '{"type":"session","id":"session-'$RUNAGENT_RUN'","model":"/models/small.gguf"}'; runagent checkpoint --summary Done.`)
	l.Run("launch", "--role", "worker", "--contract", id)
	l.Run("check", id)
	l.Run("launch", "--role", "reviewer", "--contract", id)
}

// audits runs the audit in a folder, and wants the proofs and contracts, newest first.
func (l *lead) audits(dir, arguments, want string) gjson.Result {
	l.Helper()
	answer := gjson.Parse(l.Sh(`cd "$1"; runagent audit --json `+arguments+` || test $? = 1`, filepath.Join(l.Work, dir)))
	var got []string
	for _, c := range answer.Get("commits").Array() {
		got = append(got, strings.TrimSuffix(c.Get("proof").Str+":"+c.Get("contract").Str, ":"))
	}
	if strings.Join(got, " ") != want || answer.Get("ok").Bool() == strings.Contains(want, "none") {
		l.Errorf("the audit in %s gave %q, want %q: %s", dir, got, want, answer.Get("reasons"))
	}
	return answer
}

// statements returns the payloads on the evidence branch of a repository.
func (l *lead) statements(repo string) (payloads []gjson.Result) {
	l.Helper()
	files := l.Sh(`cd "$1"; git ls-tree -r --object-only runagent-evidence 2>/dev/null | git cat-file --batch=''`, filepath.Join(l.Work, repo))
	for file := range strings.FieldsSeq(files) {
		payload, err := base64.StdEncoding.DecodeString(gjson.Get(file, "payload").Str)
		l.Check(err)
		l.Check(schema.Validate("statement", payload))
		payloads = append(payloads, gjson.ParseBytes(payload))
	}
	return payloads
}

func TestProofTravelsWithAClone(t *testing.T) {
	t.Parallel()
	l := attesting(t)
	l.approved("a", "echo even >> src/round.txt; mkdir ../research/notes; echo why > ../research/notes/why")
	l.Run("promote", "a")
	l.Sh(`mkdir ../colleague; cd ../colleague; git clone -q ../engine; git clone -q ../research; find . -type f | xargs ls -l --full-time > ../before`)
	l.audits("colleague/research", "start.. --key ../../lead.pem", "tree:a")
	l.audits("colleague/engine/src", "--key ../../../lead.pem", "tree:a none")
	l.Holds(l.Sh(`cd ../colleague/engine/src; env -u HOME runagent audit start.. --path round.txt --key ../../../lead.pem`),
		"older than the range", "2-2", "a, by worker (command, small.gguf); approved by reviewer (command, model unknown)")
	l.Sh(`cd ../colleague; find . -type f | xargs ls -l --full-time | cmp - ../before`)

	signed := l.statements("engine")[0]
	l.Holds(signed.Raw, "!secret", "!"+l.Work, "!/models", "!notes/why", `"path":"src/round.txt"`,
		`[{"id":"there","result":"passed"},{"id":"clear","result":"reviewed"}]`,
		l.Sh(`cd ../engine; echo '{"gitCommit":"'$(git rev-parse HEAD)'","gitTree":"'$(git rev-parse HEAD^{tree})'"}'`),
		l.Sh(`runagent export a --output ../a.json > /dev/null; sha256sum ../a.json | cut -c1-64`))

	colleague := *l
	colleague.Dir = filepath.Join(l.Work, "colleague/research")
	l.Holds(colleague.Sh("runagent status"), "!no contracts yet", "Landed from other clones", "a: "+l.Sh("git rev-parse --short=12 HEAD")+" in research")
	l.Write("after.yaml", "{id: b, goal: More., write: {}, depends_on: [a], criteria: [{id: clear, text: It is clear.}]}")
	for _, command := range []string{"contract submit ../../contract.yaml", "contract validate ../../contract.yaml", "contract submit ../../after.yaml", "status a"} {
		colleague.refuses(command, "has landed from another clone")
	}
	l.Holds(l.Sh("runagent status; git remote add origin ../nowhere"), "!other clones")
	l.Holds(l.refuses("attest --push", "nowhere"), "ls-remote")
}

func TestCrashLosesAndDoublesNoStatement(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, at, first, then string }{
		{"before the branch moves", "*/engine*--ff-only*", ":", "runagent promote a"},
		{"before any statement", "*/engine*fast-import*", ":", "runagent drive"},
		{"between two repositories", "*/engine*fast-import*", git + ` "$@"`, "runagent promote a"},
		{"after the last", "*/research*fast-import*", git + ` "$@"`, "runagent attest --all"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			l := attesting(t)
			l.approved("a", "echo even >> src/round.txt; mkdir ../research/notes; echo why > ../research/notes/why")
			l.Write("crash/script", "#!/bin/sh\ncase \"$(pwd -P) $*\" in "+c.at+") "+c.first+"; kill -9 $PPID; exit 1;; esac\nexec "+git+` "$@"`)
			l.Sh(`install ../crash/script ../crash/git; PATH=$1/crash:$PATH runagent promote a || test $? = 137`, l.Work)
			l.Holds(l.Sh("runagent status"), map[bool]string{true: "half landed", false: "no statement yet"}[strings.Contains(c.at, "ff-only")])
			l.Sh(c.then + "; runagent promote a")
			l.Holds(l.Sh("runagent status"), "!statement")
			for _, repo := range []string{"engine", "research"} {
				if l.audits(repo, "start.. --key ../lead.pem", "tree:a"); len(l.statements(repo)) != 1 {
					t.Errorf("%s has %d statements", repo, len(l.statements(repo)))
				}
			}
		})
	}
}

func TestReleasesPromotionsAreAttested(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := unpackFrozen(t)
	l.relocateFrozen()
	l.Sh("runagent key > ../lead.pem")
	signed := l.Run("attest", "--all").Get("statements").Array()
	if len(signed) == 0 {
		t.Fatal("nothing was signed")
	}
	for _, s := range signed {
		if commit := s.Get("commit").Str; commit != "" {
			l.audits(s.Get("repo").Str, commit+"~1.."+commit+" --key ../lead.pem", "tree:"+s.Get("contract").Str)
		}
	}
	l.Holds(l.Run("attest", "--all").Get("statements.#.added").Raw, "!true")
}

func TestWhatIsNotExactlyAStepIsAChange(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := attesting(t)
	l.Sh(`echo 'merge: lines' >> campaign/campaign.yaml; cd ../engine; seq 9 > list; git add list; git commit -qm List; git tag -f start`)
	l.approved("a", "sed -i s/1/one/ list")
	l.approved("b", "sed -i s/9/nine/ list")
	l.approved("c", "echo new > new")
	l.refuses("attest a", "only a promoted contract")
	l.Run("drive", "--jobs", "1")
	l.audits("engine", "start.. --key ../lead.pem", "tree:c change:b tree:a")

	l.accept("{id: d, goal: By hand., write: {engine: ['**']}, criteria: [{id: clear, text: It is clear.}]}")
	l.Sh(`echo mine > ../engine/list; runagent checkpoint --contract d --integrated --summary Mine.
		runagent launch --role reviewer --contract d --integrated; runagent promote d --integrated; git -C ../engine commit -qam Mine`)
	l.Holds(l.audits("engine", "HEAD~1.. --key ../lead.pem", "change:d").Raw, "merged by hand", `"workers":[{"person":"Lead`)
}

func TestOldLinesShareARowAndAnEmptyPushSaysSo(t *testing.T) {
	t.Parallel()
	l := attesting(t)
	l.Sh(`for n in 1 2 3 4; do echo $n >> list; git add list; git commit -qm $n; done; git init -q --bare ../remote; git remote add origin ../remote`)
	l.Holds(l.Sh("runagent audit HEAD~1.. --path list --key ../lead.pem 2>&1 || :"), "1-3         older than the range", "4-4 ")
	l.Holds(l.Sh("runagent attest --push"), "research has no statements yet")
}

func TestIntegratedCommitWithAnUnseenFileHasNoProof(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	for _, c := range []struct{ name, repo, script, want string }{
		{"all seen", "engine", "echo even >> src/round.txt; git commit -qam Mine", "change:a"},
		{"excluded", "engine", "echo even >> src/round.txt; echo more > unseen; git add -A; git commit -qm Mine", "none"},
		{"otherwise in the checkout", "research", "echo one > campaign/script; git add campaign/script; git commit -qm Mine; echo two > campaign/script", "none"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			l := attesting(t)
			l.Sh(`echo 'exclude: {engine: [unseen]}' >> campaign/campaign.yaml; git commit -qam Exclude`)
			l.approved("a", "echo even >> src/round.txt")
			l.Sh("cd ../" + c.repo + "; " + c.script)
			l.Sh(`runagent checkpoint --contract a --integrated --summary Mine.; runagent check a --integrated
				runagent launch --role reviewer --contract a --integrated; runagent promote a --integrated`)
			l.audits(c.repo, "HEAD~1.. --key ../lead.pem", c.want)
		})
	}
}

// TestSSHKeysAndCosign signs with each kind of key, from a file and through the agent.
func TestSSHKeysAndCosign(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	needPrograms(t, "ssh-keygen", "ssh-agent")
	cosign, err := exec.LookPath(filepath.Join(os.Getenv("RUNAGENT_TEST_TOOLS"), "cosign"))
	if err != nil {
		t.Skip("cosign is not installed")
	}
	l := attesting(t)
	l.Write("root.json", `{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`)
	cosigns := func(key, commit string) bool {
		t.Helper()
		l.Run("export", "a", "--format", "sigstore", "--output", "../a.sigstore.json")
		return l.Sh(`"$1" verify-blob-attestation --key "$2" --bundle ../a.sigstore.json --trusted-root ../root.json --insecure-ignore-tlog \
			--type https://github.com/runagent/runagent/landing/v1 --digestAlg gitCommit --digest $(git -C ../engine rev-parse $3) >/dev/null 2>&1 && echo yes || :`,
			cosign, key, commit) == "yes"
	}
	l.Sh(`ssh-keygen -q -t ed25519 -N '' -f ../locked; cp ../locked ../unlocked; ssh-keygen -q -p -N secret -f ../locked; git config runagent.signingKey $1/locked`, l.Work)
	l.approved("a", "echo even >> src/round.txt")
	l.Holds(l.Run("promote", "a").Get("notes").Raw, "a statement is missing", "SSH_AUTH_SOCK")
	l.Sh(`ssh-agent sh -ec 'ssh-add -q ../unlocked; runagent promote a'`)
	l.audits("engine", "start.. --key ../locked.pub", "tree:a")
	l.audits("engine", "start.. --key ../lead.pem", "none")

	for _, kind := range []string{"ecdsa", "rsa"} {
		l.Sh(`ssh-keygen -q -t $1 -N '' -f ../$1; ssh-keygen -e -m PKCS8 -f ../$1.pub > ../$1.pem; cp ../$1.pub ../$1-agent.pub
			ssh-agent sh -ec "ssh-add -q ../$1; runagent attest a --ssh-key ../$1-agent.pub"; git config runagent.signingKey $2/$1.pub`, kind, l.Work)
		l.audits("engine", "start.. --key ../"+kind+".pem", "tree:a")
		if !cosigns("../"+kind+".pem", "HEAD") {
			t.Errorf("cosign refuses the %s key's statement", kind)
		}
	}
	l.Holds(l.Sh(`git config runagent.signingKey $1/unlocked; runagent key 2>&1`, l.Work), "runagent key --ssh-key "+l.Work+"/unlocked")
	if l.Sh("runagent key --ssh-key ../locked.pub > ../ed25519.pem"); !cosigns("../ed25519.pem", "HEAD") {
		t.Error("cosign refuses the Ed25519 key's statement")
	}
	l.Sh("git config --unset runagent.signingKey")
	if !cosigns("../lead.pem", "HEAD") || cosigns("../lead.pem", "start") || cosigns("../rsa.pem", "HEAD") {
		t.Error("cosign must accept just that commit, under just that key")
	}
	l.refuses("export a --format sigstore --output ../root.json", "would be lost")
}

func TestRunsAndChecksCannotReadTheSSHKey(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	needPrograms(t, "ssh-keygen")
	l := attesting(t)
	l.Sh(`mkdir ../keys; ssh-keygen -q -t ed25519 -N '' -f ../keys/mine; git config runagent.signingKey ../keys/mine.pub`)
	probe := "grep -q ssh- " + l.Work + "/keys/mine.pub && ! grep -qs PRIVATE " + l.Work + "/keys/mine"
	l.accept("{id: a, goal: Look., write: {engine: ['**']}, criteria: [{id: hidden, text: It is hidden., run: '" + probe + "'}]}")
	l.Write("agents/worker.sh", probe+" && echo even >> src/round.txt; runagent checkpoint --summary Done.")
	l.Run("launch", "--role", "worker", "--contract", "a")
	l.Run("check", "a")
	l.Run("launch", "--role", "reviewer", "--contract", "a")
	l.Sh("cd campaign; runagent promote a")
	l.audits("engine", "start.. --key ../keys/mine.pub", "tree:a")
}

func TestAuditRefusesBadInput(t *testing.T) {
	t.Parallel()
	l := attesting(t)
	l.Sh(`printf '\357\273\277' > ../windows.pem; sed 's/$/\r/' ../lead.pem >> ../windows.pem`)
	l.audits("research", "start..start --key ../windows.pem", "")
	for arguments, want := range map[string]string{
		"":                      "say whom to trust",
		"--key ../missing":      "cannot be read",
		"--key ../fix.yaml":     "line 1: not a public key",
		"--signers ../lead.pem": "line 1: write a name",
		"--key ../home/.config/runagent/signing-key.pem": "private key",
		"--key ../lead.pem ../windows.pem":               "a --key of its own",
		"main --key ../lead.pem ../windows.pem":          "a --key of its own",
		"--key ../lead.pem start...main":                 "three dots",
		"--key ../lead.pem ^start":                       "names no commit",
		"--key ../lead.pem --path verify":                "has no file",
		"--key ../lead.pem --path ../fix.yaml":           "not in this repository",
	} {
		l.refuses("audit "+arguments, `"invalid-input"`, want)
	}
}
