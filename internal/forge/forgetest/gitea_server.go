package forgetest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"code.gitea.io/sdk/gitea"
)

// giteaAdmin owns the organisation, so that the users of a World have only the rights they are given.
const giteaAdmin = "siteadmin"

// giteaRights are the users of a World, with their rights in a new repository.
var giteaRights = map[string]string{
	"owner": "admin", "dev": "write", "outsider": "read", "gate": "admin", "builder": "write", "rabbit": "write",
}

// giteaSettings keep it on loopback. Queues in memory are quicker than those on disk, and as asynchronous.
// A new repository has Actions off, so that a workflow file in a test starts nothing.
const giteaSettings = `RUN_MODE = prod
WORK_PATH = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]d
ROOT_URL = http://127.0.0.1:%[2]d/
DISABLE_SSH = true
LFS_START_SERVER = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = %[1]s/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[git.config]
core.hooksPath = %[1]s/hooks
[queue]
TYPE = channel
LENGTH = 1000
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
[security]
INSTALL_LOCK = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[repository]
DEFAULT_REPO_UNITS = repo.code,repo.issues,repo.pulls,repo.releases
[packages]
ENABLED = false
`

// giteaHook hands a push to Gitea. Each hook starts the program anew, which is most of what a push costs.
// So update is left out, and dev, who makes most pushes, skips pre-receive, which checks the right to write.
// Git runs proc-receive only for a push to refs/for/.
const giteaHook = "#!/bin/sh\n[ \"%[2]s $GITEA_PUSHER_NAME\" = 'pre-receive dev' ] && exit\nexec '%[1]s/gitea' hook --config '%[1]s/app.ini' %[2]s\n"

// giteaServer is the one Gitea of a test process.
type giteaServer struct {
	dir, url string
	git      string
	tokens   map[string]string
	// account is who runs it, if not we.
	account *syscall.Credential
	pid     int
	ended   chan struct{}
}

var (
	errNoGitea  = errors.New("gitea is not installed: put it on PATH, or name its folder in RUNAGENT_TEST_TOOLS")
	sharedGitea giteaServer
	startGitea  = sync.OnceValue(sharedGitea.start)
)

// Stop ends the process's Gitea, if one was started, and deletes its files. TestMain calls it after the tests.
func Stop() {
	s := &sharedGitea
	if s.pid != 0 {
		select {
		case <-s.ended:
		default:
			_ = syscall.Kill(-s.pid, syscall.SIGKILL) // Its group, for the git programs that it runs.
			<-s.ended
		}
	}
	if s.dir != "" {
		_ = os.RemoveAll(s.dir)
	}
}

func (s *giteaServer) start() error {
	if err := s.prepare(); err != nil {
		return err
	}
	password := rand.Text()
	for _, args := range [][]string{
		{"migrate"},
		{"admin", "user", "create", "--admin", "--username", giteaAdmin, "--email", giteaAdmin + "@example.invalid",
			"--password", password, "--must-change-password=false"},
	} {
		if out, err := s.command(args...).CombinedOutput(); err != nil {
			return fmt.Errorf("gitea %s: %w\n%s", args[0], err, out)
		}
	}
	if err := s.serve(); err != nil {
		return err
	}
	return s.populate(password)
}

