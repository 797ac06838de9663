package promotion

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/schema"
	"github.com/runagent/runagent/testrepos"
)

// frozen holds the demo's records and bundle in format version 1. Never make them again: a later
// version that cannot read them cannot read its users' files either.
const frozen = "testdata/frozen-v1/"

var testKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func frozenFile(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(frozen + name)
	must(t, err)
	return string(data)
}

func frozenPayload(t testing.TB) string {
	t.Helper()
	payload, err := base64.StdEncoding.DecodeString(gjson.Get(frozenFile(t, "bundle.json"), "payload").String())
	must(t, err)
	return string(payload)
}

// signed wraps any payload in an envelope, with testKey.
func signed(payload string) string {
	const kind, encoded = "application/vnd.in-toto+json", `{"payloadType":%q,"payload":%q,"signatures":[{"sig":%q}]}`
	sig := ed25519.Sign(testKey, fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(kind), kind, len(payload), payload))
	return fmt.Sprintf(encoded, kind, base64.StdEncoding.EncodeToString([]byte(payload)), base64.StdEncoding.EncodeToString(sig))
}

// withRecords chains records anew, as a signer who lies would, and puts them in the payload.
func withRecords(payload, records string) string {
	var out strings.Builder
	hash, seq := "", 0
	for line := range strings.Lines(records) {
		from, to := strings.Index(line, `,"time":`), strings.LastIndex(line, `,"hash":`)
		if from < 0 || to < from {
			continue
		}
		seq++
		body := fmt.Sprintf(`{"version":1,"stream":"contracts/fix-rounding","seq":%d,"prev":%q%s`, seq, hash, line[from:to])
		hash = evidence.Digest([]byte(body))
		fmt.Fprintf(&out, "%s,\"hash\":%q}\n", body, hash)
	}
	text, _ := json.Marshal(out.String())
	return strings.Replace(payload, gjson.Get(payload, "predicate.records").Raw, string(text), 1)
}

func request(t testing.TB, envelope string) BundleRequest {
	t.Helper()
	dir := t.TempDir()
	req := BundleRequest{File: filepath.Join(dir, "bundle.json"), Key: filepath.Join(dir, "key.pem")}
	der, err := x509.MarshalPKIXPublicKey(testKey.Public())
	must(t, err)
	must(t, os.WriteFile(req.Key, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), 0o644))
	must(t, os.WriteFile(req.File, []byte(envelope), 0o644))
	return req
}

func TestFrozenBundleVerifies(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	engine := filepath.Join(t.TempDir(), "engine")
	must(t, testrepos.Create(engine, map[string]string{"src/round.sh": frozenFile(t, "engine/src/round.sh")}))
	got, claims, err := VerifyBundle(t.Context(), BundleRequest{File: frozen + "bundle.json", Key: frozen + "key.pem", Sources: map[string]string{"engine": engine}})
	must(t, err)
	if got.State != campaign.Promoted || !got.Passed || !got.Approved || len(got.Runs) != 4 ||
		!slices.ContainsFunc(claims, func(c Claim) bool { return strings.Contains(c.Text, "holds the tree that landed of engine") }) {
		t.Errorf("got %+v, %+v", got, claims)
	}
	for _, text := range []string{frozenFile(t, "bundle.json"), frozenPayload(t)} {
		must(t, schema.Validate("bundle", []byte(text)))
		if schema.Validate("bundle", bytes.Replace([]byte(text), []byte("{"), []byte(`{"stray":1,`), 1)) == nil {
			t.Error("the schema accepts an unknown key")
		}
	}
}

func TestFrozenLedgerVerifiesAndExports(t *testing.T) {
	home := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	must(t, os.CopyFS(filepath.Join(home, "campaign", "runtime"), os.DirFS(frozen+"records")))
	must(t, os.WriteFile(filepath.Join(home, "campaign", "campaign.yaml"), []byte("version: 1\nrepos: {research: .}\nroles: {}\n"), 0o644))
	c, err := campaign.Open(home)
	must(t, err)
	claims, err := VerifyCampaign(t.Context(), c)
	if must(t, err); !strings.Contains(claims[0].Text, "2 contracts") {
		t.Errorf("got %+v", claims)
	}
	for id, want := range map[string]campaign.Stage{"fix-rounding": campaign.Promoted, "spare": campaign.Cancelled} {
		file := filepath.Join(home, id+".json")
		b, err := c.Export(t.Context(), id, file)
		if must(t, err); b.State.Stage() != want {
			t.Errorf("%s is %s", id, b.State.Stage())
		}
		data, err := os.ReadFile(file)
		must(t, err)
		payload, err := base64.StdEncoding.DecodeString(gjson.GetBytes(data, "payload").String())
		must(t, err)
		must(t, schema.Validate("bundle", data))
		must(t, schema.Validate("bundle", payload))
	}
}

