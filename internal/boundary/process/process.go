// Package process runs a native program as a guest, and exchanges messages with
// it. The program gets one end of a socket pair and listens on nothing. It is in
// a process group of its own, which is killed when it ends.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"time"

	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/stream"
	"github.com/kin/kin/internal/boundary/wire"
)

// Config describes a process.
type Config struct {
	Path    string // of the file to run
	Name    string // the program's first argument
	Args    []string
	Env     map[string]string
	Timeout time.Duration // for a call, and for the program to say that it is a module
	Log     *slog.Logger  // gets what the program prints
	Host    boundary.Host
}

// inherited are the only variables of the host's that a module gets.
var inherited = []string{"PATH", "TMPDIR", "TZ"}

const (
	// leastStartTime keeps a short time limit for calls from failing a start.
	leastStartTime = time.Second
	// exitTime is how long a program has to exit once its socket has closed.
	exitTime = time.Second
)

// A Process is a running guest, and a [boundary.Transport].
type Process struct {
	cfg     Config
	cmd     *exec.Cmd
	conn    *stream.Conn
	version int
	output  *output
	exited  chan struct{} // closed once it has been waited for
	stopped chan struct{} // closed once the host has been told
}

// Start runs a program until it has said that it is a module. The caller must Close it.
func Start(ctx context.Context, cfg Config) (*Process, error) {
	ours, theirs, err := stream.Pair()
	if err != nil {
		return nil, err
	}
	p := &Process{cfg: cfg, exited: make(chan struct{}), stopped: make(chan struct{})}
	err = p.spawn(theirs)
	theirs.Close()
	if err != nil {
		ours.Close()
		return nil, err
	}
	go func() { // a child of the program may keep the socket open
		<-p.exited
		ours.Shutdown()
	}()
	if err := p.awaitGreeting(ctx, ours); err != nil {
		ours.Close()
		return nil, fmt.Errorf("not a kin module, or it failed to start (its main function must call guest.Main): %w", p.end(err))
	}
	p.conn = stream.New(ours, stream.Config{Serve: p.serve, Broken: p.broken, Timeout: cfg.Timeout})
	go func() {
		p.conn.Run()
		close(p.stopped)
		cfg.Host.Stopped(p.conn.Err())
	}()
	return p, nil
}

func (p *Process) spawn(socket *os.File) (err error) {
	if p.output, err = newOutput(p.cfg.Log); err != nil {
		return err
	}
	defer p.output.started()
	p.cmd = &exec.Cmd{
		Path: p.cfg.Path, Args: append([]string{p.cfg.Name}, p.cfg.Args...), Env: environment(p.cfg.Env),
		Stdout: p.output.stdout, Stderr: p.output.stderr, ExtraFiles: []*os.File{socket}, SysProcAttr: attributes(),
	}
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		if err != nil {
			started <- err
			return
		}
		untie, err := tetherGroup(p.cmd.Process.Pid)
		if err != nil {
			p.cfg.Log.Warn("programs that the module starts may outlive a killed host", "err", err)
		}
		started <- nil
		_ = p.cmd.Wait() // ProcessState tells how it ended
		killGroup(p.cmd.Process.Pid)
		untie()
		close(p.exited)
	}()
	return <-started
}

func environment(own map[string]string) (env []string) {
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		env = append(env, name+"="+own[name]) // of two with one name the last counts
	}
	return append(env, stream.SocketVariable+"=3")
}

func (p *Process) awaitGreeting(ctx context.Context, s *stream.Socket) (err error) {
	limit := max(p.cfg.Timeout, leastStartTime)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w: it said nothing in %v", stream.ErrSilent, limit))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { s.Close() })
	p.version, err = stream.ReadGreeting(s)
	if !stop() {
		return cmp.Or(context.Cause(ctx), err)
	}
	return err
}

// end waits for a program whose socket is closed, kills it if it stays, and says
// what became of it.
func (p *Process) end(reason error) error {
	guilty := errors.Is(reason, stream.ErrSilent) || errors.Is(reason, stream.ErrProtocol) ||
		errors.Is(reason, context.Canceled) || errors.Is(reason, context.DeadlineExceeded)
	if !guilty {
		select {
		case <-p.exited:
			reason = fmt.Errorf("it ended with %v", p.cmd.ProcessState)
		case <-time.After(exitTime):
			reason = errors.New("it closed its socket")
		}
	}
	_ = p.cmd.Process.Kill() // it fails if it has ended
	<-p.exited
	return p.output.finish(reason)
}

func (p *Process) broken(reason error) error {
	cause := p.end(reason)
	if reason == boundary.ErrClosed {
		return reason
	}
	return fmt.Errorf("%w: %v", boundary.ErrFailed, cause)
}

func (p *Process) serve(r *stream.Request) {
	c := &call{conn: p.conn, ctx: r}
	r.Reply(wire.Message{Buf: p.cfg.Host.Serve(c, r.Body)})
}

// PID returns the number of the process.
func (p *Process) PID() int { return p.cmd.Process.Pid }

func (p *Process) Parallel() bool { return true }
func (p *Process) Version() int   { return p.version }
func (p *Process) Err() error     { return p.conn.Err() }

// Close returns when the process has gone.
func (p *Process) Close() {
	p.conn.Break(boundary.ErrClosed)
	<-p.stopped
}

func (p *Process) Begin(ctx context.Context) (boundary.Call, error) {
	if err := p.Err(); err != nil {
		return nil, err
	}
	return &call{conn: p.conn, ctx: ctx}, nil
}

func (p *Process) TryBegin() boundary.Call {
	c, _ := p.Begin(context.Background())
	return c
}

type call struct {
	conn   *stream.Conn
	ctx    context.Context
	posted bool // and not yet sent
}

func (c *call) Exchange(request wire.Message, wait boundary.Wait) ([]byte, error) {
	c.posted = false
	return c.conn.Call(c.ctx, request, wait)
}

func (c *call) Post(request []byte) ([]byte, error) {
	c.posted = true
	return nil, c.conn.Post(request)
}

func (c *call) Out(f func(context.Context)) { f(c.ctx) }

func (c *call) Await(f func(context.Context)) { f(c.ctx) }

func (c *call) End() {
	if c.posted {
		c.conn.Flush()
	}
}
