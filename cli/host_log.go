package cli

// All that a host says goes through its tree's logger, and from there through a
// queue, so that whoever reads standard error cannot hold it up.

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/logs"
)

// flushWait is how long a host that has stopped waits for the reader of its log.
const flushWait = time.Second

// stockLogger tells whether the program has chosen a default logger.
var stockLogger = slog.Default()

// A hostLog is where a host's words go.
type hostLog struct {
	queue *logs.Log // in front of standard error
	json  bool
	tree  atomic.Pointer[slog.Logger] // the root's, which Prepare may replace
}

var logLevels = []string{"debug", "info", "warn", "error"}

// parseLevel reads the value of a flag.
func parseLevel(flag, text string) (level slog.Level, err error) {
	if level.UnmarshalText([]byte(text)) != nil {
		return 0, usageErrorf("%s %q is not debug, info, warn or error%s", flag, text, spell.Hint(text, slices.Values(logLevels)))
	}
	return level, nil
}

// declareLog adds the flags for the log, and returns the function that opens it for a root.
func declareLog(cmd *cobra.Command) func(root *kin.Object) (*hostLog, error) {
	levelText := cmd.Flags().String("log-level", "info", "log records of this `level` or higher: debug, info, warn or error")
	format := cmd.Flags().String("log-format", "text", "the `format` of the log on standard error: text or json")
	cmd.RegisterFlagCompletionFunc("log-level", cobra.FixedCompletions(logLevels, cobra.ShellCompDirectiveNoFileComp))
	cmd.RegisterFlagCompletionFunc("log-format", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	return func(root *kin.Object) (*hostLog, error) {
		level, err := parseLevel("--log-level", *levelText)
		if err != nil {
			return nil, err
		}
		if *format != "text" && *format != "json" {
			return nil, usageErrorf("--log-format %q is not text or json", *format)
		}
		if !cmd.Flags().Changed("log-level") {
			level = stockLevel()
		}
		l := &hostLog{json: *format == "json"}
		l.queue = logs.New(cmd.ErrOrStderr(), logs.Options{Level: level, JSON: l.json})
		self, _ := cmd.Context().Value(mainKey{}).(*thisProcess)
		if cmd.Flags().Changed("log-level") || cmd.Flags().Changed("log-format") || !self.hasOwnLogger() {
			l.queue.Attach(root)
		}
		l.follow(root)
		self.adopt(l)
		return l, nil
	}
}

// stockLevel returns what slog.SetLogLoggerLevel has set, to the nearest named level.
func stockLevel() slog.Level {
	level := slog.LevelDebug
	for level < slog.LevelError && !stockLogger.Enabled(context.Background(), level) {
		level += slog.LevelInfo - slog.LevelDebug
	}
	return level
}

// follow makes the host use the logger that root has now.
func (l *hostLog) follow(root *kin.Object) {
	logger, _ := kin.Service[*slog.Logger](root)
	if logger == nil {
		logger = slog.Default()
	}
	l.tree.Store(logger)
}

func (l *hostLog) flush() {
	ctx, cancel := context.WithTimeout(context.Background(), flushWait)
	defer cancel()
	l.queue.Flush(ctx) // a reader that is this slow loses the rest
}

func (h *host) logger() *slog.Logger { return h.log.tree.Load() }

// noticef logs a warning. It is safe for concurrent use.
func (h *host) noticef(format string, args ...any) { h.logger().Warn(fmt.Sprintf(format, args...)) }

// announce logs what the operator cannot do without, whatever the level. It may hold
// a token, so the clients that read the log do not get it.
func (h *host) announce(message string) {
	h.logger().Handler().Handle(logs.Unkept(context.Background()), slog.NewRecord(time.Now(), slog.LevelInfo, message, 0))
}

// progress is the function progress for a host.
func (h *host) progress(doing string) (done func()) {
	if screen := h.cmd.ErrOrStderr(); isTerminal(screen) && !h.log.json {
		return spin(h.log.queue, screen, doing)
	}
	return tellIfSlow(func() { h.logger().Info(doing + "...") })
}

// brokenPipes is never read. Asking for SIGPIPE makes a write to a closed standard
// stream fail, where it would have ended the process.
var brokenPipes = make(chan os.Signal, 1)

type mainKey struct{}

// thisProcess is in the context of commands that run under Main, and so may take
// over the process's default logger. Its methods accept nil, which is for the others.
type thisProcess struct {
	mu      sync.Mutex
	log     *hostLog     // of the latest host
	adopted *slog.Logger // the default logger, if a host has set it
}

// hasOwnLogger reports whether the program has sent the default logger somewhere.
func (p *thisProcess) hasOwnLogger() bool {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if slog.Default() == p.adopted {
			return false
		}
	}
	return slog.Default() != stockLogger || log.Writer() != os.Stderr
}

// adopt sends what libraries log to a host's log, where it cannot block either.
func (p *thisProcess) adopt(l *hostLog) {
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	if p == nil {
		return
	}
	own := p.hasOwnLogger()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = l
	if logger := l.tree.Load(); !own {
		p.adopted = logger
		slog.SetDefault(logger)
	}
}

// finish reports the program's error, if any, just before it exits.
func (p *thisProcess) finish(program string, err error) {
	p.mu.Lock()
	l := p.log
	p.mu.Unlock()
	switch {
	case err == nil:
	case l == nil:
		printError(os.Stderr, program, err)
	case l.json:
		slog.New(l.queue.Handler()).Error(program+" failed", "err", err)
	default:
		printError(l.queue, program, err)
	}
	if l != nil {
		l.flush()
	}
}