func TestBadBundlesAreRefused(t *testing.T) {
	payload := frozenPayload(t)
	good, records := signed(payload), gjson.Get(payload, "predicate.records").String()
	edit := func(from, to string) string { return signed(strings.Replace(payload, from, to, 1)) }
	forge := func(from, to string) string {
		return signed(withRecords(payload, strings.ReplaceAll(records, from, to)))
	}
	_, _, err := VerifyBundle(t.Context(), request(t, signed(withRecords(payload, records))))
	must(t, err)
	for name, c := range map[string]struct {
		envelope string
		code     schema.Code
		says     string
	}{
		"another key":     {frozenFile(t, "bundle.json"), schema.SignatureInvalid, "not signed with"},
		"payload altered": {strings.Replace(good, `"payload":"e`, `"payload":"f`, 1), schema.SignatureInvalid, "altered"},
		"type altered":    {strings.Replace(good, "in-toto", "in-tutu", 1), schema.SignatureInvalid, "altered"},
		"unsigned":        {strings.Replace(good, gjson.Get(good, "signatures").Raw, "[]", 1), schema.SignatureInvalid, "altered"},
		"empty":           {"", schema.InvalidInput, "not a JSON object"},
		"cut":             {good[:len(good)-1], schema.InvalidInput, "not a DSSE envelope"},
		"doubled":         {good + good, schema.InvalidInput, "more follows"},
		"two payloads":    {strings.Replace(good, `"payload":`, `"payload":"e30=","Payload":`, 1), schema.InvalidInput, "unknown or repeated"},
		"many signatures": {strings.Replace(good, "[", "["+strings.Repeat("{},", 8), 1), schema.InvalidInput, "at most 8"},
		"later version":   {edit("bundle/v1", "bundle/v2"), schema.InvalidInput, "is unknown"},
		"no predicate":    {edit(gjson.Get(payload, "predicate").Raw, "null"), schema.InvalidInput, "predicate"},
		"record edited":   {edit("Round halves", "Round thirds"), schema.LedgerCorrupt, "record 1 does not match"},
		"no records":      {signed(withRecords(payload, "")), schema.LedgerCorrupt, "do not start"},
		"contract forged": {forge("Round halves", "Round thirds"), schema.LedgerCorrupt, "the contract is not"},
		"object edited":   {edit("runagent-manifest 1", "runagent-manifest 2"), schema.LedgerCorrupt, "does not match its hash"},
		"log swapped":     {edit(gjson.Get(payload, "predicate.logs").Raw, `{"fix-rounding.c1":{"text":"fine"}}`), schema.LedgerCorrupt, "the log fix-rounding.c1"},
		"log dropped":     {edit(gjson.Get(payload, "predicate.logs").Raw, `{}`), schema.LedgerCorrupt, "the log fix-rounding.c1"},
		"subject forged":  {edit(`"name":"engine"`, `"name":"motor"`), schema.LedgerCorrupt, "subjects"},
		"check failed":    {forge(`"passed":true`, `"passed":false`), schema.CheckFailed, "corpus"},
		"rejected":        {forge(`"verdict":"approve"`, `"verdict":"reject"`), schema.VerdictRejected, "reject"},
		"own approval":    {forge(`"role":"reviewer"`, `"role":"worker"`), schema.NotIndependent, "its role changed"},
	} {
		_, _, err := VerifyBundle(t.Context(), request(t, c.envelope))
		if r := schema.Reasons(err); len(r) == 0 || r[0].Code != c.code || !strings.Contains(r[0].Message, c.says) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOversizedBundleIsRefused(t *testing.T) {
	req := request(t, "{")
	must(t, os.Truncate(req.File, 256<<20+1))
	_, _, err := VerifyBundle(t.Context(), req)
	if r := schema.Reasons(err); len(r) != 1 || r[0].Code != schema.InvalidInput || !strings.Contains(r[0].Message, "limit of 256 MiB") {
		t.Errorf("got %v", err)
	}
}

// FuzzBundle feeds its input in as an envelope, as a signed payload, and as records that are
// chained and signed, so that neither the signature nor the hashes shield the code behind them.
func FuzzBundle(f *testing.F) {
	payload := frozenPayload(f)
	f.Add(signed(payload), uint8(0))
	f.Add(payload, uint8(1))
	f.Add(gjson.Get(payload, "predicate.records").String(), uint8(2))
	req := request(f, "")
	f.Fuzz(func(t *testing.T, input string, layer uint8) {
		switch layer % 3 {
		case 1:
			input = signed(input)
		case 2:
			input = signed(withRecords(payload, input))
		}
		must(t, os.WriteFile(req.File, []byte(input), 0o644))
		got, _, err := VerifyBundle(t.Context(), req)
		for _, reason := range schema.Reasons(err) {
			if reason.Code == schema.Fault || reason.Next == "" {
				t.Fatalf("not a refusal with a way on: %+v", reason)
			}
		}
		if err != nil {
			return
		}
		if got.State == campaign.Promoted && (!got.Passed || !got.Approved) {
			t.Fatalf("accepted an unproved promotion: %+v", got)
		}
		if read, _ := base64.StdEncoding.DecodeString(gjson.Get(input, "payload").String()); layer%3 == 0 && string(read) != payload {
			t.Fatal("accepted a payload that was never signed")
		}
	})
}
