package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// checkedLead has run a worker and a check on the contract fix.
func checkedLead(t *testing.T) *lead {
	t.Helper()
	l := newLead(t)
	l.Run("contract", "submit", "../fix.yaml")
	l.Run("contract", "accept", "fix")
	l.Run("launch", "--role", "worker", "--contract", "fix")
	l.Run("check", "fix")
	return l
}

const securesystemslib = `
import base64, json, sys
from securesystemslib import ed25519_keys
envelope = json.load(open(sys.argv[1]))
key = base64.b64decode("".join(open("key.pem").read().splitlines()[1:-1]))[-32:]
kind, body = envelope["payloadType"].encode(), base64.b64decode(envelope["payload"])
signed = b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(body), body)
print(ed25519_keys.verify_signature(key, "ed25519", base64.b64decode(envelope["signatures"][0]["sig"]), signed))
`

func TestOtherProgramsVerifyABundle(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"openssl", "jq"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	l := checkedLead(t)
	l.Sh(`runagent export fix --output ../bundle.json; runagent key > ../key.pem`)
	l.Dir = l.Work
	l.Sh(`jq '.payload |= (@base64d | sub("Round halves"; "Round thirds") | @base64)' bundle.json > altered.json`)
	if got := l.Try("verify-evidence", "--bundle", "altered.json", "--key", "key.pem").Get("reasons.0.code").String(); got != "signature-invalid" {
		t.Errorf("an altered payload gives %q", got)
	}

	// The manual's own commands are the ones that run.
	manual, err := os.ReadFile("../../docs/audit.md")
	l.Check(err)
	_, section, _ := strings.Cut(string(manual), "## Check the signature without runagent")
	script := strings.TrimPrefix(strings.Split(section, "```")[1], "sh")
	if out := l.Sh(script); !strings.Contains(out, "Signature Verified Successfully") {
		t.Errorf("openssl says %s", out)
	}
	if out, err := l.Command("/bin/sh", "-ec", strings.ReplaceAll(script, "bundle.json", "altered.json")).CombinedOutput(); err == nil || !strings.Contains(string(out), "Verification Failure") {
		t.Errorf("of an altered payload, openssl says %s", out)
	}

	if err := l.Command("/usr/bin/python3", "-c", "from securesystemslib import ed25519_keys").Run(); err != nil {
		t.Skip("python3-securesystemslib is missing")
	}
	if out := l.Sh(`for f in bundle.json altered.json; do /usr/bin/python3 -c "$1" $f; done`, securesystemslib); out != "True\nFalse" {
		t.Errorf("securesystemslib says %s", out)
	}
}

func TestFirstUsersShareOneKey(t *testing.T) {
	t.Parallel()
	l := newLead(t)
	l.Sh(`for i in $(seq 16); do runagent key > ../out/key$i & done; wait`)
	if out := l.Sh(`want=$(runagent key); for i in $(seq 16); do [ "$(cat ../out/key$i)" = "$want" ]; done; ls -A ../home/.config/runagent`); out != "signing-key.pem" {
		t.Errorf("the folder holds %s", out)
	}
	info, err := os.Stat(filepath.Join(l.Work, "home/.config/runagent/signing-key.pem"))
	if l.Check(err); info.Mode().Perm() != 0o600 {
		t.Errorf("the key has the mode %v", info.Mode())
	}
}

func TestWholeCampaignNamesTampering(t *testing.T) {
	t.Parallel()
	l, other := checkedLead(t), checkedLead(t)
	other.accept("{id: alien, goal: Nothing., write: {}, criteria: [{id: ok, text: It holds.}]}")
	l.Sh(`cp -R campaign/runtime ../good`)
	const stream, head = "ledger/contracts/fix.jsonl", "heads/contracts/fix.json"
	for name, c := range map[string]struct{ script, want string }{
		"edited":           {`sed 's/Halves go/Halves GO/' $good/$s > $s`, "fix.jsonl:5: record 5 does not match its hash"},
		"removed":          {`sed 2d $good/$s > $s`, "fix.jsonl:2: record 3 stands where record 2 belongs"},
		"reordered":        {`sed '4{h;d;};5G' $good/$s > $s`, "fix.jsonl:4: record 5 stands where record 4 belongs"},
		"spliced":          {`{ sed 1q $good/$s; sed -n 2p $other/$s; sed 1,2d $good/$s; } > $s`, "fix.jsonl:2: record 2 does not follow"},
		"tail cut":         {`sed '$d' $good/$s > $s`, "fix.jsonl:7: the head counts 7 records"},
		"tail and head":    {`sed '$d' $good/$s > $s; rm $h`, "fix.json: the stream's head is missing"},
		"stream replaced":  {`cp $other/$s $s; cp $other/$h $h; cp -R $other/objects $other/logs .`, "fix.jsonl: the records of fix are not the ones submitted here"},
		"stream added":     {`for d in ledger heads; do cp $other/$d/contracts/alien.* $d/contracts; done`, "alien.jsonl: the index does not list alien"},
		"contract removed": {`rm $s $h`, "fix.jsonl: the records of fix are missing"},
		"index removed":    {`rm ledger/index.jsonl heads/index.json`, "fix.jsonl: the index does not list fix"},
		"log swapped":      {`cp $good/logs/fix.r1.log logs/fix.c1.log`, "fix.c1.log: the log is missing, or is not the one that was recorded"},
	} {
		l.Sh(`good=$PWD/../good; rm -r campaign/runtime; cp -R $good campaign/runtime; runagent verify-evidence
			cd campaign/runtime; other=$1/campaign/runtime s=$2 h=$3; `+c.script, other.Dir, stream, head)
		found := l.Try("verify-evidence").Get(`reasons.#(code=="ledger-corrupt")#.message`).String()
		if !strings.Contains(found, c.want) {
			t.Errorf("%s: got %s, want %s", name, found, c.want)
		}
		if name != "stream added" && l.Try("export", "fix", "--output", "../b.json").Get("ok").Bool() {
			t.Errorf("%s: it was exported", name)
		}
	}
}
