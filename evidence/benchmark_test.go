package evidence

import (
	"os"
	"testing"
)

// benchmarkTree returns the repository that RUNAGENT_BENCH_TREE names, or makes one of 2,000 files.
func benchmarkTree(b *testing.B) string {
	b.Helper()
	if dir := os.Getenv("RUNAGENT_BENCH_TREE"); dir != "" {
		isolate(b)
		return dir
	}
	dir := newRepo(b)
	shell(b, dir, `for d in $(seq 100); do mkdir $d; for f in $(seq 20); do printf "%${f}000s" $d >$d/$f; done; done; commit`)
	return dir
}

func benchmarkScan(b *testing.B, dir string) {
	b.ReportAllocs()
	for b.Loop() {
		m, err := Scan(b.Context(), dir, ScanOptions{})
		must(b, err)
		m.Digest()
	}
}

func BenchmarkScan(b *testing.B) { benchmarkScan(b, benchmarkTree(b)) }

func BenchmarkScanThreeFiles(b *testing.B) { benchmarkScan(b, newRepo(b)) }

func BenchmarkMirrorUpToDate(b *testing.B) {
	src, dst := benchmarkTree(b), b.TempDir()
	m := mustScan(b, src, ScanOptions{})
	must(b, Mirror(b.Context(), src, dst, m))
	for b.Loop() {
		must(b, Mirror(b.Context(), src, dst, m))
	}
}
