package project

// findRust adds each outermost crate or workspace. Cargo fetches and builds by itself, so there is no setup.
func (d *detector) findRust() {
	var found []string
	for _, dir := range d.roots("Cargo.toml") {
		if withinAny(dir, found) {
			continue
		}
		found = append(found, dir)
		if err := d.decode(dir, "Cargo.toml", &struct{}{}); err != nil {
			d.noteUnreadable(err)
			continue
		}
		test := "cargo test --workspace"
		if d.has(dir, "Cargo.lock") {
			test += " --locked"
		}
		d.add(Project{Tool: "cargo", Dir: dir, Test: test}, "cargo")
		d.makesFile(dir, "Cargo.lock")
		d.makesFolder(dir, "target")
	}
}
