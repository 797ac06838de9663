package ledger

import (
	"bytes"
	"os"
	"reflect"
	"slices"
	"testing"
)

// FuzzDamage splices bytes into a stream or its head. What is then read is the records that were
// written, all of them, or else the damage is reported.
func FuzzDamage(f *testing.F) {
	s := filled(f, 3)
	want, err := s.Read(stream)
	must(f, err)
	lines, headText := slurp(f, s.File(stream)), slurp(f, s.HeadFile(stream))
	each := slices.Collect(bytes.Lines(lines))
	first, end := uint16(len(each[0])), uint16(len(lines))
	f.Add(false, uint16(0), uint16(0), []byte{})
	f.Add(false, uint16(20), uint16(1), []byte("x"))
	f.Add(false, first, uint16(len(each[1])), []byte{})
	f.Add(false, first, uint16(0), each[2])
	f.Add(false, end-1, uint16(1), []byte{})
	f.Add(false, end, uint16(0), []byte(`{"version":1,"str`))
	f.Add(true, uint16(bytes.IndexByte(headText, '3')), uint16(1), []byte("2"))
	f.Add(true, uint16(len(headText)-2), uint16(0), []byte("000000000000"))
	f.Fuzz(func(t *testing.T, inHead bool, at, cut uint16, insert []byte) {
		splice := func(data []byte) []byte {
			from := int(at) % (len(data) + 1)
			return slices.Concat(data[:from], insert, data[min(from+int(cut), len(data)):])
		}
		data, head := splice(lines), headText
		if inHead {
			data, head = lines, splice(headText)
		}
		must(t, os.WriteFile(s.File(stream), data, 0o644))
		must(t, os.WriteFile(s.HeadFile(stream), head, 0o644))

		got, err := s.Read(stream)
		if err == nil && (!reflect.DeepEqual(got, want) || !bytes.HasPrefix(data, lines)) || err != nil && !corrupt(err) {
			t.Fatalf("Read = %v, %v", got, err)
		}
		last, _, lastErr := s.Last(stream)
		if lastErr == nil && !reflect.DeepEqual(last, want[2]) || lastErr != nil && (err == nil || !corrupt(lastErr)) {
			t.Fatalf("Last = %v, %v, and Read gave %v", last, lastErr, err)
		}
		if _, err := Parse(stream, data); err == nil && !bytes.HasPrefix(lines, data) {
			t.Fatalf("Parse accepted %q", data)
		}
	})
}

// FuzzRoundTrip wants any text back as one record, and that record refused once a bit of it differs.
func FuzzRoundTrip(f *testing.F) {
	f.Add("note", "plain", uint16(0))
	f.Add("", "a\nb\x00\u2028<&>", uint16(700))
	f.Add("\"}\n", `,"hash":""}`+"\n", uint16(1200))
	f.Fuzz(func(t *testing.T, typ, text string, bit uint16) {
		r, line, err := next(Record{}, stream, noon, typ, text)
		must(t, err)
		data, err := marshal(text)
		must(t, err)
		got, err := Parse(stream, line)
		if err != nil || !reflect.DeepEqual(got, []Record{r}) || string(r.Data)+"\n" != string(data) {
			t.Fatalf("%q is read as %v, %v", line, got, err)
		}
		line[int(bit/8)%len(line)] ^= 1 << (bit % 8)
		if _, err := Parse(stream, line); !corrupt(err) {
			t.Fatalf("the altered %q gives %v", line, err)
		}
	})
}
