package keys

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/runagent/runagent/internal/git"
)

// SSHSetting names the key of git's configuration that has the user's SSH key for statements. It is not in the
// campaign's, which colleagues share.
const SSHSetting = "runagent.signingKey"

// SSHFile returns the file that [SSHSetting] names in the home repository, or "". A relative path starts there.
func SSHFile(ctx context.Context, home string) (string, error) {
	file, err := git.Repo{Dir: home}.PathSetting(ctx, SSHSetting)
	if err != nil {
		return "", fmt.Errorf("read git's setting %s: %w", SSHSetting, err)
	} else if file == "" || filepath.IsAbs(file) {
		return file, nil
	}
	return filepath.Join(home, file), nil
}
