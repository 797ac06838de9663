package sandbox

// Policy says which files a command may use. It may read whatever the user can, except Hidden,
// and write only Write. Where paths nest, the deepest one decides.
type Policy struct {
	Write  []string // files and folders
	Hidden []string
	// ReadOnly paths can be read even beneath Hidden, and cannot be written even beneath Write.
	ReadOnly []string
}