// prepare makes a folder with the program and its settings.
func (s *giteaServer) prepare() error {
	program, err := exec.LookPath(filepath.Join(os.Getenv("RUNAGENT_TEST_TOOLS"), "gitea"))
	if err != nil {
		if program, err = exec.LookPath("gitea"); err != nil {
			return errNoGitea
		}
	}
	if program, err = filepath.EvalSymlinks(program); err != nil {
		return err
	}
	if s.git, err = exec.LookPath("git"); err != nil {
		return err
	}
	parent := ""
	if os.Geteuid() == 0 {
		// Gitea refuses root. Nobody may be unable to reach root's TMPDIR, or the program where it lies.
		parent = "/tmp"
		if s.account, err = nobody(); err != nil {
			return err
		}
	}
	if s.dir, err = os.MkdirTemp(parent, "runagent-gitea-"); err != nil {
		return err
	}
	if own := filepath.Join(s.dir, "gitea"); os.Link(program, own) != nil {
		if out, err := exec.Command("/bin/cp", "-p", program, own).CombinedOutput(); err != nil {
			return fmt.Errorf("copy gitea: %w\n%s", err, out)
		}
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.url = "http://" + free.Addr().String()
	settings, hooks := filepath.Join(s.dir, "app.ini"), filepath.Join(s.dir, "hooks")
	err = errors.Join(free.Close(),
		os.WriteFile(settings, fmt.Appendf(nil, giteaSettings, s.dir, free.Addr().(*net.TCPAddr).Port), 0o600),
		os.Mkdir(hooks, 0o700))
	made := []string{s.dir, settings, hooks}
	for _, name := range []string{"pre-receive", "proc-receive", "post-receive"} {
		hook := filepath.Join(hooks, name)
		made, err = append(made, hook), errors.Join(err, os.WriteFile(hook, fmt.Appendf(nil, giteaHook, s.dir, name), 0o700))
	}
	if err != nil || s.account == nil {
		return err
	}
	for _, path := range made {
		err = errors.Join(err, os.Chown(path, int(s.account.Uid), int(s.account.Gid)))
	}
	return err
}

func nobody() (*syscall.Credential, error) {
	account, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.ParseInt(account.Uid, 10, 64)
	gid, gidErr := strconv.ParseInt(account.Gid, 10, 64)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func (s *giteaServer) command(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.dir, "gitea"), append([]string{"--work-path", s.dir, "--config", filepath.Join(s.dir, "app.ini")}, args...)...)
	cmd.Dir = s.dir
	// Every push starts the program as a hook, and collecting garbage slows its start.
	cmd.Env = []string{"HOME=" + s.dir, "PATH=" + filepath.Dir(s.git) + ":/usr/bin:/bin", "GOGC=400"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.account, Setpgid: true}
	return cmd
}

// serve returns once the server answers.
func (s *giteaServer) serve() error {
	log, err := os.Create(filepath.Join(s.dir, "web.log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := s.command("web")
	cmd.Stdout, cmd.Stderr = log, log
	endWithParent(cmd.SysProcAttr)
	started := make(chan error)
	s.ended = make(chan struct{})
	go func() {
		// The parent whose end Linux watches is the thread, so it has to stay.
		runtime.LockOSThread()
		defer close(s.ended)
		started <- cmd.Start()
		_ = cmd.Wait()
	}()
	if err := <-started; err != nil {
		return err
	}
	s.pid = cmd.Process.Pid
	failed := func(how string) error {
		out, _ := os.ReadFile(log.Name())
		return fmt.Errorf("gitea %s:\n%s", how, out)
	}
	for deadline := time.Now().Add(giteaPatience); time.Now().Before(deadline); {
		select {
		case <-s.ended:
			return failed("ended")
		case <-time.After(50 * time.Millisecond):
		}
		if _, _, err := s.client().ServerVersion(); err == nil {
			return nil
		}
	}
	return failed("did not start in time")
}

// populate makes the organisation, the users and their tokens.
func (s *giteaServer) populate(password string) error {
	s.tokens = map[string]string{}
	addToken := func(name string, scopes ...gitea.AccessTokenScope) error {
		login, _, _ := strings.Cut(name, " ")
		token, _, err := s.client(gitea.SetBasicAuth(login, password)).CreateAccessToken(gitea.CreateAccessTokenOption{Name: name, Scopes: scopes})
		if err != nil {
			return fmt.Errorf("make a token for %s: %w", login, err)
		}
		s.tokens[name] = token.Token
		return nil
	}
	if err := addToken(giteaAdmin, gitea.AccessTokenScopeAll); err != nil {
		return err
	}
	admin := s.client(gitea.SetToken(s.tokens[giteaAdmin]))
	for login := range giteaRights {
		_, _, err := admin.AdminCreateUser(gitea.CreateUserOption{
			Username: login, Email: login + "@example.invalid", Password: password, MustChangePassword: new(false),
		})
		if err != nil {
			return fmt.Errorf("make the user %s: %w", login, err)
		}
		if err := addToken(login, gitea.AccessTokenScopeAll); err != nil {
			return err
		}
	}
	_, _, err := admin.CreateOrg(gitea.CreateOrgOption{Name: "acme", Visibility: gitea.VisibleTypePublic})
	return errors.Join(err,
		addToken("gate without write:repository", "read:repository", "write:issue", "read:user"),
		addToken("gate without write:issue", "write:repository", "read:issue", "read:user"))
}

func (s *giteaServer) client(options ...gitea.ClientOption) *gitea.Client {
	options = append(options, gitea.SetGiteaVersion(""), gitea.SetHTTPClient(&http.Client{Timeout: giteaPatience}))
	client, _ := gitea.NewClient(s.url, options...) // Only asking for the version can fail.
	return client
}
