// Package evidence identifies bytes: the files of a working tree, and the artifacts that a run cites.
//
// [Scan] reads a tree into a [Manifest], whose digest changes with any bound byte and with nothing
// else. [Mirror] makes a folder that holds just those files, for checks to run in. [ReadArtifact]
// identifies one file where it lies, unless it is out of bounds or a secret. A [Source] binds several
// trees under one digest, and a [Bundle] carries a contract's records elsewhere, signed.
package evidence
